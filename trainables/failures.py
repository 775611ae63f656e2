"""An exception as its user needs to see it: their own frames, not toprung's or torch's."""

import sysconfig
import traceback
from pathlib import Path

from toprung.trainables.errors import BadInput

_NOT_THEIRS = (str(Path(__file__).parent), "<frozen", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def describe(error: BaseException, code: Path | None = None) -> str:
    """The last line names the error. `code` is where this machine has the copy of the user's files."""
    if isinstance(error, BadInput):
        text = str(error)
    else:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THEIRS)]
        text = "".join([*traceback.format_list(theirs or frames[-3:]), *traceback.format_exception_only(error)])
    return (text.replace(str(code), "code") if code else text).rstrip()
