"""The manual's examples run and print what it shows, and each notebook runs alone."""

import contextlib
import io
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import nbclient
import nbformat
import numpy as np
import pytest

import mcassess as mca

from .test_commands import invoke

ROOT = Path(__file__).parents[1]
# A block of text right after a block of code is what that code prints.
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


def run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def run_commands(code):
    printed = ""
    for command in re.findall(r"^mcassess (\w+ examples/.*)", code.replace("\\\n", ""), re.M):
        found = invoke(*shlex.split(command, comments=True))
        assert found.exit_code == 0
        printed += found.stdout
    return printed


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_a_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    spec = tmp_path / "examples" / "study.toml"
    spec.write_text(spec.read_text().replace("20000", "20"))
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for target in re.findall(r"\]\(([\w./]+)[)#]", text):
        assert (page.parent / target).exists()
    with mca.options(compile_above=np.inf):
        for language, code, shown in EXAMPLE.findall(text):
            printed = run_python(code, names) if language == "python" else run_commands(code)
            if shown:
                assert printed.strip() == shown.strip()
    plt.close("all")


def test_the_reference_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in mca.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook(path, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(path, 4)
    stored = [bool(cell.get("outputs")) for cell in notebook.cells]
    nbclient.execute(notebook, cwd=tmp_path)
    assert all(
        had or not any("data" in output for output in cell.get("outputs", []))
        for had, cell in zip(stored, notebook.cells, strict=True)
    )
