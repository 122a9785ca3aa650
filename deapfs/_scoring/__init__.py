"""What a subset of columns scores under the user's model."""
