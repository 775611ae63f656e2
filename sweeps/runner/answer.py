"""Everything in a folder that follows from its journal."""

from toprung.analysis.report import write_report
from toprung.analysis.result import Result
from toprung.analysis.tables import write_tables
from toprung.trainables.collector import uncollected


def write_answer(result: Result) -> Result:
    with uncollected():
        write_tables(result)
        write_report(result)
    return result
