"""Sweeps as jobs on a shared cluster, through the Jobs API of its dashboard."""

import asyncio
import json
import logging
import os
import re
import secrets
import shlex
import shutil
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient

from toprung.analysis import journal
from toprung.cluster.address import refusal, sign_in
from toprung.cluster.embedded import environment
from toprung.cluster.head import ANSWER, ARCHIVE_LIFE
from toprung.cluster.shipping import stage_code
from toprung.trainables.errors import BadInput, unknown
from toprung.trainables.files import sha256

LOCAL_DASHBOARD = "http://127.0.0.1:8265"
STOP_WAIT = 15  # seconds between SIGTERM and SIGKILL, for the driver to write its tables
POLL = 0.1
TAG, ERRAND = "toprung_sweep", "toprung_errand"  # in a job's metadata
ERRAND_LIFE = 30
# A job's `python` is whatever the head's PATH gives, which is not Ray's if its environment was never activated.
# The shell's grandparent is the raylet, whose command line names the right one.
FIND_PYTHON = (
    r"""python=$({ tr '\0' '\n' </proc/$(cut -d')' -f2- /proc/$PPID/stat | cut -d' ' -f3)/cmdline; } 2>/dev/null"""
    r""" | sed -n 's/^--python_worker_command=\([^ "]*\) .*/\1/p')"""
)


class ServiceError(OSError):
    """The cluster failed at something that was properly asked of it."""


@dataclass(frozen=True)
class Parcel:
    """A sweep, packed for the head."""

    name: str
    folder: Path  # holds the archive named by `head.UPLOAD`
    arguments: list[str]  # for `toprung run`, from where the archive is unpacked
    needs: dict[str, str]  # paths that the head must have, each with what to say if it has not


def dashboard_url(address: str | None) -> str:
    if address in (None, "auto"):
        named = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
        address = next((url for url in named if url.startswith("http")), LOCAL_DASHBOARD)
    url = str(address).partition("#")[0].rstrip("/")
    return url if "://" in url else f"http://{url}"


@contextmanager
def service(address: str | None) -> Iterator["Service"]:
    """The cluster whose dashboard is at `address`."""
    url = dashboard_url(address)
    mend = "give --address http://HEAD:8265, through `ssh -L 8265:127.0.0.1:8265 HEAD` if it listens on loopback"
    try:
        # Ray's client would wait for ever. No token goes with this request.
        answer = requests.get(f"{url}/api/version", timeout=5)
    except (requests.RequestException, ValueError):
        raise BadInput(f"no Ray dashboard answers at {url}; {mend}") from None
    if answer.status_code not in (401, 403) and "ray_version" not in answer.text:
        raise BadInput(f"{url} answers, but not as a Ray dashboard; {mend}")
    logging.disable(logging.INFO)
    try:
        # Ray's client prefers its variables to the address that it is given.
        with environment({"RAY_API_SERVER_ADDRESS": url, "RAY_ADDRESS": url}), tempfile.TemporaryDirectory() as scratch:
            yield Service(url, stage_code(Path(scratch)))
    except AuthenticationError:
        raise refusal(url) from None
    except (requests.RequestException, aiohttp.ClientError):
        raise ServiceError(f"lost the connection to {url}; sweeps there run on") from None
    except RuntimeError as error:  # all that Ray's client raises for a request that the server turns down
        raise ServiceError(f"{url}: {error}") from None
    finally:
        logging.disable(logging.NOTSET)


