"""The wrapper objective: cross-validated scores of subsets, by the quickest exact path."""
