"""The `record` of another command is `perk record` with events of its own."""

import pytest
from support.tools import as_root

PAIRING = ["trace", "sched", "lock", "kmem"]


@as_root
@pytest.mark.parametrize("command", PAIRING)
def test_it_takes_the_flags_and_settings_of_record(work, command):
    work.need_perf_events()
    work.perk("config", "record.build-id=skip")
    flags = "-q", "-g", "-k", "mono", "-m", "1M", "-o", "perf.data"
    assert work.perk(command, "record", *flags, "true").stderr == ""
    attrs = work.perf("evlist", "-v").stdout
    assert "CALLCHAIN" in attrs and "clockid: 1" in attrs and "build_id: 1" not in attrs


@pytest.mark.parametrize("command", PAIRING)
def test_it_refuses_to_leave_hits_out(work, command):
    for words in ("--freq", 99), ("-c", 2), ("--control", "fd:0"), ("--off-cpu",):
        assert words[0] in work.perk_error(command, "record", *words, "true")
    assert not (work / "perf.data").exists()


@pytest.mark.parametrize("flag", ["-i", "--per-thread", "--overwrite", "--last=1s"])
def test_a_heap_needs_every_free(work, flag):
    assert "miss the frees" in work.perk_error("kmem", "record", "--malloc", flag, "true")
