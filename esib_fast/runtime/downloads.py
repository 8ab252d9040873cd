"""What the Hugging Face Hub has given, and why it did not give a model. Needs no torch."""

from pathlib import Path


def cached_folder(repository: str) -> Path | None:
    """That of an encoder which has been downloaded to this machine."""
    import huggingface_hub

    try:
        config = huggingface_hub.try_to_load_from_cache(repository, "config.json")
    except ValueError:  # No repository can have that name.
        return None
    return Path(config).parent if isinstance(config, str) else None


def login_advice(error: BaseException | None) -> str:
    """A sentence if this error, or one behind it, may come from a lack of access. Otherwise empty."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    log_in = "log in with `hf auth login` or set HF_TOKEN."
    while error is not None:
        if isinstance(error, GatedRepoError):
            return f"It is gated: ask for access on its page, and {log_in}"
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, RepositoryNotFoundError) or status in (401, 403):  # The Hub hides which of the two it is.
            return f"Check the name. If the model is private, {log_in}"
        error = error.__cause__
    return ""
