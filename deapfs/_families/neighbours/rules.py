"""Who votes."""

TIED = 1 + 1e-9
"""Manhattan distances, or squared Euclidean ones, within this factor are equal."""

ALL_TIED, BY_RANK, EXACTLY_K, BY_DISTANCE = range(4)
"""All rows as near as the k-th; the same, sharing weights that fall with rank; or k rows as in
scikit-learn, equally or by 1 / distance."""
