"""The errors that a user can mend."""


class InputError(ValueError):
    """Bad input: a file, a text, a recipe or an option. The command line prints the message and exits with 2."""


class MissingExtensionError(ImportError):
    """The compiled extension is absent. There is no slow fallback."""
