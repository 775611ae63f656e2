"""Everything in a folder that follows from its journal."""

from toprung.analysis.report import write_report
from toprung.analysis.result import Result
from toprung.analysis.tables import write_tables


def write_answer(result: Result) -> Result:
    write_tables(result)
    write_report(result)
    return result
