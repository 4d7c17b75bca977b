"""Recording with each kind of stack, against programs whose calls are known."""

import json
import re
from collections import Counter

import pytest
from pytest import approx

from support.guests import IS_ARM64, USER, with_pmu
from support.stacks import assert_true_to_call_shapes, own_calls, stacks
from support.waits import roles

KINDS = ["dwarf", "auto"] + ["fp"] * IS_ARM64  # on x86 a leaf without a frame hides its caller


def callers_of_spin(samples):
    return Counter(sample.names[1:3] for sample in samples if sample.names[:1] == ("spin",))


@pytest.mark.parametrize("kind", KINDS)
def test_a_leaf_has_its_callers(guest, kind):
    guest.perk("record", "--call-graph", kind, "-F", 1000, "known_work", "spin", 20, user=USER)
    samples = guest.samples("-f")
    assert set(callers_of_spin(samples)) == {("heavy", "main"), ("light", "main")}
    # At a frequency the first periods are short, so counts would favour what runs first.
    periods = Counter()
    for sample in samples:
        periods[sample.names[:2]] += sample.period
    heavy, light = periods["spin", "heavy"], periods["spin", "light"]
    assert heavy / (heavy + light) == approx(0.75, abs=0.1)


@with_pmu
@pytest.mark.parametrize("kind", ["dwarf,16384", "auto"])
def test_every_shape_of_stack_is_unwound(guest, kind):
    program = guest.build("call_shapes.c", "-O2", "-fomit-frame-pointer")
    guest.perk("record", "-e", "cycles:u", "-c", 1_000_003, "--call-graph", kind, program, 15)
    assert_true_to_call_shapes(stacks(guest.perk, "perf.data"))


@with_pmu
def test_lazy_binding_has_its_callers(guest):
    program = guest.build("call_shapes.c", "-O2", "-fomit-frame-pointer", "-Wl,-z,lazy")
    sampling = ("-e", "cycles:u", "-c", 2003, "-m", "16M", "--call-graph", "dwarf,4096")
    guest.perk("record", *sampling, program, 0)
    in_loader = [s for s in stacks(guest.perk, "perf.data") if s and "ld-linux" in s[0].binary]
    calls = {own_calls(stack) for stack in in_loader}
    assert {"main repeat milliseconds", "main never_returns finish"} <= calls


@pytest.mark.parametrize("kind", KINDS)
def test_a_stack_goes_from_the_kernel_into_the_program(guest, kind):
    guest.perk("record", "--call-graph", kind, "-F", 1000, "known_work", "zero", 64)
    reading = [s.names for s in guest.samples() if "vfs_read" in s.names and "main" in s.names]
    assert reading
    assert all(names[names.index("main") - 1] == "read_zeros" for names in reading)


@pytest.mark.parametrize("user", [(), USER], ids=["root", "user"])
def test_blocked_time_has_its_stack(guest, user):
    guest.perk("record", "--off-cpu", "-F", 99, "known_work", "nap", 1500, user=user)
    waits = [sample for sample in guest.samples("-f") if sample.event == "offcpu-time"]
    longest = max(waits, key=lambda sample: sample.period)
    assert longest.period > 1.4e9
    assert longest.names[longest.names.index("main") - 1] == "nap"
    assert ("schedule" in longest.names) == (not user)


@pytest.mark.parametrize("flags", ["-a", pytest.param("", marks=pytest.mark.guests("*-5.10"))])
def test_timers_and_other_processes_are_wakers(guest, flags):
    """Only the oldest kernel still tells a sleeping thread's events of its wake-up."""
    program = guest.build("wall_clock.c")
    feed = "for i in 1 2 3 4 5 6 7 8; do sleep 0.5; echo; done"
    guest.shell(
        f"({feed}; sleep 1) | perk record --off-cpu {flags} -g -F 99 {program} read nap >told"
    )
    told = roles(guest.shell("cat told").stdout)
    rows = [json.loads(line) for line in guest.perk("export", "--format=jsonl").stdout.splitlines()]

    def wakers(role):
        return [row["waker"] for row in rows if row["tid"] == told[role][0][0] and row["waker"]]

    assert sum(waker["tid"] is None for waker in wakers("napper")) > 150
    outsiders = [waker for waker in wakers("reader") if waker["comm"] == "sh"]
    assert outsiders
    dsos = {frame["dso"] for waker in outsiders for frame in waker["stack"]}
    assert (dsos == {"[kernel.kallsyms]"}) == (not flags)


def test_no_loss_is_made_up(guest):
    """Debian's 5.10 has counts of lost samples, and lacks build-ids, which are older."""
    said = guest.perk("record", "-F", 99, "true").stderr
    assert "dropped" not in said and "lost" not in said


@with_pmu
def test_the_smallest_ring_and_a_ring_that_wraps(guest):
    """With 16 KiB pages, too."""
    page_size = int(guest.shell("awk '/^KernelPageSize/ {print $2; exit}' /proc/self/smaps").stdout)
    work = ("-e", "cycles:u", "-c", 80_000, "known_work", "spin", 40)
    said = guest.perk("record", "-m", "4K", *work).stderr
    lost = sum(map(int, re.findall(r"lost (\d+) of", said)))
    assert len(guest.samples()) + lost == approx(2000, rel=0.1)
    guest.perk("record", "--overwrite", "-m", 1, *work)
    samples = guest.samples()
    assert 0.8 < len(samples) / (page_size * 1024 / 40) <= 2
    assert Counter(sample.names for sample in samples).most_common(1)[0][0] == ("spin",)
