"""The `python` blocks of each page run in order, as one program. A fragment that cannot is marked `py` instead."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from armnn_py import example

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if BLOCK.search(page.read_text())])
def test_the_examples_run(name, tmp_path):
    shutil.copy(example.MODEL, tmp_path / "model.onnx")
    (tmp_path / "page.py").write_text("\n".join(BLOCK.findall(PAGES[name].read_text())))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_that_exist(name):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", PAGES[name].read_text())
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
