"""Math word problem solvers on a native, batched tree decoder."""

__version__ = "0.1.0"
