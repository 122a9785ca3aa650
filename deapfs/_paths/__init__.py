"""Paths: orders of the features, with what each prefix is worth on rows that did not choose it.

Each is found again inside every fold, so its curve of worth against size is not optimistic. It
serves as a weighting and as a guide.
"""
