"""What is written, for each kind of folder."""

import html
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from synthetic import BASELINE, Journal, write_sweep, write_training

from toprung.analysis import load
from toprung.analysis.report import SAVED, pages, write_comparison, write_report
from toprung.analysis.report.answer import answer
from toprung.analysis.report.comparison import compare
from toprung.analysis.report.examples import examples
from toprung.trainables.errors import BadInput

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def words(page):
    """What a reader sees."""
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page)).split())


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_both_reports_open_with_the_answer(usual):
    page = words((usual.folder / "report.html").read_text()).partition("Loss and accuracy")[0]
    text = words(MARKDOWN.render((usual.folder / "report.md").read_text()))
    best, cost = usual.best, usual.findings.cost
    for report in (page, text):
        assert usual.verdict.headline.partition(";")[0] in report
        assert f"Validation accuracy {best.confirmed.mean:.1%}" in report.replace(":", "")
        assert f"Test accuracy {best.test_accuracy:.1%}" in report.replace(":", "")
        assert f"lr {best.config['lr']:.3g}" in report
        assert f"{cost.saved_epochs} epochs" in report
        assert best.command in report
        assert "out of memory <while allocating 2 GiB>" in report
        for sentence in (*usual.verdict.notes, *(action.text for action in usual.findings.actions)):
            assert sentence in report


def test_the_main_plots_are_png_and_pdf_and_the_markdown_links_them(usual):
    linked = re.findall(r"!\[.*?\]\((.*?)\)", (usual.folder / "report.md").read_text())
    assert linked == [f"plots/{name}.png" for name in SAVED]
    for link in linked:
        assert np.asarray(Image.open(usual.folder / link)).std() > 5
        pdf = (usual.folder / link).with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
    assert not list(usual.folder.rglob(".*"))


def test_plots_that_no_longer_apply_go_and_other_files_stay(tmp_path):
    write_report(load(write_training(tmp_path)))
    assert (tmp_path / "plots" / "confusion.pdf").exists()
    (tmp_path / "plots" / "mine.png").write_text("")
    write_report(load(write_training(tmp_path, progress=0)))
    assert [file.name for file in (tmp_path / "plots").iterdir()] == ["mine.png"]


EVERYTHING = ["answer", "convergence", "search", "winner", "trials", "record"]


@pytest.mark.parametrize(
    ("write", "keys", "expected", "says"),
    [
        (write_training, {}, ["answer", "convergence", "winner", "record"], "Parameters 235,146"),
        (write_training, {"epochs": 1, "test": 0}, ["answer", "convergence", "winner", "record"], "no test split"),
        (write_training, {"diverge": True}, ["answer", "record"], "diverged"),
        (write_training, {"failures": 1}, ["answer", "record"], "out of memory"),
        (write_sweep, {"progress": 0}, ["answer", "record"], "No trial has finished yet"),
        (write_sweep, {"progress": 0.3}, ["answer", "convergence", "search", "trials", "record"], "Still running"),
        (write_sweep, {"diverge": True}, ["answer", "search", "trials", "record"], "Where trials diverged"),
        (write_sweep, {"failures": 56}, ["answer", "trials", "record"], "out of memory"),
        (write_sweep, {"compare": None, "metric": "val_loss"}, EVERYTHING, "Against the baseline −0.0"),
        (write_sweep, {"seeds": 0, "metric": "val_macro_f1", "keep": "best"}, EVERYTHING, "in the search: optimistic"),
    ],
)
def test_what_does_not_apply_is_left_out(write, keys, expected, says, tmp_path):
    page, text = pages.report(load(write(tmp_path, **keys)), [])
    assert sections(page) == expected
    assert re.findall(r'<a href="#(\w+)"', page) == expected
    assert says in words(page)
    assert not re.search(r"\b(None|nan|inf)\b", words(page) + text)


@pytest.mark.parametrize("compare", ["optimizer", None])
def test_a_sweep_can_be_reported_at_any_moment(compare, tmp_path):
    for step in range(1, 40):
        result = load(write_sweep(tmp_path, trials=21, failures=1, compare=compare, progress=step / 40))
        page, _ = pages.report(result, [])
        assert page.count('<i class="key bar"') >= len(result.history.trials) * (len(result.history.trials) > 1)
        assert "Still running" in words(page)


def test_the_configuration_sets_apart_what_was_left_at_its_default(tmp_path):
    config = {"warmup": 0.1, "rgb": False, "batch_norm": False, "width": 64, **BASELINE}
    found = answer(load(write_training(tmp_path, config=config)))
    assert list(found.settings) == ["model", "optimizer", "lr", "batch_size", "schedule", "warmup", "width"]
    assert found.defaults == "rgb=false, dropout=0, batch_norm=false"


