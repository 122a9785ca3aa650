"""The evaluator: where batches of subsets are measured, cached and journalled."""
