"""The native operations. This package is the only importer of the extension."""