class Service:
    def __init__(self, url: str, code: Path) -> None:
        self.url, self._code = url, str(code)
        self._client = JobSubmissionClient(url)

    def submit(self, parcel: Parcel, options: Sequence[str], out: str | None = None) -> str:
        """Start a sweep with these further options of `run`, and return its id."""
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", parcel.name)[:40].strip("-_") or "sweep"
        sweep = f"{stem}-{secrets.token_hex(3)}"
        with self._errand("receive", parcel.folder, sweep=sweep, needs=parcel.needs, out=out) as (head, _):
            arguments = ["run", *parcel.arguments, *options, "--out", head["folder"]]
        self._launch(sweep, sweep, head["python"], arguments, head["uploads"])
        return sweep

    def resume(self, sweep: str, trials: int | None, options: Sequence[str]) -> None:
        earlier = self._jobs().get(sweep, [])
        if earlier and not earlier[-1].status.is_terminal():
            raise BadInput(f"sweep {sweep} is still running; `toprung stop {sweep}` stops it")
        with self._errand("locate", sweep=sweep, trials=trials) as (head, _):
            job = f"{sweep}.{secrets.token_hex(2)}"
        self._launch(sweep, job, head["python"], ["resume", head["folder"], *options], head["folder"])

    def sweeps(self) -> list[dict[str, Any]]:
        """Every sweep, oldest first: those with a job, and those whose folder has outlived a restart of Ray."""
        jobs = self._jobs()
        with self._errand("survey") as (folders, _):
            sweeps = sorted(folders.keys() - jobs.keys(), key=lambda sweep: str(folders[sweep].get("created")))
        rows = []
        for sweep in [*sweeps, *jobs]:
            progress = folders.get(sweep, {})
            done = progress.pop("stopped", None) in ("finished", "timeout")
            state = jobs[sweep][-1].status.value.lower() if sweep in jobs else "succeeded" if done else "stopped"
            rows.append({"id": sweep, "state": state.replace("succeeded", "finished")} | progress)
        return rows

    def log(self, sweep: str, write: Callable[[str], object], *, follow: bool = False) -> str:
        """Write the logs of a sweep's jobs in order, and return the state of the last."""

        async def tail(job: str) -> None:
            async for text in self._client.tail_job_logs(job):
                write(text)

        for job in self._jobs_of(sweep):
            if follow and not job.status.is_terminal():
                asyncio.run(tail(str(job.submission_id)))
            else:
                write(self._client.get_job_logs(str(job.submission_id)))
        return str(self._jobs_of(sweep)[-1].status.value.lower().replace("succeeded", "finished"))

    def stop(self, sweep: str) -> bool:
        """Return once it has stopped; False if it had ended already."""
        return self._end(str(self._jobs_of(sweep)[-1].submission_id))

    def fetch(self, sweep: str, out: Path) -> None:
        """Copy a sweep's folder to `out`, which may hold an earlier copy of it and nothing else of toprung's."""
        if out.exists() and not (out / journal.NAME).exists() and (not out.is_dir() or any(out.iterdir())):
            raise BadInput(f"{out} is occupied; choose another --out")
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".fetching-") as scratch:
            packed, fresh = Path(scratch) / "folder.tar", Path(scratch) / "folder"
            with self._errand("archive", sweep=sweep) as (archive, job), packed.open("wb") as file:
                node = self._client.get_job_info(job).driver_node_id
                # Ray's own get_log takes only the head's inner address, which a laptop cannot reach.
                query = urlencode({"node_id": node, "filename": archive["file"], "lines": -1, "timeout": ARCHIVE_LIFE})
                with requests.get(f"{self.url}/api/v0/logs/file?{query}", headers=sign_in(), stream=True) as answer:
                    file.writelines(answer.iter_content(1 << 20))
            if sha256(packed) != archive["sha256"]:
                raise ServiceError(f"the download from {self.url} was cut short; fetch it again")
            with tarfile.open(packed) as tar:
                tar.extractall(fresh, filter="data")
            _update(out, fresh)

    def examine(self) -> list[dict[str, Any]]:
        with self._errand("examine") as (checks, _):
            return list(checks)

    def _launch(self, sweep: str, job: str, python: str, arguments: Sequence[str], folder: str) -> None:
        command = shlex.join([python, "-m", "toprung.sweeps.cli", *arguments, "--address", "auto"])
        # `exec`, so that the driver gets one SIGTERM and its exit status is the job's.
        self._client.submit_job(
            entrypoint=f"cd {shlex.quote(folder)} && exec {command}",
            submission_id=job,
            runtime_env={"py_modules": [self._code], "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_WAIT)}},
            metadata={TAG: sweep, "job_name": sweep},
        )

    def _jobs(self) -> dict[str, list[JobDetails]]:
        jobs: dict[str, list[JobDetails]] = {}
        for job in sorted(self._client.list_jobs(), key=lambda job: job.start_time or 0):
            if job.submission_id and (sweep := (job.metadata or {}).get(TAG)):
                jobs.setdefault(sweep, []).append(job)
        return jobs

    def _jobs_of(self, sweep: str) -> list[JobDetails]:
        jobs = self._jobs()
        if sweep not in jobs:
            raise BadInput(unknown("sweep", sweep, jobs) if jobs else f'{self.url} has no job for sweep "{sweep}"')
        return jobs[sweep]

    def _end(self, job: str) -> bool:
        was_running = not self._client.get_job_status(job).is_terminal()
        while not self._client.get_job_status(job).is_terminal():
            self._client.stop_job(job)
            time.sleep(POLL)
        return was_running

    @contextmanager
    def _errand(self, name: str, upload: Path | None = None, **arguments: object) -> Iterator[tuple[Any, str]]:
        """Run a function of `head.py` there; yield its answer and its job."""
        self._forget_errands()
        runtime: dict[str, Any] = {"py_modules": [self._code]} | ({"working_dir": str(upload)} if upload else {})
        call = shlex.join(["-m", "toprung.cluster.head", name, json.dumps(arguments)])
        job = self._client.submit_job(
            entrypoint=f'{FIND_PYTHON}; exec "${{python:-python}}" {call}',
            submission_id=f"toprung-{name}-{secrets.token_hex(4)}",
            runtime_env=runtime,
            metadata={ERRAND: name},
        )
        answer = None
        try:
            answer = self._answer(job)
            if "refusal" in answer:
                raise BadInput(answer["refusal"])
            yield answer["value"], job
        finally:
            if answer is None or name == "archive":
                self._end(job)

    def _forget_errands(self) -> None:
        """Take old errands off the dashboard. Ray would put back, as failed, one that is deleted as it ends."""
        for job in self._client.list_jobs():
            if ERRAND in (job.metadata or {}) and job.end_time and job.end_time / 1000 < time.time() - ERRAND_LIFE:
                with suppress(RuntimeError):  # another client was quicker
                    self._client.delete_job(str(job.submission_id))

    def _answer(self, job: str) -> Any:
        while True:
            details = self._client.get_job_info(job)
            log = self._client.get_job_logs(job) if details.driver_node_id else ""
            if found := re.search(f"^{ANSWER}(.*)\n", log, re.MULTILINE):
                return json.loads(found[1])
            if details.status.is_terminal():
                cause = (log or details.message or "no reason given").strip().splitlines()[-1]
                raise ServiceError(f"the head of {self.url} could not do its part: {cause}")
            time.sleep(POLL)


def _update(out: Path, fresh: Path) -> None:
    """Move a downloaded folder into place, unless that would overwrite events which the head does not have."""
    if not (out / journal.NAME).exists():
        fresh.replace(out)
        return
    if not (fresh / journal.NAME).read_bytes().startswith((out / journal.NAME).read_bytes()):
        raise BadInput(f"{out} holds another sweep, or one that was resumed here; choose another --out")
    shutil.rmtree(out / "checkpoints", ignore_errors=True)
    for file in [file for file in fresh.rglob("*") if file.is_file()]:
        target = out / file.relative_to(fresh)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
