"""Run with `deapfs launch -n 2 with_scoop.py`, or plainly. The subset is the same.

For several hosts use `python -m scoop`, which opens ports: read docs/reference/clusters.md first.
"""

from sklearn.naive_bayes import GaussianNB

from deapfs import FeatureSelector, datasets

if __name__ == "__main__":  # Every worker imports this file.
    data = datasets.load("breast_cancer")
    selector = FeatureSelector(GaussianNB(), algorithm="isbpso", max_evals=240, random_state=0)
    print("best:", *selector.fit(data.X, data.y).get_feature_names_out(), sep="\n  ")
