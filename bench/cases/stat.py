"""The fixed cost of `stat`, on a command that does nothing."""

from bench.measure import measure, print_row
from bench.workbench import Workbench


def stat_true(bench: Workbench) -> None:
    perf, perk = (measure(bench, [tool, "stat", "true"]) for tool in (bench.perf, bench.perk))
    print_row("stat true", perf, perk)


CASES = {"stat": stat_true}
