"""Errands that `submit`, `jobs` and `fetch` run on the head, as short jobs: only a job can reach its disk."""

import json
import os
import re
import signal
import sys
import tarfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from toprung.analysis import journal
from toprung.analysis.history import History
from toprung.trainables.errors import BadInput, unknown
from toprung.trainables.files import sha256

ANSWER = "toprung-answer "
UPLOAD = "upload.tar.gz"
ARCHIVE_LIFE = 6 * 3600  # seconds for which an archive waits for a client that has gone
ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


def runs() -> Path:
    """Where sweeps' folders live. Ray's own folders are temporary."""
    return Path(os.environ.get("TOPRUNG_RUNS") or "~/toprung-runs").expanduser().absolute()


def _folders() -> list[Path]:
    return sorted(path for path in runs().glob("*") if (path / journal.NAME).exists())


def _folder(sweep: str) -> Path:
    known = [folder.name for folder in _folders()]
    if sweep in known:
        return runs() / sweep
    if ID.fullmatch(sweep) and (runs() / ".uploads" / sweep).is_dir():
        raise BadInput(f"sweep {sweep} has written nothing yet; `toprung logs {sweep}` says why")
    raise BadInput(unknown("sweep", sweep, known) if known else f'unknown sweep "{sweep}"; the head has none')


def receive(sweep: str, needs: dict[str, str], out: str | None) -> dict[str, str]:
    """Keep this job's upload for as long as the sweep may be resumed; Ray deletes its own copy."""
    for path, refusal in needs.items():
        if not Path(path).exists():
            raise BadInput(refusal)
    folder = runs() / Path(out or sweep).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} on the head is occupied; choose another --out")
    uploads = runs() / ".uploads" / sweep
    try:
        uploads.mkdir(parents=True)
        with tarfile.open(UPLOAD) as tar:
            tar.extractall(uploads, filter="data")
        if out:
            (runs() / sweep).symlink_to(folder)
    except OSError as error:
        raise BadInput(
            f"{runs()} on the head: {error.strerror}; make room, or set TOPRUNG_RUNS there before `ray start`"
        ) from None
    return {"python": sys.executable, "folder": str(folder), "uploads": str(uploads)}


def locate(sweep: str, trials: int | None) -> dict[str, str]:
    if trials is not None and trials < (total := _progress(_folder(sweep)).get("trials", 0)):
        raise BadInput(f"--trials {trials}: give the new total, which is {total} or more")
    return {"python": sys.executable, "folder": str(_folder(sweep).resolve())}


def _progress(folder: Path) -> dict[str, Any]:
    try:
        history = History(journal.read(folder))
    except BadInput as error:
        return {"error": str(error)}
    search = [trial for trial in history.trials if trial.stage == "search"]
    finished = [history.kept(trial) for trial in search if trial.state == "complete"]
    scored = finished or [history.kept(trial) for trial in search if trial.epochs]
    return {
        "created": history.header["created"],
        "stopped": history.stopped,
        "trials": history.spec["trials"],
        "tried": sum(trial.state != "running" for trial in search),
        "epochs": sum(len(trial.epochs) for trial in history.trials),
        "metric": history.metric,
        "best": max(scored, key=history.merit)[history.metric] if scored else None,
        "seconds": history.clock,
    }


def survey() -> dict[str, Any]:
    return {folder.name: {"folder": str(folder.resolve())} | _progress(folder) for folder in _folders()}


@contextmanager
def archive(sweep: str) -> Iterator[dict[str, str]]:
    """Pack a folder among Ray's logs, the one place that the dashboard serves files from."""
    folder = _folder(sweep)
    job_log = next(file.path for file in psutil.Process().open_files() if file.fd == sys.stdout.fileno())
    target = Path(job_log).parent / f"toprung-{uuid.uuid4().hex}.tar"
    files = [path for path in folder.rglob("*") if path.is_file()]
    names = [name for path in files if not (name := path.relative_to(folder)).name.startswith(".")]
    try:
        with tarfile.open(target, "w") as tar:
            # The journal goes last, so that it knows every epoch that a checkpoint holds.
            for name in sorted(names, key=lambda name: name == Path(journal.NAME)):
                # A running sweep deletes and replaces files; one that is open stays as it was.
                with suppress(FileNotFoundError), (folder / name).open("rb") as file:
                    tar.addfile(tar.gettarinfo(arcname=str(name), fileobj=file), file)
        yield {"file": target.name, "sha256": sha256(target)}
    finally:
        target.unlink(missing_ok=True)


def examine() -> list[dict[str, Any]]:
    from toprung.cluster import doctor

    return [asdict(check) for check in doctor.examine("auto")]


def _answer(**fields: object) -> None:
    print(f"\n{ANSWER}{json.dumps(fields)}", flush=True)


def main(errand: str, arguments: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    errands: dict[str, Callable[..., object]] = {run.__name__: run for run in (receive, locate, survey, examine)}
    try:
        if errand == "archive":
            with archive(**json.loads(arguments)) as packed:
                _answer(value=packed)
                time.sleep(ARCHIVE_LIFE)
        else:
            _answer(value=errands[errand](**json.loads(arguments)))
    except BadInput as error:
        _answer(refusal=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
