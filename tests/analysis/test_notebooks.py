from importlib.resources import files

import nbformat
import pytest
from nbclient import NotebookClient
from synthetic import write_sweep

from toprung.analysis import load

NAMES = ("explore", "architectures", "convergence")


def execute(name, where, folder=None):
    book = nbformat.reads((files("toprung.analysis") / "notebooks" / f"{name}.ipynb").read_text("utf-8"), as_version=4)
    assert not any(cell.get("outputs") for cell in book.cells)
    [choice] = [cell for cell in book.cells if cell.source.startswith("FOLDER = None")]
    choice.source = f"FOLDER = {folder and str(folder)!r}"
    NotebookClient(book, timeout=600, resources={"metadata": {"path": where}}).execute()
    return [output for cell in book.cells for output in cell.get("outputs", [])]


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_makes_its_own_sweep(name, tmp_path):
    outputs = execute(name, tmp_path)
    [folder] = (tmp_path / "runs").iterdir()
    result = load(folder)
    assert result.best.val_accuracy > 0.9
    assert any(result.verdict.headline in html for html in shown(outputs, "text/html"))
    assert len(shown(outputs, "image/png")) >= 3
    if name == "architectures":
        assert "python:tiny_cnn" in {one.group for one in result.verdict.standings}
    if name == "convergence":
        [line] = [output.text for output in outputs if output.get("text", "").startswith("Noise falls")]
        assert float(line.strip(".\n").partition("^")[2]) == pytest.approx(-0.5, abs=0.03)


@pytest.mark.parametrize(
    ("name", "keys"), [("explore", {"compare": None, "metric": "val_loss"}), ("architectures", {"seeds": 0})]
)
def test_a_notebook_reads_the_readers_sweep(name, keys, tmp_path):
    folder = write_sweep(tmp_path / "mine", **keys)
    outputs = execute(name, tmp_path, folder)
    assert any(load(folder).verdict.headline in html for html in shown(outputs, "text/html"))
    assert not (tmp_path / "runs").exists()
