"""Names and code of the kernel and its modules. Each hash algorithm is a module of its name."""

import re
from collections import Counter

import pytest

from support.guests import IS_ARM64, USER, with_pmu

HASH = "known_work " + "hash {0} " * 4


def hottest_in(samples, module):
    names = Counter(s.names[0] for s in samples if s.binaries[0] == f"[{module}]")
    assert names, f"no sample is in {module}"
    return names.most_common(1)[0][0]


@pytest.fixture
def later_modules(guest):
    yield
    guest.shell("rmmod md4; rmmod rmd160", status=None)


def test_a_module_that_was_there_first(guest):
    guest.shell(f"perk record -F 1000 {HASH.format('wp512')}")
    assert hottest_in(guest.samples(), "wp512") == "wp512_process_buffer"
    assert "wp512_process_buffer" in {sample.names[0] for sample in guest.perfs_samples()}


@pytest.mark.parametrize("flags", ["", "--call-graph auto", "--last 100s"])
def test_a_module_that_is_loaded_meanwhile(guest, later_modules, flags):
    guest.shell(f"perk record -F 1000 {flags} sh -c 'modprobe rmd160; {HASH.format('rmd160')}'")
    assert hottest_in(guest.samples(), "rmd160") == "rmd160_transform"


def test_modules_that_came_and_went_are_named_by_their_files(guest, later_modules):
    """The second is likely to get the addresses of the first."""
    steps = [
        f"modprobe {m}; {HASH.format(m)}; sleep 1; rmmod {m}; sleep 1" for m in ("md4", "rmd160")
    ]
    guest.perk("record", "-F", 1000, "sh", "-c", "; ".join(steps))
    samples = guest.samples()
    assert hottest_in(samples, "md4") in ("md4_transform", "md4_update")
    assert hottest_in(samples, "rmd160") == "rmd160_transform"
    order = [s.binaries[0] for s in samples if s.binaries[0] in ("[md4]", "[rmd160]")]
    assert order == sorted(order)


def instructions_of(guest, function, *flags):
    text = guest.perk("annotate", "--stdio", *flags, function).stdout
    return re.findall(r"^ +[\d.]* +: +[0-9a-f]+: +(\w+)", text, re.M)


def test_annotate_reads_proc_kcore(guest):
    events = "kprobe:ksys_read,kprobe:wp512_update"
    guest.perk("record", "-e", events, "known_work", "zero", 1, "hash", "wp512")
    for function in ("ksys_read", "wp512_update"):
        found = instructions_of(guest, function)
        assert ("stp" if IS_ARM64 else "pushq") in found[:10]
        assert ("bl" if IS_ARM64 else "callq") in found


@pytest.mark.guests("arm64-6.12*", "amd64-6.1")
def test_a_copy_of_kcore_outlasts_the_module(guest, later_modules):
    guest.shell(f"modprobe rmd160; perk record --kcore -F 1000 {HASH.format('rmd160')}")
    guest.run("cp", "perf.data/data", "bare.data")
    live = instructions_of(guest, "rmd160_transform", "-i", "bare.data")
    guest.run("rmmod", "rmd160")
    assert len(live) > 1000  # 160 rounds, written out
    assert instructions_of(guest, "rmd160_transform") == live


@pytest.mark.parametrize("user, restriction", [(USER, 1), ((), 2)], ids=["user", "root"])
def test_hidden_addresses_cost_only_the_kernels_names(guest, user, restriction):
    guest.set(perf_event_paranoid=1, kptr_restrict=restriction)
    done = guest.perk("record", "-F", 1000, "known_work", "zero", 32, "spin", 20, user=user)
    assert "kptr_restrict" in done.stderr
    done = guest.run(*user, "env", "XDG_CACHE_HOME=/tmp/work", "perk", "report", "--stdio")
    assert "[.] spin" in done.stdout
    assert "[k] 0x" in done.stdout and not re.search(r"\[k\] [a-z_]", done.stdout)


@with_pmu
def test_a_user_gets_the_kernels_names_where_they_are_shown(guest):
    guest.set(perf_event_paranoid=1)
    guest.perk("record", "known_work", "zero", 16, "hash", "wp512", user=USER)
    names = {sample.names[0] for sample in guest.samples(user=USER)}
    assert names >= {"__arch_clear_user", "wp512_process_buffer"}
