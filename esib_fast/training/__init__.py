"""Training, for any method that implements `esib_fast.method.Model`.

Start at `run`, which goes through `data`, `model`, `loop` and `scores`. A step of the loop ends in `optimization`,
and may be taken by `replay`.
"""
