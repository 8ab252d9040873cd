"""Going on with the run that a folder holds: whether it is the one that is asked for, and what it has left."""
