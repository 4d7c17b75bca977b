"""Planted waits lie within what their program measured, and the kernel's agree with perf."""

import random
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support.locks import BIG_LOCK, FLAGS, HEAP, MUTEX, SPIN, Locks, three_waits
from support.perfdata import Record, Sample, c_string
from support.tools import PERK, as_root, need

CLOCK_DRIFT = 0.002
ROUNDS = 4
PLANTED = {
    "take_twin": ("user-mutex", "twin_lock"),
    "take_shared": ("user-mutex", None),
    "take_mutex": ("user-mutex", "queue_lock"),
    "take_inheriting": ("user-mutex", "inheriting_lock"),
    "take_robust": ("user-mutex", "robust_lock"),
    "take_to_read": ("user-rw:R", "table_lock+0x8"),
    "take_to_write": ("user-rw:W", "table_lock+0x8"),
    "take_cache": ("user-mutex", "cache+0x10000"),
    "take_own": ("futex", "own_lock"),
}


class Row(NamedTuple):
    count: int
    total: int
    longest: int
    average: int
    rest: list


def table(work, *words):
    """The rows of `lock contention`, and what the command printed itself."""
    done = work.perk("lock", "contention", "-x", ";", "--output", "table", *words)
    return rows_of(work), done


def rows_of(work):
    lines = [line.split("; ") for line in (work / "table").read_text().splitlines()]
    return [Row(*map(int, line[:4]), line[4:]) for line in lines if line[0][0] != "#"]


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    if not Path("/sys/kernel/tracing/events/syscalls/sys_enter_futex").exists():
        pytest.skip("this kernel has no tracepoints for system calls")
    return shared_work.build("contended_locks.cpp")


@pytest.fixture(scope="module")
def recording(shared_work, program):
    done = shared_work.perk("lock", "record", "-o", "locks.data", program)
    return shared_work / "locks.data", done.stdout


def assert_planted(rows, printed):
    truth = [line.split() for line in printed.splitlines()]
    for function, (kind, variable) in PLANTED.items():
        found = [row for row in rows if row.rest[1].startswith(function + "+")]
        count, least, most = (
            sum(int(line[i]) for line in truth if line[0] == function) for i in (1, 2, 3)
        )
        assert sum(row.count for row in found) == count > 0, function
        total = sum(row.total for row in found)
        assert least * (1 - CLOCK_DRIFT) <= total <= most * (1 + CLOCK_DRIFT)
        for row in found:
            name = re.search(r" \((.*)\)", row.rest[1])
            assert (row.rest[0], name and name[1]) == (kind, variable)


@as_root
def test_a_command(work, program):
    rows, done = table(work, program)
    assert_planted(rows, done.stdout)
    assert not [row for row in rows if "await_" in row.rest[1]]
    assert "-Y idle shows them" in done.stderr


@as_root
def test_a_recording(work, recording):
    assert_planted(table(work, "-i", recording[0])[0], recording[1])


@as_root
@pytest.mark.parametrize("flags", [("-no-pie",), ("-static",)])
def test_other_links(work, program, flags):
    rows, done = table(work, work.build("contended_locks.cpp", "-O2", *flags))
    assert_planted(rows, done.stdout)


@as_root
def test_a_libc_without_its_debug_file(work, program):
    libc = Path(re.search(r"libc.so.6 => (\S+)", work.run("ldd", program).stdout)[1])
    build_id = re.search(r"Build ID: (\w+)", work.run("readelf", "-n", libc).stdout)[1]
    changed = libc.read_bytes().replace(bytes.fromhex(build_id), bytes.fromhex(build_id)[::-1])
    (work / "libc.so.6").write_bytes(changed.replace(b".gnu_debuglink", b".gnu_debuglinx"))
    rows, done = table(work, "-Y", "user,idle", "env", f"LD_LIBRARY_PATH={work.folder}", program)
    assert_planted(rows, done.stdout)
    kinds = {row.rest[1].split("+")[0]: row.rest[0] for row in rows}
    assert (kinds["await_work"], kinds["await_ticket"]) == ("condvar", "user-sem")


@as_root
def test_a_running_process(work, program):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, "wait"], env={}, **options) as process:
        release = f"echo >/proc/{process.pid}/fd/0; exec sleep 300"
        rows, _ = table(work, "-p", process.pid, "sh", "-c", release)
        assert_planted(rows, process.stdout.read())


