"""Snapshots. After a change to the looks, see the report, then run `pytest tests/tui --snapshot-update`."""

import numpy as np
import pytest
from support.inspector import BRANCHED, WEIGHTS, User, write
from support.mocks import CAPABLE, DEVICE

from armnn_py.cli.options import Options
from armnn_tui.app import Inspector
from armnn_tui.model_session import ModelSession


@pytest.fixture
def looks(snap_compare, tmp_path, mock_backend, monkeypatch):
    """On a made-up device, with the times hidden, so that every machine shows the same."""
    mock_backend("Device", "MatMul", "Relu", "Neg", factory=DEVICE | CAPABLE, description="a made-up device")
    monkeypatch.setattr("armnn_tui.driver._WARM_UP_RUNS", 0)
    monkeypatch.delenv("NO_COLOR", raising=False)
    np.save(tmp_path / "x.npy", np.arange(64, dtype=np.float32).reshape(8, 8) % 11)

    def compare(text, keys, ready, size, light=False):
        async def prepare(pilot):
            user = User(pilot)
            await user.until(lambda: user.main.snapshot)
            await user.idle()
            user.main.query_one("#figures").visible = not user.main.snapshot.runs
            await user.press(*keys)
            await user.sees(ready)

        options = Options(write(tmp_path, text, w=WEIGHTS), [str(tmp_path / "x.npy")], ["Device,CpuRef"])
        return snap_compare(Inspector(ModelSession(options), light), terminal_size=size, run_before=prepare)

    return compare


def test_the_graph_of_a_model_that_cannot_run(looks):
    assert looks(BRANCHED.format(rows=8).replace("Softmax", "Unheard"), [], "━ Unheard", (150, 40))


def test_the_factories_in_the_light_theme(looks):
    assert looks(BRANCHED.format(rows=8), ["3"], "Strategy", (80, 24), light=True)


def test_a_tensor(looks):
    assert looks(BRANCHED.format(rows=8), ["5", "up"], "min 0  max 10", (80, 24))
