"""Getting a Ray to run a sweep on: an embedded one, a cluster by its address, or the caller's own."""

import json
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.exceptions import AuthenticationError

from toprung.cluster import embedded, sharing
from toprung.cluster.address import find_head, refusal, token_source, tokens_are_off
from toprung.cluster.shipping import ClusterFiles, stage_code
from toprung.trainables.errors import BadInput
from toprung.trainables.files import Files


@dataclass(frozen=True)
class Connection:
    embedded: bool
    dashboard: str  # for the user: where it is and how to sign in, or why there is none
    files: Files


def _describe(url: str | None, token: Path | None = None) -> str:
    if not url:
        return "this cluster runs none"
    if tokens_are_off():
        return f"http://{url}"
    return f"http://{url} (sign in with the token in {token_source(token)})"


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """ray.init takes over SIGTERM and answers it with SystemExit; give it back, and pass on one that came."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit:
        if callable(handler):
            handler(signal.SIGTERM, None)
        raise
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _join(address: str) -> str | None:
    head = find_head(address)
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    with tempfile.TemporaryDirectory(prefix="toprung-") as folder:
        # A job brings its own modules, and Ray refuses to be given them twice.
        code = None if job.get("runtime_env", {}).get("py_modules") else {"py_modules": [str(stage_code(Path(folder)))]}
        try:
            context = ray.init(head, runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
            return context.dashboard_url or None
        except AuthenticationError:
            raise refusal(head) from None
        except (ConnectionError, RuntimeError) as error:
            raise BadInput(
                f"cannot join the Ray cluster at {head}: {error.__cause__ or error}\n"
                "Run this on one of its machines, with its versions of Python and Ray, or use `toprung submit`"
            ) from None


@contextmanager
def connect(address: str | None, *, dashboard: bool = False) -> Iterator[Connection]:
    """Ray for the length of the block. `dashboard` asks an embedded Ray for one; a cluster has its own."""
    with ExitStack() as stack:
        own = address in (None, "local") and not ray.is_initialized()
        if ray.is_initialized():
            text = "that of the Ray which you initialised"
        else:
            stack.callback(ray.shutdown)
            with _keeping_sigterm():
                if own:
                    url, token = stack.enter_context(embedded.start(dashboard=dashboard))
                    text = _describe(url, token) if dashboard else "off; --dashboard starts it"
                else:
                    text = _describe(_join(str(address)))
        stack.callback(sharing.leave)
        yield Connection(own, text, Files() if own else ClusterFiles(ray.get_runtime_context().get_node_id()))
