"""The engine: the loop that runs a toolbox, and the evaluator that measures its subsets."""
