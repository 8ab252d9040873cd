"""Bounds that keep every equation cheap to read and evaluate. All lie far above the public data sets."""

MAX_EQUATION_LENGTH = 10_000
"""Characters in an equation or system."""

MAX_DEPTH = 200
"""Nested brackets, and levels of a tree. A chain such as 1+1+1 adds a level with each operator."""

MAX_DIGITS = 1_000
"""Digits of a literal, counting those that an exponent such as e50 stands for."""

MAX_BITS = 4_096
"""Size of the numerator and the denominator of a power or any other intermediate result: 1,233 digits."""

PRECISION = 60
"""Significant digits of a power or root that has no exact value within `MAX_BITS`."""

TIME_LIMIT = 5.0
"""Seconds to solve a system, unless the caller says otherwise."""

MAX_SOLVER_MEMORY = 2**30
"""Bytes of address space for the process that runs sympy, where the system can enforce that."""

MAX_LABEL_LENGTH = 63
"""Steps that a rewritten label may take to write: see `rules.label_length`."""

MAX_CRAMER_UNKNOWNS = 6
"""Unknowns for rules 4 and 5, whose determinants have a factorial number of products."""