@as_root
def test_which_addresses_are_one_lock(work, recording):
    rows, _ = table(work, "-i", recording[0], "-l", "-S", "take_")
    counts = {}
    for row in rows:
        counts.setdefault(row.rest[1], []).append(row.count)
    assert counts["twin_lock"] == [ROUNDS, ROUNDS]
    assert counts["table_lock+0x8"] == [2 * ROUNDS]
    assert sorted(counts[""]) == [ROUNDS, 2 * ROUNDS]  # the file was mapped at four addresses


@as_root
@pytest.mark.parametrize("name", ["mutex", "inheriting", "shared", "cache", "own"])
def test_the_stacks_that_wait_and_release(work, recording, name):
    words = "lock", "contention", "-i", recording[0], "-v", "-l", "-E", 1, "-S", f"take_{name}"
    waited, _, ended = work.perk(*words).stderr.partition("ended by")
    assert re.search(rf"take_{name}\+\w+\s+\w+  wait_in_turn", waited)
    assert re.search(rf"drop_{name}\+\w+\s+\w+  hold_in_turn", ended)


@as_root
def test_report_combines_by_name(work, recording):
    text = work.perk("lock", "report", "-c", "-i", recording[0], "-L", "twin_lock").stderr
    assert re.search(rf"twin_lock +{2 * ROUNDS} +{2 * ROUNDS} ", text)


@as_root
def test_perf_reads_the_recording(work, recording):
    assert "sys_enter_futex" in work.perf("script", "-i", recording[0], "-F", "event").stdout


@as_root
def test_tracefs_is_enough_for_a_programs_locks(work, program):
    if not 0 <= int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        pytest.skip("needs kernel.perf_event_paranoid from 0 to 2")
    words = "lock", "contention", "-x", ";", "--output", "table", program
    done = work.run(need("setpriv"), "--bounding-set=-all", "--inh-caps=-all", PERK, *words)
    assert_planted(rows_of(work), done.stdout)
    assert "they need CAP_PERFMON" in done.stderr


@as_root
def test_a_user_is_told_what_is_needed(work, program):
    if Path("/sys/kernel/tracing").stat().st_mode & 0o001:
        pytest.skip("every user may read tracefs here")
    with open(shutil.copy(PERK, work / "perk"), "rb") as perk:
        words = f"/proc/self/fd/{perk.fileno()}", "lock", "contention", "true"
        done = work.run(*words, status=1, user=65534, group=65534, pass_fds=[perk.fileno()])
    assert "may not read tracefs; run as root" in done.stderr


WAIT, WAKE, EAGAIN, ETIMEDOUT = 128, 129, -11, -110
LOCKDEP = [("void * lockdep_addr", 8, 8, 0), FLAGS, ("__data_loc char[] name", 24, 4, 0)]
FUTEXES = {
    "syscalls:sys_enter_futex": [
        ("u32 * uaddr", 8, 8, 0),
        ("int op", 16, 8, 0),
        ("u32 val", 24, 4, 0),
    ],
    "syscalls:sys_exit_futex": [("long ret", 8, 8, 1)],
}
LOCKDEP_STEPS = "acquire", "contended", "acquired", "release"


WRITERS, READER = (2, 4000, 3000, 2000), (1, 50, 50, 50)
BY_CALLER = [(*WRITERS, ["mutex", "vfs_write+0x8"]), (*READER, ["spinlock", "vfs_read+0x8"])]


@pytest.mark.parametrize(
    "words, expected",
    [
        ("", BY_CALLER),
        ("-E 1", BY_CALLER[:1]),
        ("-Y mutex", BY_CALLER[:1]),
        ("-Y rwsem,spinlock", BY_CALLER[1:]),
        ("-L big_lock", BY_CALLER[:1]),
        (f"-L {HEAP:x}", BY_CALLER[1:]),
        ("-S _read", BY_CALLER[1:]),
        ("--stack-skip 2", [(3, 4050, 3000, 1350, ["mutex", "entry+0x8"])]),
        ("--max-stack 1", [(3, 4050, 3000, 1350, ["mutex", "Unknown"])]),
        ("-t -k wait_max -L big_lock -E 1", [(1, 3000, 3000, 3000, ["2", ":2"])]),
        ("-t -Y spinlock", [(*READER, ["1", "a\\x1bb"])]),
        ("-l -E 1", [(*WRITERS, [f"{BIG_LOCK:x}", "big_lock", "mutex"])]),
    ],
)
def test_the_kernels_waits(work, words, expected):
    flags = three_waits().flags(work)
    assert table(work, *flags, "--stack-skip", 0, *words.split())[0] == expected


