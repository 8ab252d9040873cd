"""A run's first model: a new one, or a saved one to fine-tune."""
