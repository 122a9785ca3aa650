"""Logistic regression, solved to convergence. scikit-learn stops early, so this only guides."""
