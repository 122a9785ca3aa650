"""The compiled k-nearest-neighbour kernel and the estimators built on it."""
