"""Where a model's name leads: to a folder here, or to a copy of a repository on the Hugging Face Hub."""

import os
import re
from pathlib import Path

from esib_fast.errors import InputError
from esib_fast.runtime.downloads import login_advice
from esib_fast.saved.run import MODEL_FILES, RESULTS

_PREFIX = "hf://"
_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def _names_repository(name: str | os.PathLike[str]) -> bool:
    """`runs/a` is a folder, even a mistyped one, if there is a `runs` here."""
    if not isinstance(name, str):
        return False
    return name.startswith(_PREFIX) or (bool(_REPOSITORY.fullmatch(name)) and not os.path.isdir(name.split("/")[0]))


def model_folder(name: str | os.PathLike[str], revision: str | None = None) -> Path:
    """Only the model's own files are downloaded, into the Hub's usual cache."""
    if not _names_repository(name):
        if revision is not None:
            raise InputError(f"{name} names a folder, and only a model on the Hugging Face Hub has revisions")
        return Path(name)
    import huggingface_hub

    repository = os.fspath(name).removeprefix(_PREFIX)
    try:
        files = [*MODEL_FILES, RESULTS]
        folder = Path(huggingface_hub.snapshot_download(repository, revision=revision, allow_patterns=files))
    except Exception as error:  # Its HTTP client's errors share no base with its own, and differ between releases.
        cause = login_advice(error) or " ".join(str(error).split())[:300]
        raise InputError(
            f"{name} is not a saved model: there is no such folder, and the Hugging Face Hub does not give it. {cause}"
        ) from error
    if missing := next((file for file in MODEL_FILES if not (folder / file).is_file()), None):
        raise InputError(f"{repository} on the Hugging Face Hub is not an esib_fast model: it has no {missing}")
    return folder
