"""Dimensional analysis of the equations for an English text.

`table` names the units, `reading` finds them in a text, and `inference` carries them through an expression. `check`
converts or doubts a prediction with that, and `labels` names the units in its working.
"""
