"""The code of others that `compare.py` times, and how each is given the same work as ours."""