def test_callers_that_are_neighbours_keep_their_rows(work):
    data, offsets = Locks(), range(0x1001, 0x1100)
    for turn, offset in enumerate(random.Random(1).sample(offsets, len(offsets))):
        data.hit("begin", turn * 10_000, HEAP, SPIN, stack=("_raw_spin_lock", offset))
        data.hit("end", turn * 10_000 + offset, HEAP)
    rows = table(work, *data.flags(work), "--stack-skip", 0)[0]
    callers = {row.total: row.rest[1] for row in rows}
    assert callers == {offset: f"vfs_write+{offset - 0x1000:#x}" for offset in offsets}


def assert_as_perf(work, *words):
    """perf 6.1 ends with a part for debugging, if a sequence of events was broken."""
    expected = work.perf("lock", *words).stderr.split("\n=== output for debug")[0]
    expected = re.sub(r"(libtraceevent|  Error):.*\n", "", expected)  # of the made-up formats
    assert expected.count("\n") > 3
    assert work.perk("lock", *words).stderr == expected


@pytest.fixture(scope="module")
def random_waits(shared_work):
    data, chance, time = Locks(), random.Random(1), 0
    for _ in range(300):
        stack = ["mutex_lock"] + chance.choices(
            ["vfs_write", "vfs_read", "entry", "mutex_lock"], k=5
        )
        address = chance.choice([BIG_LOCK, *range(HEAP, HEAP + 40 * 64, 64)])
        data.hit("begin", time, address, chance.choice([SPIN, MUTEX, 2, 4]), stack=stack)
        time += int(10 ** chance.uniform(1, 12.7))
        data.hit("end", time, address, stack=stack)
    return data.flags(shared_work)


@pytest.mark.parametrize(
    "words",
    [
        "contention --stack-skip 3",
        "contention --stack-skip 0 -k wait_min -F avg_wait -E 7",
    ],
)
def test_the_text_is_perfs(shared_work, random_waits, words):
    assert_as_perf(shared_work, *words.split(), *random_waits)


@pytest.mark.parametrize("words", ["", "-k contended -q -F wait_max -E 8", "-c -k wait_total"])
def test_lockdep_as_perf_even_out_of_sequence(work, words):
    data = Locks({f"lock:lock_{step}": LOCKDEP for step in LOCKDEP_STEPS})
    chance, next_steps = random.Random(2), {}
    for time in range(0, 3_000_000, 1000):
        tid, lock = chance.randrange(1, 4), chance.randrange(12)
        step = next_steps.get((tid, lock), 0) if chance.random() < 0.9 else chance.randrange(4)
        flags = chance.choice([0, 0, 0, 1, 2, 3])
        next_steps[tid, lock] = (step + 1) % 4 if step or not flags else chance.choice([0, 3])
        name = "&class->lock" + "_long" * (lock % 4)
        data.hit(LOCKDEP_STEPS[step], time, HEAP + 64 * lock, flags, tid, name=name)
    assert_as_perf(work, "report", *words.split(), *data.flags(work))
    assert "perk lock report" in work.perk_error("lock", "contention", *data.flags(work))


@pytest.mark.parametrize("told_at", [5000, 20000])
def test_a_loss_makes_no_wait_longer(work, told_at):
    """CPU 1 loses an end and the next begin, and may tell of it only after the next end."""
    data = Locks()
    data.hit("begin", 0, HEAP, SPIN, cpu=1)
    data.hit("end", 10, HEAP, cpu=1)
    data.hit("begin", 20, HEAP, SPIN, cpu=0)
    data.hit("end", 9000, HEAP, cpu=0)
    data.lose(told_at, cpu=1)
    data.hit("begin", 30000, HEAP, SPIN, cpu=1)
    data.hit("end", 30030, HEAP, cpu=1)
    rows, done = table(work, "-l", *data.flags(work))
    assert [row[:4] for row in rows] == [(3, 40, 30, 20)]
    assert "were lost" in done.stderr


