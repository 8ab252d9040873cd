"""The native kernels as torch operators, with their gradients."""
