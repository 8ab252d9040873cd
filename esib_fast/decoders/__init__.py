"""The two decoders, each with its arena and its labels. They know nothing of either paper's training."""
