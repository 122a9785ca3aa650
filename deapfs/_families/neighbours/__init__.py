"""Nearest neighbours: scikit-learn's, and the default model."""
