import os
from pathlib import Path

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The tests already keep every core busy.


@pytest.fixture
def models():
    """The folder of real models, which are not part of the project."""
    if not os.environ.get("ARMNN_TEST_MODELS"):
        pytest.skip("ARMNN_TEST_MODELS does not name a folder of real models")
    return Path(os.environ["ARMNN_TEST_MODELS"])


@pytest.fixture
def mock_backend():
    """`support.mocks.mock_backend`, registered until the test ends."""
    from support.mocks import mock_backend

    from armnn_py import backend_registry

    ids = []

    def register(id, *ops, **traits):
        backend_registry.register(id, backend := mock_backend(id, ops, **traits))
        ids.append(id)
        return backend

    yield register
    for id in ids:
        backend_registry.unregister(id)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """The OpenCL device that GpuAcc chooses. Without one the test is skipped, or fails in CI."""
    from armnn_py.errors import BackendError

    try:
        from armnn_py.backends.gpu_acc.device import choose_device

        device = choose_device(None)
    except BackendError as fault:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(fault))
    monkeypatch.setenv("ARMNN_CACHE", str(tmp_path))
    if device.is_cpu and not os.environ.get("ARMNN_THOROUGH"):
        monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-opt-disable")  # Compiling is most of these tests' time.
    return device
