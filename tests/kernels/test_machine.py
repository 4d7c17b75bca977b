"""Exact counts on whole CPUs and in cgroups, which no test may take on the host."""

import pytest

from support.guests import USER

pytestmark = pytest.mark.guests("arm64-6.1")  # one with two CPUs
WRITES = ("-e", "syscalls:sys_enter_write", "--filter", "fd == 9")
CGROUPS = "/sys/fs/cgroup"


def rows(guest, *words):
    return [line.split(",") for line in guest.perk("stat", "-x,", *words).stderr.splitlines()]


@pytest.fixture
def cgroup(guest):
    """The name of an empty one."""
    guest.shell(f"echo +pids >{CGROUPS}/cgroup.subtree_control; mkdir {CGROUPS}/own")
    yield "own"
    guest.run("rmdir", f"{CGROUPS}/own")


def test_stat_counts_on_the_chosen_cpu(guest):
    command = "taskset", "-c", 1, guest.build("stat_workload.c"), 40
    by_cpu = {row[0]: row[1] for row in rows(guest, *WRITES, "-A", "-C", "1,0", *command)}
    assert by_cpu == {"CPU0": "0", "CPU1": "40"}
    assert rows(guest, *WRITES, "-a", *command)[0][0] == "40"


def test_a_cgroup_counts_its_own_tasks_alone(guest, cgroup):
    writer = guest.build("stat_workload.c")
    command = "sh", "-c", f"{writer} 7; echo $$ >{CGROUPS}/{cgroup}/cgroup.procs; exec {writer} 40"
    for flags, expected in (("-G", "/"), "47"), (("-a", "-G", cgroup), "40"):
        row = rows(guest, "--no-scale", *WRITES, *flags, *command)[0]
        assert (row[0], row[3]) == (expected, flags[-1])


def test_a_meter_counts_on_every_cpu(guest, cgroup):
    def count(*target, **options):
        return guest.run("use_meter", "syscalls:sys_enter_getppid", *target, **options)

    for target in ("cpus", "all"), ("cgroup", "/"), ("cgroup", CGROUPS):
        assert count(*target).stdout == "100 2\n"
    assert count("cgroup", cgroup).stdout == "0 2\n"
    assert "cannot open cgroup" in count("cgroup", "/proc/self", status=1).stderr


def test_top_tells_a_user_what_that_takes(guest):
    message = guest.perk_error("top", user=USER)
    assert "perf_event_paranoid" in message and "CAP_PERFMON" in message


def test_doctor_knows_root_from_a_user(guest):
    report = guest.perk("doctor").stdout
    assert "[yes]  set uprobes" in report and "[yes]  measure whole CPUs" in report
    assert "needs write access to tracefs" in guest.perk("doctor", user=USER).stdout
