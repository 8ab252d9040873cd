import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("ESIB_FAST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set ESIB_FAST_DATA to their folder")
    return Path(folder).resolve()
