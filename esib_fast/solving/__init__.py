"""From a trained model and some texts to solutions: batches, searches, strategies, confidence, and `Solver`."""
