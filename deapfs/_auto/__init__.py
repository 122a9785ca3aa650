"""The default: rankings race inside the folds, and a search improves the winner's subset."""
