"""The steps of `gpu_check.py`, and what a GPU is given to do."""
