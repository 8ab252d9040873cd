"""The steps of a run, its validations, and how it stops."""
