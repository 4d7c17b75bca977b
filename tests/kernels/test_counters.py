"""The kernel's driver on QEMU's Arm PMU, where an instruction takes a fixed number of cycles."""

import re

import pytest
from pytest import approx

from support.guests import NS_PER_INSTRUCTION, counts, with_pmu

pytestmark = with_pmu
MILLIONS = 20
SPIN = ("known_work", "spin", MILLIONS)
INSTRUCTIONS = MILLIONS * 10**6
CYCLES = INSTRUCTIONS * NS_PER_INSTRUCTION  # at 1 GHz
COUNTERS = 6  # besides the one for cycles


def test_stat_counts_cycles_and_instructions(guest):
    said = guest.perk("stat", "--all-user", *SPIN).stderr
    assert int(re.search(r"(\d+) +instructions", said)[1]) == approx(INSTRUCTIONS, rel=0.02)
    assert int(re.search(r"(\d+) +cycles", said)[1]) == approx(CYCLES, rel=0.02)
    assert f"{1 / NS_PER_INSTRUCTION:.2f}  insn per cycle" in said
    assert re.search("<not supported> +branches", said)


def test_every_spelling_counts_the_same(guest):
    pmu = guest.shell("cd /sys/bus/event_source/devices; echo armv8*").stdout.strip()
    events = f"instructions:u,r8:u,inst_retired:u,{pmu}/inst_retired/u,{pmu}/event=8/u"
    assert guest.stat(events, *SPIN) == approx([INSTRUCTIONS] * 5, rel=0.02)


def test_user_and_kernel_add_up(guest):
    user, kernel, both = guest.stat("{cycles:u,cycles:k,cycles}", *SPIN, "zero", 16)
    assert user == approx(CYCLES, rel=0.02)
    assert kernel > (16 << 20) / 16
    assert user + kernel == approx(both, rel=0.01)


def test_counters_that_take_turns_are_scaled(guest):
    events = ",".join(["instructions:u"] * 2 * COUNTERS)
    said = guest.perk("stat", "-x,", "-e", events, "known_work", "spin", 5 * MILLIONS).stderr
    assert counts(said) == approx([5 * INSTRUCTIONS] * 2 * COUNTERS, rel=0.1)
    shares = [float(line.split(",")[4]) for line in said.splitlines()]
    assert shares == approx([50] * 2 * COUNTERS, abs=10)


def test_a_group_that_does_not_fit_is_split_only_if_weak(guest):
    group = "{" + ",".join(["instructions:u"] * (COUNTERS + 2)) + "}"
    assert "<not supported>" in guest.perk("stat", "-e", group, *SPIN).stderr
    assert guest.stat(f"{group}:W", *SPIN) == approx([INSTRUCTIONS] * (COUNTERS + 2), rel=0.2)


def test_record_samples_cycles_by_default(guest):
    assert "cpu-clock" not in guest.perk("record", *SPIN).stderr
    samples = guest.samples()
    assert {sample.event.partition(":")[0] for sample in samples} == {"cycles"}
    spinning = sum(sample.period for sample in samples if sample.names == ("spin",))
    assert spinning > 0.8 * max(CYCLES, sum(sample.period for sample in samples))
    assert [s[:4] for s in guest.perfs_samples()] == [s[:4] for s in samples]


def test_a_period_gives_so_many_samples(guest):
    """Of QEMU's counters, only that of cycles interrupts on time."""
    guest.perk("record", "-e", "cycles:u", "-c", 400_000, *SPIN)
    assert len(guest.samples()) == approx(CYCLES / 400_000, rel=0.1)


def test_a_leader_samples_its_group(guest):
    guest.perk("record", "-e", "{cycles:u,instructions:u}:S", "-c", 10**6, *SPIN)
    samples = guest.samples()
    for event, truth in (("cycles:u", CYCLES), ("instructions:u", INSTRUCTIONS)):
        assert sum(s.period for s in samples if s.event == event) == approx(truth, rel=0.1)


@pytest.mark.parametrize("event", ["cycles/config1=2/", "instructions/config1=2/"])
def test_a_thread_reads_its_counter_without_the_kernel(guest, event):
    assert "perf_user_access" in guest.run("use_meter", event, "rdpmc", status=1).stderr
    guest.set(perf_user_access=1)
    own, kernels, reads = map(int, guest.run("use_meter", f"{event}u", "rdpmc").stdout.split())
    assert reads == 0
    assert 100 < own < kernels < own + 2000 * NS_PER_INSTRUCTION
    assert guest.run("use_meter", event).stdout.split()[2] == "1"


def test_list_and_doctor_find_the_counters(guest):
    listed = guest.perk("list", "--raw-dump", "hw").stdout.split()
    assert "instructions" in listed and "branch-misses" not in listed
    report = guest.perk("doctor").stdout
    assert "[yes]  count hardware events" in report and "[yes]  sample hardware events" in report


def test_top_and_flamegraph_need_no_flags(guest):
    assert re.search(
        r"\d\d\.\d+% +known_work +\[\.\] spin", guest.perk("top", "--stdio", *SPIN).stdout
    )
    guest.perk("flamegraph", "-o", "graph.svg", *SPIN)
    assert "<title>heavy\n" in guest.run("cat", "graph.svg").stdout
