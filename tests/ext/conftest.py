import pytest
from support.targets import ISAS

from armnn_py.backends.cpu_acc.kernels import Kernels


@pytest.fixture(params=ISAS)
def kernels(request):
    return Kernels(request.param)
