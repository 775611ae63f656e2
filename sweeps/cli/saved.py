"""evaluate, predict and report: the commands that work from a saved folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from toprung.sweeps.cli import options as o
from toprung.sweeps.cli.output import show_answer, show_json, show_table, working
from toprung.trainables.collector import uncollected
from toprung.trainables.errors import BadInput


def evaluate(
    folder: o.Folder,
    split: Annotated[Literal["train", "val", "test"] | None, typer.Option(help="test, where there is one.")] = None,
    dataset: Annotated[str | None, typer.Option(help="Score other labelled images, all of them by default.")] = None,
    data_dir: o.DataDir = None,
    trust_code: o.TrustCode = False,
    as_json: o.Json = False,
) -> None:
    """Score the saved model, overall and by class."""
    from toprung.sweeps.runner.evaluation import evaluate

    with working():
        scored, report = evaluate(folder.expanduser(), split, dataset, data_dir, trust_code)
    if as_json:
        classes = [asdict(score) for score in report.classes]
        overall = {"split": scored, "accuracy": report.accuracy, "macro_f1": report.macro.f1}
        return show_json({**overall, "macro": asdict(report.macro), "classes": classes})
    print(f"{scored}: accuracy {report.accuracy:.4f}, macro-F1 {report.macro.f1:.4f}\n")
    rows = [
        (s.name, *(f"{value:.4f}" for value in (s.precision, s.recall, s.f1, s.specificity)), s.support)
        for s in (*report.classes, replace(report.macro, name="(macro average)"))
    ]
    show_table([("class", "precision", "recall", "F1", "specificity", "images"), *rows])


def predict(
    folder: o.Folder,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")],
    trust_code: o.TrustCode = False,
    as_json: o.Json = False,
) -> None:
    """Give each image a label and its probability."""
    from toprung.trainables.data.images import find_images

    with working():
        paths = find_images([path.expanduser() for path in images])

        with uncollected():
            from toprung.trainables.saved import SavedModel

        answers = SavedModel(folder.expanduser(), trust_code).predict(paths)
    rows = [(str(path), label, probability) for path, (label, probability) in zip(paths, answers, strict=True)]
    if as_json:
        return show_json([{"file": file, "label": label, "probability": share} for file, label, share in rows])
    show_table((file, label, f"{share:.4f}") for file, label, share in rows)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Several are set side by side.")],
    out: Annotated[Path | None, typer.Option(metavar="PATH", help="A comparison's .html file, or its folder.")] = None,
    as_json: o.Json = False,
) -> None:
    """Write a folder's tables, plots and report again, or compare folders."""
    from toprung import analysis

    results = [analysis.load(folder.expanduser().absolute()) for folder in folders]
    if len(results) == 1:
        if out:
            raise BadInput("--out is for comparing several folders; one folder's report is written inside it")
        from toprung.sweeps.runner.answer import write_answer

        try:
            write_answer(results[0])
        except OSError as error:
            raise BadInput(f"{folders[0]}: {error.strerror}; copy the folder to where it can be written") from None
        return show_answer(results[0], as_json)
    from toprung.analysis.report import write_comparison

    written = write_comparison(results, (out or Path()).expanduser().absolute())
    if as_json:
        return show_json({"report": str(written)})
    show_table([("report", written)])


def register(app: typer.Typer) -> None:
    for command in (evaluate, predict, report):
        app.command()(command)
