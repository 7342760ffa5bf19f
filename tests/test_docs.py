"""The examples in the README and the docs run, page by page."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opgraft import cli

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


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_demo_fits_the_outbreak(capsys):
    fit = runpy.run_path(str(ROOT / "examples" / "outbreak.py"))["main"]()
    assert fit.fun**0.5 < 20  # Boys, of up to 298.
    assert "infects 3.8 others, and lasts 2.3 days" in capsys.readouterr().out


def test_an_mxnet_model_is_moved_and_served(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs" / "tutorial-mxnet.md").read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    for name, text in re.findall(r"^Save this as `(.*?)`.*?^```py\n(.*?)^```", page, re.M | re.S):
        Path(name).write_text(text)

    training, *others = map(shlex.split, re.findall(r"^opgraft (.*)", page, re.M))
    printed = subprocess.check_output([sys.executable, "-m", "opgraft", *training], text=True)
    assert float(re.search(r"accuracy: (.*)%", printed)[1]) >= 95
    assert [cli.main(command) for command in others] == [0, 0, 0]
    assert float(re.search(r"on ONNX Runtime: (.*)", capsys.readouterr().out)[1]) < 1e-5

    command = [sys.executable, "serve.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = server.stdout.readline().split()[-1]
            answers = subprocess.check_output([sys.executable, "ask.py", port], timeout=60)
        finally:
            server.kill()
    assert answers.count(b"digit") == 5


def test_the_digits_example_learns_eagerly_and_compiled():
    demo = runpy.run_path(str(ROOT / "examples" / "digits.py"))
    eager, compiled = (demo["train"](*demo["split_digits"](), each)[1] for each in (False, True))
    assert min(eager, compiled) >= 0.95
