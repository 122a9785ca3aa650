"""The bottom layer: types and helpers that the others share."""
