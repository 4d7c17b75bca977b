"""Events on the real kernel, `perk list` and `perk doctor`, held against stock perf."""

import os
import re

import pytest

from support.sysfs import make_sysfs
from support.tools import need, need_library

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracepoints and uprobes need root")
COMPARED = """type config sample_freq freq bp_type config1 config2 exclude_user exclude_kernel
    exclude_hv exclude_host pinned precise_ip disabled inherit sample_stack_user""".split()


@pytest.fixture
def targets(work):
    work.need_perf_events()
    return work.build("probe_targets.cpp", "-O0", "-no-pie")


def attrs(work, file):
    lines = work.perf("evlist", "-v", "-i", file).stdout.splitlines()
    events = [line for line in lines if not line.startswith("#")]
    pairs = [dict(re.findall(r"(\w+)(?: })?: (\w+)(?=,|$)", line)) for line in events]
    return sorted([fields.get(key, "") for key in COMPARED] for fields in pairs)


def samples(work, fields):
    return [
        " ".join(line.split()) for line in work.perf("script", "-F", fields).stdout.splitlines()
    ]


@as_root
@pytest.mark.parametrize(
    "events",
    [
        "{cpu-clock:k,faults}:uD,cs:G",
        "{cpu-clock,faults}:S",
        "sched:sched_process_e*,software/config=2,period=7/u",
        "mem:0x1000:x,mem:0x1000,mem:0x1000/8:w:u",
        "cpu-clock/period=100000,call-graph=dwarf,stack-size=1024/u,cs/freq=10,no-inherit/",
    ],
)
def test_attrs_and_groups_are_perfs(work, events):
    theirs = work.perf_record("-e", events, "true", name="theirs.data")
    work.perk("record", "-e", events, "true")
    assert attrs(work, "perf.data") == attrs(work, theirs)
    groups = [work.perf("evlist", "-g", "-i", file).stdout for file in ("perf.data", theirs)]
    assert re.findall("{.*}", groups[0]) == re.findall("{.*}", groups[1])


@as_root
def test_perf_prints_the_fields_of_filtered_tracepoints(work, targets):
    writes = ("-e", "syscalls:sys_exit_write", "--filter", "ret == 7")
    work.perk("record", *writes, "-e", "sched:sched_process_exec", targets)
    first, *rest = samples(work, "event,trace")
    assert first.startswith(f"sched:sched_process_exec: filename={targets} pid=")
    assert rest == ["syscalls:sys_exit_write: 0x7"] * 10
    message = work.perk_error("record", *writes[:3], "nothing == 1", "true")
    assert "sys_exit_write/format" in message


def test_breakpoint_hits_are_exact(work, targets):
    address = re.search(r"(\w+) B watched", work.run(need("nm"), targets).stdout)[1]
    work.perk("record", "-e", f"mem:0x{address}/8:w:u", targets)
    assert [line.split()[1] for line in samples(work, "ip,sym")] == ["tick"] * 32


@as_root
@pytest.mark.parametrize(
    "event, function",
    [
        ("uprobe:probe_targets:tick", "tick"),
        ("uretprobe:./probe_targets:tick/name=back/", "main"),
        ("uprobe:probe_targets:shapes::perimeter:u", "shapes::perimeter"),
        ("uprobe:probe_targets:shapes::area(int, double)", "shapes::area"),
        ("{dummy,uprobe:probe_targets:_ZN6shapes4areaEid+0}", "shapes::area"),
    ],
)
def test_uprobes_see_every_call(work, targets, event, function):
    if "::" in function:
        need_library("libiberty")
    if event.startswith("uretprobe"):
        need_library("Zydis")
    work.perk("record", "-e", event, targets)
    found = [line.split()[1] for line in samples(work, "ip,sym")]
    assert found[:30] == [function] * 30
    assert len(found) == (32 if "tick" in event else 30)


@pytest.mark.parametrize(
    "place, expected",
    [
        ("probe_targets:tikc", "did you mean 'tick'"),
        ("probe_targets:shapes::area", "shapes::area(int, double)"),
        ("probe_targets:tick+9999", "bytes long"),
        ("true:no_such_function_at_all", "bin/true has no function"),
    ],
)
def test_a_bad_uprobe_is_explained(work, targets, place, expected):
    if "::" in place:
        need_library("libiberty")
    assert expected in work.perk_error("record", "-e", f"uprobe:{place}", "true")


@pytest.mark.parametrize(
    "words", [["sw"], ["--raw-dump", "sw"], pytest.param(["sched:*"], marks=as_root)]
)
def test_list_is_perfs(work, words):
    ours, theirs = (run("list", *words).stdout for run in (work.perk, work.perf))
    assert ours.split() == theirs.replace("Metric Groups:", "").split()


def test_list_searches_pmus(work):
    env = make_sysfs(work / "sys", hybrid=True)
    found = work.perk("list", "--raw-dump", "ENERGY-P", "cpu_*/mem-*", env=env).stdout
    assert found.split() == ["power/energy-pkg/", "cpu_atom/mem-loads/", "cpu_core/mem-loads/"]
    assert "no event" in work.perk("list", "no-such-thing").stderr
