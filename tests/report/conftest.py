import pytest
from synthetic import BASELINE, SPACE, write_sweep

from toprung.analysis import load
from toprung.analysis.report import write_report

# Each would do something in HTML, inline JSON, plotly, Markdown or mathtext if it were not treated as text.
AWKWARD = [
    "</script><!--", "<b>bold</b>", "$\\frac{$", "a|b*c*", "<img src=x>", "_under", "R&amp;D", "%{x}", "猫",
    "[a](http://b)",
]  # fmt: skip


def reported(folder):
    result = load(folder)
    write_report(result)
    return result


@pytest.fixture(scope="session")
def usual(tmp_path_factory):
    return reported(write_sweep(tmp_path_factory.mktemp("usual"), trials=112, failures=2))


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """The names are those of the sweep, its folder, its classes, a parameter and that parameter's values."""
    knob = "<i>$k^$"
    space = {**BASELINE, "lr": SPACE["lr"]["adam"], knob: AWKWARD[:6]}
    folder = tmp_path_factory.mktemp("awkward") / "it's ``` <u>"
    keys = {"name": "<u>*x*</u> @all", "classes": AWKWARD, "space": space, "compare": knob}
    return reported(write_sweep(folder, trials=24, failures=1, **keys))
