"""Each flag changes the attrs as it changes stock perf's, and the kernel delivers what it asks."""

import os
import re
from pathlib import Path

import pytest
from support.tools import AS_USER, need

# Where perk differs on purpose, whatever the flags.
OWN = {"size", "bpf_event", "build_id", "exclude_callchain_kernel"}


def attrs(work):
    """For each event, the set of its settings and of the bits in them."""
    events = []
    for line in work.perf("evlist", "-v").stdout.splitlines():
        fields = re.findall(r"([\w{} ,]+?): ([^,]+)(?:, |$)", line.split(": ", 1)[1])
        events.append({(k, bit) for k, v in fields if k not in OWN for bit in v.split("|")})
    return events


@pytest.mark.parametrize(
    "flags",
    [
        # Stock perf is slow to start, so flags that set different bits share a case.
        "-T -N -d -i -I --all-user",
        "-R -s -W -k CLOCK_MONOTONIC_RAW",
        "-n --switch-events --namespaces",
        "-c 100000 -P --intr-regs=ax,r15 --sample-cpu --sample-identifier",
        "--no-period --user-regs=sp --transaction --running-time",
        "-g --user-callchains --all-cgroups",
        "--phys-data --data-page-size --code-page-size",
    ],
)
def test_attrs_equal_perfs(work, flags):
    if "--all-cgroups" in flags and " cgroup" not in Path("/proc/mounts").read_text():
        pytest.skip("no cgroup file system is mounted")
    work.need_perf_events()
    words = ("-e", "cpu-clock:u", *flags.split(), "true")
    if work.perf(
        "record", "--no-bpf-event", "-B", "-o", "perf.data", *AS_USER, *words, status=None
    ).returncode:
        pytest.skip(f"stock perf cannot record with {flags} here")
    theirs = attrs(work)
    work.perk("record", *words)
    assert attrs(work) == theirs


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("attachable.c", "-O0", "-g")


def test_data_addresses_are_those_of_the_pages(work, program):
    work.perk("record", "-e", "page-faults:u", "-c", "1", "-d", program, input="m")
    text = work.perf("script", "-F", "addr,ip,sym").stdout
    addresses = [int(row.split()[0], 16) for row in text.splitlines() if row.endswith(" touch")]
    assert len(addresses) == 50
    assert len({b - a for a, b in zip(addresses, addresses[1:])}) == 1


def test_the_leader_samples_for_its_group(work, program):
    """A minor fault shows in the next sample on its CPU, so the program stays on one."""
    pinned = need("taskset"), "-c", min(os.sched_getaffinity(0)), program
    work.perk("record", "-e", "{page-faults,minor-faults}:uS", "-c", "1", *pinned, input="m")
    rows = work.perf("script", "-F", "event,period,ip,sym").stdout.splitlines()
    counts = [int(row.split()[0]) for row in rows if "minor" in row and row.endswith(" touch")]
    assert sum(counts) == 50


def test_thread_counts_and_switches(work, program):
    work.perk("record", "-e", "page-faults:u", "-s", "--switch-events", program, input="n")
    stats = work.perf("report", "--stats").stdout
    assert "READ events" in stats and "SWITCH events" in stats


def test_a_clock_gives_the_time_of_day(work, program):
    work.perk("record", "-k", "mono", "true")
    assert "clockid: monotonic (1)" in work.perf("report", "--header-only").stdout


@pytest.mark.parametrize(
    "flags, words",
    [
        ("-j sideways", "any_call"),
        ("-k sundial", "monotonic"),
        ("--user-regs=zz", "not one of"),
        ("-e cpu-clock -b", "branch stack"),
        ("--all-user --all-kernel", "only one"),
        ("--no-timestamp", "cannot turn"),
        ("-S", "intel_pt"),
        ("-p 4194305", "no process"),
    ],
)
def test_refusals_name_the_cause(work, flags, words):
    work.need_perf_events()
    assert words in work.perk_error("record", *flags.split(), "true")
    assert not (work / "perf.data").exists()
