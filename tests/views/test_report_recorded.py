"""`perk report` on real recordings of threads and child processes."""

import re
from collections import Counter

import pytest

from support.comparable import comparable_recording

RECORDINGS = {
    "flat": ["-e", "cpu-clock"],
    "fp": ["-e", "cpu-clock", "-g"],
    "dwarf": ["-e", "cpu-clock:u", "--call-graph", "dwarf,2048", "-F", "1000"],
    "events": ["-e", "cpu-clock,page-faults", "-g"],
    "group": ["-e", "{cpu-clock,page-faults}"],
}


@pytest.fixture(scope="module")
def recordings(shared_work):
    program = shared_work.build("report_workload.c", "-O1", "-g", "-fno-omit-frame-pointer")
    return {
        kind: comparable_recording(shared_work, *flags, program, name=kind)
        for kind, flags in RECORDINGS.items()
    }


def both_reports(work, path, *flags):
    words = ["report", "--stdio", "--no-inline", "-i", path, *flags]
    return work.perk(*words).stdout, work.perf(*words).stdout


def own_lines(report):
    """The totals and the workload's functions: the tools may choose other aliases in libraries."""
    wanted = re.compile(r"^# (Samples|Event count|Total)|report_workload +\[\.\] [a-z]")
    return [line.split() for line in report.splitlines() if wanted.search(line)]


@pytest.mark.parametrize("kind", RECORDINGS)
@pytest.mark.parametrize("flags", ["-n", "--no-children --sort pid,dso,sym --show-total-period"])
def test_entries(shared_work, recordings, kind, flags):
    ours, theirs = both_reports(shared_work, recordings[kind], "-g", "none", *flags.split())
    assert any("host" in line for line in own_lines(theirs))
    assert own_lines(ours) == own_lines(theirs)


def own_chains(report):
    """Samples by entry and by the workload's frames in the chain."""
    own = ("main", "work", "recurse", "host")
    chains = Counter()
    entry = None
    for line in report.splitlines():
        if line.startswith(" "):
            entry = line.split()[-1]
        elif line[:1].isdigit() and entry in own:
            count, frames = line.split(" ", 1)
            chains[entry, tuple(name for name in frames.split(";") if name in own)] += int(count)
    return chains


@pytest.mark.parametrize("kind", ["fp", "dwarf"])
@pytest.mark.parametrize("order", ["caller", "callee"])
def test_call_chains(shared_work, recordings, kind, order):
    ours, theirs = both_reports(shared_work, recordings[kind], "-g", f"folded,0,{order},count")
    assert len(own_chains(theirs)) > 5
    assert own_chains(ours) == own_chains(theirs)


@pytest.mark.parametrize("kind, flags", [("dwarf", []), ("fp", ["--inline"])])
def test_inlined_function_has_its_own_time(shared_work, recordings, kind, flags):
    def shares(*more):
        words = ["report", "-i", recordings[kind], "-q", "-g", "none", "--sort", "sym", *more]
        found = re.findall(r"([\d.]+)% +([\d.]+)% +\[.\] (.*)", shared_work.perk(*words).stdout)
        return {name: (float(children), float(own)) for children, own, name in found}

    shown, hidden = shares(*flags), shares("--no-inline")
    loop, host = shown["inlined_loop (inlined)"], shown["host"]
    assert loop[1] > 10 * host[1]
    assert loop[1] + host[1] == pytest.approx(hidden["host"][1], abs=0.02)
    assert host[0] == hidden["host"][0]
    assert "inlined_loop (inlined)" not in hidden
