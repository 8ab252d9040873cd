"""ESIB: the GTS tree decoder, the variational bottleneck, and two networks that learn from each other."""
