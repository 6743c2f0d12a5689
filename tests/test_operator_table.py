import runpy
from pathlib import Path

import pytest
from support.onnx_models import require_listed_onnx, standard_cases

import armnn_py
from armnn_py.errors import BackendError


@pytest.mark.filterwarnings("ignore::armnn_py.errors.BackendWarning")
def test_the_table_of_operators_is_current():
    require_listed_onnx()
    try:
        armnn_py.optimize(armnn_py.Network(), ["GpuAcc"])
    except BackendError as cause:
        pytest.skip(f"the table has a column for GpuAcc: {cause}")
    script = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "operator_table.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](standard_cases()), "run `python tools/operator_table.py`"
