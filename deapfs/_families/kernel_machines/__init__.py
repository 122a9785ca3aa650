"""Models with an RBF kernel. They like the columns that nearest neighbours like."""
