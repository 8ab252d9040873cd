import pytest

from esib_fast.data import read_problems


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes under a name that says nothing of the format, unless one is given."""

    def save(content, name="problems", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def read(write):
    return lambda content, name="problems", **options: read_problems(write(content, name), **options)


@pytest.fixture(autouse=True)
def _no_real_downloads(monkeypatch):
    monkeypatch.setenv("ESIB_FAST_MIRROR", "file:///no-mirror")
