"""Any other model, and the weights and guides that know nothing of a model's kind."""