def test_an_overwritten_ring_makes_no_wait_longer(work):
    """Before CPU 1's ring starts, it may have had the end of that wait and the next begin."""
    data = Locks(flags=1 << 27)  # write_backward
    data.hit("begin", 0, HEAP, SPIN, cpu=0)
    data.hit("end", 9000, HEAP, cpu=0)
    data.hit("begin", 30000, HEAP, SPIN, cpu=1)
    data.hit("end", 30030, HEAP, cpu=1)
    rows, _ = table(work, "-l", *data.flags(work))
    assert [row[:4] for row in rows] == [(2, 30, 30, 30)]


def test_which_futex_calls_are_waits(work):
    data = Locks(FUTEXES)
    for start, length, operation, result in [
        (0, 100, WAIT, 0),
        (1000, 5, WAIT, EAGAIN),
        (2000, 7, WAKE, 1),
        (3000, 300, WAIT, ETIMEDOUT),
    ]:
        data.hit("enter", start, 0x1000, operation)
        data.hit("exit", start + length, result)
    data.hit("enter", 5000, 0x1000, WAIT)  # it outlasts the last event
    data.hit("enter", 5200, 0x2000, WAKE, tid=2)
    assert table(work, "-l", *data.flags(work))[0] == [(3, 601, 300, 200, ["1000", "", "futex"])]


@pytest.mark.parametrize(
    "words, message",
    [
        ("contention -t -l", "give only one"),
        ("contention -x :", "separator"),
        ("contention -Y mutx", "no type of lock"),
        ("contention -k acquired", "is no key here"),
        ("contention --max-stack 1000", "the most"),
        ("contention -b", "not for a recording"),
        ("contention --lock-cgroup -t", "give only one"),
        ("contention --lock-cgroup", "--all-cgroups"),
        ("contention -G /", "--all-cgroups"),
        ("contention -o", "not supported"),
        ("report --output made.data", "is a recording to read"),
    ],
)
def test_what_is_refused(work, words, message):
    assert message in work.perk_error("lock", *words.split(), *three_waits().flags(work))


def test_a_recording_without_every_hit(work):
    assert "every hit" in work.perk_error("lock", "contention", *Locks(period=2).flags(work))


def test_cgroups(work):
    data = Locks(more_fields=Sample.CGROUP)
    for number, path in enumerate(["/", "/a", "/a/\033"], 1):
        data.side_band(Record.CGROUP, data.words(number) + c_string(path), 1, 1, 0)
    for turn, cgroup in enumerate([1, 2, 2, 3, 9], 1):
        data.hit("begin", turn * 1000, HEAP, SPIN, cgroup=cgroup)
        data.hit("end", turn * 1010, HEAP, cgroup=cgroup)
    flags = "--lock-cgroup", *data.flags(work)

    def totals(*words):
        return {row.rest[0]: row.total for row in table(work, *words, *flags)[0]}

    assert totals("-M", "1") == {"/": 10, "/a": 50, "/a/\\x1b": 40, "unknown": 50}
    assert totals("-G", "a") == {"/a": 50}
    assert totals("-G", "/,/a") == {"/": 10, "/a": 50}
    assert "no cgroup is called 'b'" in work.perk_error("lock", "contention", "-G", "b", *flags)


@as_root
def test_the_cgroup_of_a_command(work, program):
    rows, _ = table(work, "--lock-cgroup", program)
    assert len(rows) == 1 and f":{rows[0].rest[0]}\n" in Path("/proc/self/cgroup").read_text()
    work.perk("lock", "record", "--all-cgroups", "-o", "in", program)
    recorded, _ = table(work, "--lock-cgroup", "-G", rows[0].rest[0], "-i", "in")
    assert [row.rest for row in recorded] == [rows[0].rest]


def test_info(work):
    data = three_waits()
    data.comm(1, "second", tid=2, time=0)
    flags = data.flags(work)
    threads = " Thread ID: comm\n         1: a\\x1bb\n         2: second\n"
    locks = f"Address of instance: name of class\n {HEAP:#x}: \n {BIG_LOCK:#x}: big_lock\n"
    assert work.perk("lock", "info", "-t", *flags).stderr == threads
    assert work.perk("lock", "info", "-m", *flags).stderr == locks
    assert work.perk("lock", "info", *flags).stderr == threads + "\n" + locks


@pytest.mark.parametrize("words", ["contention -D", "report -D", "info -D", "script"])
def test_every_event_is_listed(work, words):
    text = work.perk("lock", *words.split(), *three_waits().flags(work)).stdout
    assert text.count("PERF_RECORD_SAMPLE" if "-D" in words else "lock:contention_") == 8
