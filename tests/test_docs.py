"""The examples in the README and the docs run, page by page."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CONTRIBUTING = ROOT / "CONTRIBUTING.md"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "examples.py"
    script.write_text("\n".join(EXAMPLE.findall(page.read_text())))
    runpy.run_path(str(script))


@pytest.mark.parametrize(
    ("page", "language"),
    [(CONTRIBUTING, "python"), (ROOT / "docs" / "from-mxnet.md", "py")],
    ids=["adding to the op table", "redirecting mxnet"],
)
def test_examples_that_change_the_process_run_in_their_own(page, language, tmp_path):
    examples = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    (tmp_path / "examples.py").write_text("\n".join(examples))
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-W", "error", "examples.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert examples and done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*PAGES, CONTRIBUTING], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(`+).*?\1", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo_learns_eagerly_and_compiled():
    demo = runpy.run_path(str(ROOT / "examples" / "digits.py"))
    eager, compiled = (demo["train"](*demo["split_digits"](), each)[1] for each in (False, True))
    assert min(eager, compiled) >= 0.95
