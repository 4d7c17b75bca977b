"""An ordinary user at each kernel.perf_event_paranoid. 3 is Debian's own, and its default."""

import re

import pytest

from support.guests import USER, USER_WITH_PERFMON

# What each needs, by the kernel's Documentation/admin-guide/perf-security.rst.
ABILITIES = {
    "sample your own programs": (2, "-e cpu-clock:u"),
    "measure kernel code and context switches": (1, "-e cpu-clock:k"),
    "measure whole CPUs (-a, -C)": (0, "-a"),
}


@pytest.mark.guests("arm64-6.12*", "amd64-5.10")  # the newest and the oldest
@pytest.mark.parametrize("level", [-1, 0, 1, 2, 3])
def test_a_refusal_names_the_level_that_is_needed(guest, level):
    guest.set(perf_event_paranoid=level)
    report = guest.perk("doctor", user=USER, status=int(level > 2)).stdout
    for ability, (needed, flags) in ABILITIES.items():
        assert (f"[yes]  {ability}" in report) == (level <= needed)
        for command in ("stat", "record -F 99"):
            done = guest.shell(f"as_user perk {command} {flags} true", status=None)
            assert (done.returncode == 0) == (level <= needed), done.stderr
            assert level <= needed or f"perf_event_paranoid={needed}" in done.stderr


def test_level_2_narrows_the_defaults_to_user_space(guest):
    assert re.search(r"\d +page-faults:u", guest.perk("stat", "true", user=USER).stderr)
    done = guest.perk("record", "-g", "known_work", "zero", 8, "spin", 20, user=USER)
    assert "user space only" in done.stderr
    assert "spin" in {sample.names[0] for sample in guest.samples(user=USER)}


def test_perfmon_is_enough_at_level_2(guest):
    guest.perk("stat", "-a", "true", user=USER_WITH_PERFMON)
    done = guest.perk("record", "-a", "-F", 99, "true", user=USER_WITH_PERFMON)
    assert "user space only" not in done.stderr


@pytest.mark.parametrize("user", [USER, USER_WITH_PERFMON], ids=["user", "perfmon"])
def test_level_3_is_not_said_to_yield_to_perfmon(guest, user):
    guest.set(perf_event_paranoid=3)
    for command in (["stat"], ["record"], ["stat", "-a"], ["record", "-a"]):
        message = guest.perk_error(*command, "true", user=user)
        assert "CAP_SYS_ADMIN" in message and "or CAP_PERFMON" not in message