def test_a_run_that_diverges_late_keeps_its_curve(tmp_path):
    journal = Journal(kind="train", compare=None, trials=1, seeds=0, baseline=None, space=BASELINE)
    trial = journal.trial(BASELINE)
    journal.epoch(trial, 0.8)
    journal.epoch(trial, 0.1, train_loss=None, val_loss=None)
    journal.end(trial, "diverged")
    page = write_report(load(journal.write(tmp_path))).read_text()
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert data["figures"]["convergence_epochs-0"]["data"][1]["y"] == [0.54, None]


def test_examples_of_an_earlier_winner_are_not_shown(tmp_path):
    result = load(write_training(tmp_path))
    saved = dict(np.load(tmp_path / "examples.npz"))
    assert [one.right for one in examples(result)] == (saved["labels"] == saved["predictions"]).tolist()
    np.savez(tmp_path / "examples.npz", **saved | {"trial": 7})
    assert examples(result) == []


def test_names_stay_text_in_markdown(awkward):
    rendered = MARKDOWN.render((awkward.folder / "report.md").read_text())
    tags = set(re.findall(r"<(\w+)", rendered))
    assert tags <= {"h1", "h2", "p", "strong", "ul", "li", "pre", "code", "img", "a"} | {
        "table", "thead", "tbody", "tr", "th", "td",
    }  # fmt: skip
    assert (rendered.count("<a "), rendered.count("<img ")) == (1, len(SAVED))
    assert all(standing.name in words(rendered) for standing in awkward.verdict.standings)
    command = html.unescape(re.search(r'language-sh">(toprung train .*)', rendered)[1])
    assert shlex.split(command)[2] == str(awkward.folder / "best.yaml")


def test_any_text_reads_as_itself_in_markdown(awkward_names):
    for text in [*awkward_names, "# a", "- a", "+ a", "1. a", "2) a", "---", "a_b_", "`a`", "~~a~~", "\\", "> a", "@a"]:
        rendered = MARKDOWN.render(pages.markdown(text)).replace("\u2060", "")
        assert rendered == f"<p>{html.escape(text, quote=False)}</p>\n"
    assert pages.markdown("batch_size") == "batch_size"
    assert "@all" not in pages.markdown("@all")


def test_five_thousand_trials_fit_in_fifteen_megabytes(tmp_path):
    result = load(write_sweep(tmp_path, trials=5000))
    page, _ = pages.report(result, [])
    assert len(page.encode()) < 15e6
    assert page.partition('id="trial-table"')[2].partition("</tbody>")[0].count("<tr") == len(result.trials) + 1


def test_importing_the_report_is_light_and_writing_one_needs_neither_torch_nor_ray(tmp_path):
    script = """if True:
        import sys
        from toprung.analysis import load, report
        assert not {"matplotlib", "numpy", "jinja2"} & set(sys.modules)
        report.preload()
        report.write_report(load(sys.argv[1]))
        assert not {"torch", "ray"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, write_training(tmp_path)], check=True)


def test_a_comparison_ranks_the_saved_models(tmp_path):
    folders = [write_training(tmp_path / model, config={**BASELINE, "model": model}) for model in ("logreg", "mlp")]
    results = [*map(load, folders), load(write_training(tmp_path / "empty", progress=0))]
    found = compare(results)
    assert found.lead.startswith(f"mlp has the highest test accuracy: {results[1].best.test_accuracy:.2%}")
    assert "empty has no finished trial" in found.notes[0]
    bars = {panel.title: [one.x[0] for one in panel.series] for panel in found.charts["measures"].panels}
    assert bars == {
        "Test accuracy": [result.best.test_accuracy for result in results[:2]],
        "Test macro-F1": [result.best.classes.macro.f1 for result in results[:2]],
        "Parameters": [7_850, 235_146],
        "Training time": [result.best.seconds for result in results[:2]],
    }
    assert len(found.charts["confusion"].panels) == 2
    assert write_comparison(results, tmp_path / "out") == tmp_path / "out" / "comparison.html"
    assert found.lead in words(write_comparison(results, tmp_path / "both.html").read_text())
    with pytest.raises(BadInput, match="name a place"):
        write_comparison(results, tmp_path / "both.html" / "inside")


def test_a_comparison_never_mixes_splits_or_ranks_across_datasets(tmp_path):
    tested, untested = load(write_training(tmp_path / "a")), load(write_training(tmp_path / "b", test=0, seed=1))
    assert "highest validation accuracy" in compare([tested, untested]).lead
    assert "are level" in compare([tested, tested]).lead
    untested.history.starts[0]["hardware"]["nodes"] = "1"
    assert "different hardware" not in " ".join(compare([tested, untested]).notes)
    untested.history.starts[0]["hardware"]["cpu"] = "another"
    assert "different hardware" in " ".join(compare([tested, untested]).notes)
    untested.history.header["data"]["fingerprint"] = "other"
    assert "do not rank them" in compare([tested, untested]).lead
