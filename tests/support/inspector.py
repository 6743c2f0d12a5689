"""Driving the inspector as a user does, and reading its screen."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

import numpy as np
from support.onnx_models import model_of
from textual import events

from armnn_py.cli.options import Options
from armnn_tui.app import Inspector
from armnn_tui.model_session import ModelSession

BRANCHED = """
branched (float[{rows}, 8] x) => (float[{rows}, 8] y) {{
    [project] a = MatMul(x, w)
    [rectify] b = Relu(a)
    [soften] c = Softmax(b)
    [negate] d = Neg(b)
    [join] y = Add(c, d)
}}
"""
WEIGHTS = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)
PATIENCE = 60  # Seconds.


def write(folder, text=None, rows=4, **constants):
    model = model_of(text, **constants) if text else model_of(BRANCHED.format(rows=rows), w=WEIGHTS)
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


def piloted(test):
    """Run an async test."""
    return functools.wraps(test)(lambda *args, **kwargs: asyncio.run(test(*args, **kwargs)))


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def loaded(self):
        return self.main.snapshot.watch.loaded

    def line(self, text):
        return next(line for line in self.lines if text in line)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.app.is_running and time.monotonic() < deadline, "\n".join(self.lines)
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in "\n".join(self.lines) for text in texts))

    async def sees_no(self, text):
        await self.until(lambda: text not in "\n".join(self.lines))

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def type(self, text):
        """Into the field that has the focus."""
        self.app.focused.post_message(events.Paste(text))
        await self.pilot.pause()

    async def click(self, text):
        await self.sees(text)
        line = self.line(text)
        await self.pilot.click(offset=(line.index(text), self.lines.index(line)))

    async def idle(self):
        await self.until(lambda: not self.app.driver.busy and self.main.status == self.app.session._look())


@asynccontextmanager
async def watching(session, size=(150, 45)):
    async with Inspector(session).run_test(size=size, notifications=True) as pilot:
        yield User(pilot)


@asynccontextmanager
async def opened(path, backends="CpuRef", size=(150, 45), ready="idle", **options):
    async with watching(ModelSession(Options(path, backends=[backends], threads=1, **options)), size) as user:
        await user.sees(ready)
        await user.idle()
        yield user
