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


@pytest.fixture(params=["portable", "avx2", "avx512"])
def device(request):
    """The device for a test's tensors. The test runs once for each set of kernels."""
    import torch

    from esib_fast.ops.extension import native

    if request.param not in native.supported_cpu_kernels():
        pytest.skip(f"this processor cannot run the {request.param} kernels")
    before = native.cpu_kernels()
    native.use_cpu_kernels(request.param)
    yield torch.device("cpu")
    native.use_cpu_kernels(before)
