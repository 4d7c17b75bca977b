"""A recording with a broken tail is a note in each command, and an error with --strict."""

import pytest


@pytest.mark.parametrize("command", ["stat report", "buildid-list", "script", "report --stats"])
def test_a_broken_tail(work, command):
    work.need_perf_events()
    with open(work / "whole", "wb") as stream:
        work.perk("stat", "record", "-o", "-", "-e", "cs", "true", stdout=stream)
    (work / "cut").write_bytes((work / "whole").read_bytes() + b"\x09\0\0")
    words = command.split()
    work.perk(*words, "--strict", "-i", "whole")
    assert "perk: cut" in work.perk(*words, "-i", "cut").stderr
    assert "perk: cut" in work.perk(*words, "--strict", "-i", "cut", status=1).stderr
