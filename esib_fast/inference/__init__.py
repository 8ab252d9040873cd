"""What is made of a trained model's hypotheses, and how the model is shared."""
