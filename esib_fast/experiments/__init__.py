"""Many training runs, over folds, seeds and settings, and their table."""
