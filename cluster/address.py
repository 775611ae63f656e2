"""Finding a cluster that someone else started, and saying what is wrong when it cannot be reached."""

import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from toprung.trainables.errors import BadInput

PATIENCE = 4  # seconds for each of the two questions: is the port open, and is it Ray?
START_ONE = (
    "start one with `ray get-auth-token --generate >/dev/null && ray start --head` (docs/cluster.md says how to keep "
    "it from calling out), or leave out --address to run on this machine"
)


def token_file() -> Path:
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


def token_source(file: Path | None = None) -> str:
    """Where the token comes from; never the token itself."""
    return "$RAY_AUTH_TOKEN" if os.environ.get("RAY_AUTH_TOKEN") else str(file or token_file())


def tokens_are_off() -> bool:
    return os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled"


def sign_in() -> dict[str, str]:
    """The headers with which to ask a dashboard."""
    if tokens_are_off():
        return {}
    token = os.environ.get("RAY_AUTH_TOKEN") or token_file().read_text()
    return {"Authorization": f"Bearer {token.strip()}"}


def refusal(address: str) -> BadInput:
    """The fault for a cluster that would not let this machine in."""
    mend = f"run `ray get-auth-token` on the head and put what it prints in {token_source()}"
    if tokens_are_off():
        return BadInput(f"{address} wants a token, but RAY_AUTH_MODE is disabled here; unset it, and {mend}")
    untokened = " (for a cluster that runs without tokens, set RAY_AUTH_MODE=disabled)"
    if os.environ.get("RAY_AUTH_TOKEN") or token_file().is_file():
        return BadInput(f"{address} refused the token in {token_source()}: it is the wrong token; {mend}{untokened}")
    return BadInput(f"{address} needs a token, and this machine has none; {mend}{untokened}")


def _last_started() -> str:
    """The cluster that `ray start` last joined here. Ray's own search could pick another sweep's embedded Ray."""
    system = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    note = Path(os.environ.get("RAY_TMPDIR") or system or "/tmp") / "ray" / "ray_current_cluster"
    if not note.is_file():
        raise BadInput(f"--address auto: no Ray cluster was started on this machine; give its HOST:PORT, {START_ONE}")
    return note.read_text().strip()


def _speaks_grpc(address: str) -> bool:
    import grpc

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            grpc.channel_ready_future(channel).result(PATIENCE)
        except grpc.FutureTimeoutError:
            return False
    return True


def find_head(address: str) -> str:
    """HOST:PORT of a head that answers. Left to itself, Ray would try a dead address for minutes."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS", "auto")
    if address in ("auto", ""):
        address = _last_started()
    if "://" in address:
        raise BadInput(
            f"--address {address}: a sweep is driven from one of the cluster's machines, with auto or HOST:PORT "
            "(usually port 6379); from elsewhere, use `toprung submit --address http://HOST:8265`"
        )
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise BadInput(f"--address {address}: give auto or HOST:PORT, such as 10.0.0.5:6379")
    try:
        socket.create_connection((host, port), PATIENCE).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"no Ray cluster answers at {address} ({error}); check the address, {START_ONE}") from None
    if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true") and not _speaks_grpc(address):
        raise BadInput(
            f"{address} answers, but not as a Ray head; give the head's own port (usually 6379). "
            "The dashboard's port (usually 8265) is for `toprung submit`"
        )
    return address
