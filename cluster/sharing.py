"""Sweeps on one cluster leave each other notes in Ray's key-value store, and divide it by what each can use."""

import json
import math
import threading
import time
from dataclasses import asdict, dataclass

import ray
from ray.experimental import internal_kv

NAMESPACE = b"toprung"
PREFIX = b"sweep/"
EXPIRY = 30  # seconds after which a silent driver is taken for dead


@dataclass(frozen=True)
class Claim:
    bundle: dict[str, float]
    portion: float  # how much of the cluster this sweep could keep busy, from 0 to 1
    time: float = 0


class _Renewal(threading.Thread):
    """Keeps this sweep's claim alive while its driver waits, as for a probe that needs the others to make room."""

    def __init__(self, claim: Claim) -> None:
        super().__init__(name="toprung-claim", daemon=True)
        self.claim, self.withdrawn = claim, threading.Event()

    def run(self) -> None:
        while not self.withdrawn.wait(EXPIRY / 6) and ray.is_initialized():
            _publish(self.claim)


_renewals: dict[bytes, _Renewal] = {}


def _own_key() -> bytes:
    return PREFIX + ray.get_runtime_context().get_job_id().encode()


def _publish(claim: Claim) -> None:
    internal_kv._internal_kv_put(_own_key(), json.dumps(asdict(claim) | {"time": time.time()}), namespace=NAMESPACE)


def _claims() -> dict[bytes, Claim]:
    claims = {}
    for key in sorted(internal_kv._internal_kv_list(PREFIX, namespace=NAMESPACE)):
        if note := internal_kv._internal_kv_get(key, namespace=NAMESPACE):
            claims[key] = Claim(**json.loads(note))
    return claims


def _alive(claims: dict[bytes, Claim]) -> dict[bytes, Claim]:
    return {key: claim for key, claim in claims.items() if time.time() - claim.time < EXPIRY}


def divide(portions: list[float]) -> list[float]:
    """Equal shares of 1, except that what a sweep cannot use goes to the others."""
    shares, left = [0.0] * len(portions), 1.0
    for served, index in enumerate(sorted(range(len(portions)), key=portions.__getitem__)):
        shares[index] = min(portions[index], left / (len(portions) - served))
        left -= shares[index]
    return shares


def share(claim: Claim, capacity: int) -> int:
    """Renew this sweep's claim, and return how many of `capacity` slots are its own."""
    renewal = _renewals.get(_own_key())
    if renewal and renewal.is_alive():
        renewal.claim = claim
    else:
        _renewals[_own_key()] = _Renewal(claim)
        _renewals[_own_key()].start()
    _publish(claim)
    claims = _alive(_claims()) | {_own_key(): claim}
    rivals = [key for key in claims if ("GPU" in claims[key].bundle) == ("GPU" in claim.bundle)]
    shares = divide([claims[key].portion for key in rivals])
    place = rivals.index(_own_key())
    # Rounding the running total gives every slot to exactly one sweep.
    before, after = (math.ceil(capacity * sum(shares[:end]) - 1e-6) for end in (place, place + 1))
    return after - before


def leave() -> None:
    """Withdraw this sweep's claim and those of dead drivers."""
    renewal = _renewals.pop(_own_key(), None)
    if renewal is None:
        return
    renewal.withdrawn.set()
    renewal.join()
    claims = _claims()
    for key in claims.keys() - (_alive(claims).keys() - {_own_key()}):
        internal_kv._internal_kv_del(key, namespace=NAMESPACE)
