"""Faults that the user can mend, and the wording they share."""

import difflib
import re
from collections.abc import Iterable


class BadInput(ValueError):
    """A fault in a spec, dataset, model, folder or address. Its message names the place, cause and mend."""


def _bare(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


def match(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` spells, whatever its case, dashes and underscores."""
    return next((candidate for candidate in known if _bare(candidate) == _bare(name)), None)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not known: the nearest one, or else all of them."""
    names = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    mend = f'did you mean "{names[nearest[0]]}"?' if nearest else f"choose from {', '.join(names.values())}"
    return f'unknown {what} "{name}"; {mend}'


def lookup(what: str, name: str, known: Iterable[str]) -> str:
    """`match`, raising BadInput where nothing matches."""
    names = list(known)
    found = match(name, names)
    if found is None:
        raise BadInput(unknown(what, name, names))
    return found
