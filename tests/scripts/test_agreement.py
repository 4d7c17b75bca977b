"""The benchmark's comparison, on stand-ins for perf and perk that print what they are given."""

import sys

import pytest

from support.tools import ROOT

sys.path.append(str(ROOT))

from bench import agreement, workbench  # noqa: E402

SCRIPT = """app 7 1.000001: 10 cpu-clock:
\t    ffffffff81000010 schedule+0x10 ([kernel.kallsyms])
\t    1139 [unknown] ([vdso])
\t    1180 work+0x9 (/app)

"""
REPORT = "   60.00%  40.00%  app  app  [.] work\n"


def check(work, perk_script, perk_report=REPORT):
    tools = {"perk": (perk_script, perk_report), "perf": (SCRIPT, REPORT)}
    for tool, (script, report) in tools.items():
        (work / f"{tool}.script").write_text(script)
        (work / f"{tool}.report").write_text(report)
        (work / tool).write_text('#!/bin/sh\nexec cat "$0.$1"\n')
        (work / tool).chmod(0o755)
    perfs = [workbench.Perf(work / "perf", "6.1")]
    bench = workbench.Workbench(work / "perk", perfs, work.folder, work.folder, 1, 1)
    agreement.check(bench, work / "unread.data")


@pytest.mark.parametrize(
    "old, new, verdict",
    [
        ("1180", "55d0c0001180", "1 identical"),
        ("[unknown]", "time+0x1", "1 fuller in perk"),
        ("(/app)\n", "(/app)\n\t 1200 main+0x5 (/app)\n", "1 fuller in perk"),
    ],
)
def test_allowed_differences(work, capsys, old, new, verdict):
    check(work, SCRIPT.replace(old, new))
    assert verdict in capsys.readouterr().out


@pytest.mark.parametrize(
    "script, report",
    [
        ("", REPORT),
        (SCRIPT * 2, REPORT),
        (SCRIPT.replace("1.000001", "1.000002"), REPORT),
        (SCRIPT.replace("work+0x9", "rest+0x9"), REPORT),
        (SCRIPT.replace("ffffffff81000010", "ffffffff81000011"), REPORT),
        (SCRIPT.replace("\t    1180 work+0x9 (/app)\n", ""), REPORT),
        (SCRIPT, REPORT.replace("40.00", "40.02")),
        (SCRIPT, ""),
    ],
)
def test_other_differences_fail(work, script, report):
    with pytest.raises(workbench.BenchmarkError):
        check(work, script, report)
