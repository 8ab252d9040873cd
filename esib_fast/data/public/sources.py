"""The pinned copy of each public file, and fetching it. The package ships none of the data."""

import hashlib
import io
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from esib_fast.errors import InputError

DEFAULT_MIRROR = "https://raw.githubusercontent.com"
_MAX_BYTES = 200_000_000  # Ape210K's training file has about 200,000 records of 400 bytes.
_TIMEOUT_S = 30
_RETRIES = 2


@dataclass(frozen=True, slots=True)
class Source:
    """A file of the data folder, and the place in a GitHub repository that serves exactly its bytes."""

    file: str
    sha256: str
    repository: str
    commit: str
    path: str
    licence: str
    git_blob: str = ""
    """The hash that git has for the bytes. It pins a file that has no `sha256`."""

    def is_at(self, path: str | Path) -> bool:
        with open(path, "rb") as file:
            if self.sha256:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest() == self.git_blob

    @property
    def url(self) -> str:
        mirror = os.environ.get("ESIB_FAST_MIRROR") or DEFAULT_MIRROR
        return f"{mirror.rstrip('/')}/{self.repository}/{self.commit}/{self.path}"


@cache
def sources() -> dict[str, Source]:
    table = tomllib.loads(resources.files("esib_fast.data.public").joinpath("sources.toml").read_text("utf-8"))
    found = {}
    for repository in table["repository"]:
        for file, (path, checksum) in repository["files"].items():
            sha256, _, blob = checksum.partition("git:")
            found[file] = Source(
                file, sha256, repository["name"], repository["commit"], path, repository["licence"], blob
            )
    return found


def data_folder() -> Path:
    """Where data sets are kept: `ESIB_FAST_DATA`, else the user's cache folder."""
    if folder := os.environ.get("ESIB_FAST_DATA"):
        return Path(folder).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("esib_fast", appauthor=False) / "data"


def is_intact(source: Source) -> bool:
    """Whether the data folder has the file, with the pinned bytes."""
    try:
        return source.is_at(data_folder() / source.file)
    except OSError:
        return False


@contextmanager
def sole_fetcher() -> Iterator[None]:
    """Keeps other processes, such as the other ranks of `torchrun`, waiting until this one has fetched its files."""
    from filelock import FileLock

    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(data_folder() / ".lock"):
            yield
    except OSError as error:
        advice = "set ESIB_FAST_DATA to a folder that you can write"
        raise InputError(f"cannot write to {data_folder()}: {error.strerror or error}; {advice}") from None


def download(source: Source) -> None:
    """Fetch a file into the data folder. It gets its name only once it is complete and its checksum is right."""
    from urllib.error import URLError
    from urllib.request import urlretrieve

    import pooch  # type: ignore[import-untyped, unused-ignore]
    from requests import RequestException

    target = data_folder() / source.file
    files = pooch.Pooch(data_folder(), "", {source.file: source.sha256 or None}, {source.file: source.url}, _RETRIES)

    def save(url: str, path: str, _: object) -> None:
        if not url.startswith(("http:", "https:")):
            urlretrieve(url, path)
        else:
            with _LimitedFile(io.FileIO(path, "w")) as file:
                pooch.HTTPDownloader(chunk_size=1 << 16, timeout=_TIMEOUT_S)(url, file, files)
        if not source.sha256 and not source.is_at(path):  # pooch checks only plain hashes.
            raise ValueError(f"its git blob hash does not match the pinned {source.git_blob}")

    try:
        files.fetch(source.file, downloader=save)
    except (RequestException, URLError, ValueError) as error:
        advice = f"Set ESIB_FAST_MIRROR to a mirror, or save the file yourself as {target}"
        raise InputError(f"cannot download {source.url}: {str(error).rstrip('.')}. {advice}") from None
    target.chmod(target.parent.stat().st_mode & 0o666)  # pooch leaves it readable by its owner alone


class _LimitedFile(io.BufferedWriter):
    """Stops an answer that has no end."""

    def write(self, chunk: Any, /) -> int:
        if self.tell() + len(chunk) > _MAX_BYTES:
            raise ValueError("it is far larger than the pinned file")
        return super().write(chunk)
