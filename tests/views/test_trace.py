"""`trace` agrees with strace and perf, and with programs and recordings whose calls are known."""

import os
import platform
import random
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from support.syscalls import (
    FLAGS_FOR_32_BITS,
    FREESTANDING,
    KNOWN_LINES,
    CallData,
    calls,
    plain_lines,
    summary,
)
from support.tools import PERK, as_root, need

READ, CLOSE, OPENAT = 0, 3, 257  # on x86-64
MS = 10**6
COPY = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "status=none")


@pytest.fixture(scope="module")
def programs(shared_work):
    shared_work.need_perf_events()
    built = {64: shared_work.build("known_calls.c", *FREESTANDING)}
    if platform.machine() == "x86_64":
        built[32] = shared_work.build(
            "known_calls.c", *FREESTANDING, *FLAGS_FOR_32_BITS, name="c32"
        )
    return built


@pytest.fixture
def program(programs):
    return programs[64]


@pytest.fixture(params=[64, 32])
def either(request, programs):
    if request.param not in programs:
        pytest.skip("it needs x86-64")
    return programs[request.param]


def trace(work, *words, **options):
    return work.perk("trace", *words, **options).stderr


@contextmanager
def started(work, *words, **options):
    words = [str(word) for word in words]
    options |= {"cwd": work.folder, "env": work.environment, "stdin": subprocess.PIPE, "text": True}
    with subprocess.Popen(words, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def comparable(line):
    """Without what differs from run to run, and what strace says about addresses."""
    line = re.sub(r"0x[0-9a-f]{7,}| /\*.*?\*/", "", re.sub(r"\) += ", ") = ", line))
    return re.sub(r"(?<=\d)<[^>]*>", "", line)


@as_root
def test_arguments_and_results_are_those_of_strace(work, either):
    work.run(need("strace"), "-ff", "-qq", "-e", "signal=none", "-o", "strace", either)
    theirs = [line for log in work.folder.glob("strace.*") for line in log.read_text().splitlines()]
    ours = plain_lines(trace(work, "--data", either))

    def alike(lines):
        differs = ("clone(", "wait4(", "execve(", "read(0")
        return Counter(comparable(line) for line in lines if not line.startswith(differs))

    assert alike(ours) == alike(theirs)
    assert sum(alike(ours).values()) > 35


PROCESSES = """
import ctypes, fcntl, os, signal, threading, time
os.umask(0o27), os.umask(0o22), os.getresuid(), signal.signal(signal.SIGUSR1, signal.SIG_IGN)
fcntl.fcntl(os.open("/dev/null", os.O_WRONLY | os.O_APPEND), fcntl.F_GETFL)
libc = ctypes.CDLL(None)
libc.shmctl(libc.shmget(0, 4096, 0o1600), 0, None)
child = os.fork()
if not child:
    time.sleep(20)
for number in signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL:
    os.kill(child, number)
    os.waitpid(child, os.WUNTRACED | os.WCONTINUED)
threading.Thread(target=os.execv, args=("/bin/true", ["from a thread"])).start()
time.sleep(20)
"""


@as_root
def test_statuses_modes_and_an_exec_from_a_thread(work, program):
    text = trace(work, need("python3"), "-Sc", PROCESSES)
    for expected in (
        r"umask\(mask: 022\) += 027",
        r"F_GETFL\) += 0x\w+ \(flags O_WRONLY\|O_APPEND",
        r"getresuid\(real: \[0\], effective: \[0\], saved: \[0\]\)",
        r"shmflg: IPC_CREAT\|0600\)(?s:.*)cmd: IPC_RMID",
        r"WSTOPSIG\(s\) == SIGSTOP(?s:.*)WIFCONTINUED(?s:.*)WTERMSIG\(s\) == SIGKILL",
        r'ms\): true/\d+ .*execve\(filename: "/bin/true", argv: \["from a thread"\].* = 0',
    ):
        assert re.search(expected, text), expected
    assert platform.machine() != "x86_64" or "SA_RESTORER" in text and "ARCH_SET_FS" in text


SOCKETS = """
import os, select, socket
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
served, (_, port) = server.accept()
os.writev(client.fileno(), [b"a", b"bc"])
select.select([server, served], [], [], 5)
poller = select.epoll()
poller.register(served, select.EPOLLIN)
poller.poll()
served.sendmsg([b"a", b"b", b"c"])
print(port, server.fileno(), served.fileno())
"""


@as_root
def test_structures_of_sockets_and_polling(work, program):
    done = work.perk("trace", need("python3"), "-Sc", SOCKETS)
    port, server, served = done.stdout.split()
    found = {call.name: call for call in calls(done.stderr)}
    peer = f"{{sa_family=AF_INET, port={port}, addr=127.0.0.1}}, [16]"
    assert found["accept4"].arguments == f"{server}<socket>, {peer}, SOCK_CLOEXEC"
    assert re.findall(r"iov_len=(\d+)", found["writev"].arguments) == ["1", "2"]
    assert f", [{server} {served}], NULL, NULL, {{tv_sec=5, " in found["pselect6"].arguments
    assert found["pselect6"].result == f"1 (inp: [{served}])"
    assert re.search(r"epoll_p?wait\(.*, events: \[{events=EPOLLIN, data=\w+}\], ", done.stderr)
    assert "msg_iovlen=3" in found["sendmsg"].arguments


@as_root
def test_the_output_file_is_kept_if_nothing_is_traced(work, program):
    (work / "out").write_text("earlier")
    trace(work, "-o", "out", "./missing", status=127)
    trace(work, "-o", "out", "-i", program, status=1)
    assert (work / "out").read_text() == "earlier"


@as_root
def test_descriptors_have_their_paths(work, either):
    assert set(KNOWN_LINES) <= set(plain_lines(trace(work, either)))


@as_root
def test_descriptors_keep_their_paths_when_few_calls_are_chosen(work, either):
    assert plain_lines(trace(work, "-e", "fs?nc", either)) == KNOWN_LINES[3:5]


@as_root
def test_a_string_on_a_page_that_only_the_kernel_touches(work, program):
    first = next(line for line in plain_lines(trace(work, program)) if "NULL, NULL) = -1" in line)
    assert first.startswith('execve("/missing/untouched"')


@as_root
@pytest.mark.parametrize("flags", [["-s"], ["-S"], ["-s", "--summary-mode", "total"]])
def test_counts_and_errors_are_those_of_strace(work, program, flags):
    command = ("sh", "-c", f"{program}; ls /missing / | sort; exit 0")
    table = work.run(need("strace"), "-fc", "-U", "name,calls,errors", *command).stderr
    rows = [row for row in re.findall(r"^(\w+) +(\d+) *(\d*)$", table, re.M) if row[0] != "total"]
    text = trace(work, *flags, *command)
    counts, errors = summary(text)
    for name, count, failed in rows:
        if name not in ("rt_sigreturn", "wait4"):  # which depend on when children end
            assert (name, counts[name], errors[name]) == (name, int(count), int(failed or 0))
    assert set(counts) == {row[0] for row in rows}
    assert re.search(r"^   fsync .*\n\t+EBADF: 1$", text, re.M)
    assert len(re.findall(" events, ", text)) == (1 if "total" in flags else 5)


@as_root
def test_every_call_of_a_busy_program_is_listed_and_counted(work, program):
    assert trace(work, "-S", "-o", "out", *COPY, "count=20000") == ""
    text = (work / "out").read_text()
    assert text.count("write(fd: 1</dev/null>") == summary(text)[0]["write"] == 20000


@as_root
def test_each_call_is_counted_or_said_to_be_lost(work, program):
    text = trace(work, "-s", "-e", "read,write", "-m", "4", *COPY, "count=20000")
    lost = int(re.search(r"lost (\d+) events|$", text)[1] or 0)
    assert 20000 - lost <= summary(text)[0]["write"] <= 20000


@as_root
def test_threads_are_followed(work, program):
    script = (
        "import os, threading\n"
        "for n in range(8): threading.Thread(target=os.access, args=(f'/missing/{n}', 0)).start()"
    )
    found = calls(trace(work, "-e", "*access*", need("python3"), "-Sc", script))
    found = [call for call in found if "/missing/" in call.arguments]
    assert len({call.tid for call in found}) == len({call.arguments for call in found}) == 8


@as_root
def test_choices(work, program):
    def names(*flags):
        return Counter(call.name for call in calls(trace(work, *flags, program)))

    assert names("-e", "unlink*,fsync") == {"unlinkat": 3, "fsync": 2}
    assert names("-e", "f*,!f[ac]*,!fstat", "-e", "kill") == {"fsync": 2, "futex": 2, "kill": 1}
    assert names() - names("-e", "!read,write") == {"read": 3, "write": 2}
    assert names("--failure", "-e", "fsync,kill,close") == {"fsync": 1, "kill": 1}
    assert names("--no-inherit", "-e", "exit_group") == {"exit_group": 1}


@as_root
def test_other_events_are_mixed_in(work, program):
    event = ("-e", "sched:sched_process_fork")
    alone, mixed = trace(work, *event, program), trace(work, "-e", "fsync", *event, program)
    assert alone.count("\n") == 1 and "sched:sched_process_fork(comm=known_calls " in alone
    assert re.findall(r"/\d+ ([\w:]+)\(", mixed) == ["fsync", "fsync", event[1]]
    assert trace(work, *event, "--filter", "child_pid == 0", program) == ""


@as_root
def test_max_events_ends_the_command(work, program):
    assert len(calls(trace(work, "--max-events", 7, "-e", "write", *COPY))) == 7


@as_root
@pytest.mark.parametrize("mode", ["fp", "dwarf", "auto"])
def test_stacks(work, program, mode):
    flags = (*FREESTANDING, "-O0", "-Wl,--eh-frame-hdr")
    text = trace(work, "--call-graph", mode, "-e", "kill", work.build("known_calls.c", *flags))
    assert re.findall(r"^ {39}(\w+) \(", text, re.M) == ["call", "use_the_rest", "_start"]


@as_root
@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_attaches_and_shows_a_quiet_program_at_once(work, either, flag):
    with started(work, "sh", "-c", f"read a; exec {either}", stdout=subprocess.PIPE) as shell:
        with started(work, PERK, "trace", flag, shell.pid, stderr=subprocess.PIPE) as perk:
            # A stop interrupts the shell's read, which shows that tracing has begun.
            os.set_blocking(perk.stderr.fileno(), False)
            while not perk.stderr.buffer.raw.read(1):
                assert perk.poll() is None
                shell.send_signal(signal.SIGSTOP)
                shell.send_signal(signal.SIGCONT)
                subprocess.run(["sleep", "0.5"], check=True)
            os.set_blocking(perk.stderr.fileno(), True)
            print(file=shell.stdin, flush=True)
            waiting = next(
                line for line in perk.stderr if f"{either.name}/" in line and "read(" in line
            )
            assert waiting.endswith(" ...\n")
            shell.stdin.close()
            lines = plain_lines(perk.stderr.read())
            assert perk.wait() == 0
    assert {KNOWN_LINES[0], KNOWN_LINES[-1]} <= set(lines)
    assert (KNOWN_LINES[3] in lines) == (flag == "-p")


@as_root
def test_ctrl_c_brings_the_summary(work, program):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started(work, PERK, "trace", "-s", program, **pipes) as perk:
        assert perk.stdout.readline() == "ready\n"
        perk.send_signal(signal.SIGINT)
        assert summary(perk.stderr.read())[0]["write"] == 1
        assert perk.wait() == 0


@as_root
def test_the_exit_status_is_the_commands(work, program):
    trace(work, "sh", "-c", "exit 7", status=7)
    assert "Summary" not in trace(work, "-s", "./missing", status=127)


@as_root
def test_a_recording_shows_the_same_and_perf_reads_it(work, either):
    trace(work, "record", "-o", "perf.data", either)
    text = trace(work, "-S", "-i", "perf.data")
    assert set(KNOWN_LINES) <= set(plain_lines(text))
    assert "lacks threads" not in text + work.perk("report", "--stdio").stderr
    exits = work.perf("script", "-F", "event").stdout.count("raw_syscalls:sys_exit")
    assert sum(summary(text)[0].values()) == exits - 1  # the child's return from the fork


@as_root
def test_a_recording_that_may_lack_a_close_names_no_descriptor(work, program):
    trace(work, "record", "--no-inherit", "-o", "perf.data", program)
    lines = plain_lines(trace(work, "-i", "perf.data"))
    assert KNOWN_LINES[0] in lines and "fsync(20) = 0" in lines


@as_root
def test_reads_perfs_recording(work, program):
    work.perf_record("-e", "raw_syscalls:*", program)
    text = trace(work, "-S", "-i", "perf.data")
    theirs = summary(work.perf("trace", "-s", "-i", "perf.data").stderr)
    assert summary(text)[0]["unlinkat"] == theirs[0]["unlinkat"] == 3
    assert re.search(r"mkdirat\(AT_FDCWD, 0x[0-9a-f]+, 0750\) = 0", "\n".join(plain_lines(text)))


def shown(work, data, *flags):
    data.write(work / "perf.data")
    return trace(work, "-i", "perf.data", *flags)


def test_the_layout_and_the_figures(work):
    data = CallData()
    data.comm(5, "a\x1b[1m")
    for start, duration, result in (1, 1, 0), (10, 3, -9), (20, 8, -9):
        data.enter(5, CLOSE, 4, time=10**10 + start * MS)
        data.leave(5, CLOSE, result, time=10**10 + (start + duration) * MS)
    text = shown(work, data, "-S", "--duration", "2.5")
    assert text.splitlines()[0] == (
        f"     9.000 ( 3.000 ms): a\\x1b[1m/5 {'close(fd: 4)':70} = -1 EBADF (Bad file descriptor)"
    )
    assert [call.duration for call in calls(text)] == [3, 8]
    row = "   close                  3      2    12.000     1.000     4.000     8.000     52.04%\n"
    assert row + "\t\t\t\tEBADF: 2\n" in text
    assert shown(work, data, "-T").startswith(" 10001.000 ( 1.000 ms)")


@pytest.mark.parametrize("lost, exit_cpu", [(2, 0), (0, 1)])
def test_a_loss_gives_no_duration_and_no_stale_path(work, lost, exit_cpu):
    """A loss of none is the mark of a full ring, whose own report would come too late."""
    data = CallData()
    data.capture(5, 1, 0x1000, b"old\0")
    data.enter(5, OPENAT, -100, 0x1000)
    data.leave(5, OPENAT, 3)
    data.enter(5, READ, 9)
    data.lose(lost)
    data.leave(5, READ, 0, cpu=exit_cpu)
    data.enter(5, CLOSE, 3)
    data.leave(5, CLOSE, 0)
    text = shown(work, data, "-S")
    assert [(call.name, call.duration) for call in calls(text)] == [
        ("openat", 0.001),
        ("read", ""),
        ("close", 0.001),
    ]
    assert text.count("<old>") == 1 and summary(text)[0]["read"] == 1
    assert f"lost {lost} events" in text and "1 have no duration" in text


def test_a_capture_is_only_for_its_own_call(work):
    data = CallData()
    data.capture(5, 1, 0x1000, b"first\0")
    for address in 0x1000, 0x1000:
        data.enter(5, OPENAT, -100, address)
        data.leave(5, OPENAT, -2)
    assert [call.arguments.split(", ")[1] for call in calls(shown(work, data))] == [
        '"first"',
        "0x1000",
    ]


@pytest.mark.parametrize(
    "arch, vdso, name",
    [
        ("aarch64", 2**40, "close"),
        ("aarch64", 2**31, "syscall_57"),
        ("riscv64", 2**40, "syscall_57"),
    ],
)
def test_numbers_are_those_of_the_recorded_machine(work, arch, vdso, name):
    data = CallData(arch)
    data.mmap(5, vdso, 4096, "[vdso]")
    data.enter(5, 57)
    data.leave(5, 57, 0)
    assert [call.name for call in calls(shown(work, data))] == [name]


def test_the_offset_of_mmap2_is_in_bytes(work):
    data = CallData("x86_64")
    data.mmap(5, 2**31, 4096, "[vdso]")
    data.enter(5, 192, 0, 4096, 1, 2, 3, 0x22)
    data.leave(5, 192, 0x1000)
    assert "off: 0x22000)" in shown(work, data)


@pytest.mark.parametrize("seed", range(3))
def test_any_arguments_make_one_line_of_text(work, seed):
    chance, data = random.Random(seed), CallData(["x86_64", "i686", "aarch64"][seed])
    for number in [*range(-2, 460), 2**40] * 4:
        values = [chance.getrandbits(chance.choice([2, 5, 32, 64])) for _ in range(6)]
        for index, value in enumerate(values):
            head = chance.choice([b"", b"\1\0", b"\2\0", b"\x0a\0"])
            content = head + chance.randbytes(chance.choice([0, 3, 8, 40]))
            data.capture(5, index, value % 2 ** (32 if seed == 1 else 64), content, 1, seed == 1)
        data.enter(5, number, *values)
        data.leave(5, number, chance.choice([0, 3, -2, -512, -4000, 2**62]))
    text = shown(work, data)
    assert re.fullmatch(r"[ -~\n]*", text)
    assert len(calls(text)) == text.count("\n") >= 463 * 4


@pytest.mark.parametrize(
    "words, message",
    [
        (["-e", "opne", "true"], "no system call is named 'opne'"),
        (["-e", "", "true"], "no system call is named ''"),
        (["--duration", "soon", "true"], "soon"),
        (["--data=1M", "true"], "the most is 4096"),
        (["-i", "perf.data", "true"], "takes no command"),
        (["-i", "perf.data", "-o", "perf.data"], "choose another name"),
        (["-i", "other.data"], "has no system calls"),
        (["record", "--summary", "true"], "unknown flag --summary"),
        (["--force-btf", "true"], "--force-btf is not supported"),
    ],
)
def test_refusals(work, words, message):
    CallData().write(work / "perf.data")
    other = CallData()
    del other.events[:2]
    other.write(work / "other.data")
    assert message in work.perk_error("trace", *words)


def test_threads_and_cpus_in_headings(work):
    cpu = max(os.sched_getaffinity(0))
    work.need_perf_events()
    words = "-e", "getppid", need("taskset"), "-c", cpu, "sh", "-c", "echo $$"
    done = work.perk("trace", "--show-cpu", "--no-comm", "--print-sample", *words)
    pid = done.stdout.strip()
    assert re.search(rf"\d \[{cpu:03}\] \( *[\d.]+ ms\): {pid} getppid\(\)", done.stderr)
    assert re.search(
        rf"^ raw_syscalls:sys_exit +[\d.]+ sh {pid}/{pid} \[{cpu}\]$", done.stderr, re.M
    )


def test_page_faults_are_perfs(work, program):
    touch = work.build("touch_pages.c", "-O1")
    fault = re.compile(r"ms\): \w+/\d+ minfault \[(touch\S*)\] => //anon@0x\w+ (\S+)")
    ours = trace(work, "-F", "all", touch, 50)
    assert len(fault.findall(ours)) == 50 and not calls(ours)
    if "perf trace" in work.perf("trace", "-h", status=None).stderr:
        assert fault.findall(ours) == fault.findall(
            work.perf("trace", "-F", "all", touch, 50).stderr
        )
    assert "minfault" not in trace(work, "-F", "--", touch, 50)

    summed = trace(work, "-S", "-F", "min", "--syscalls", touch, 50)
    assert f", {summed.count('minfault [')} minfaults" in summed
    assert summary(summed)[0]["madvise"] == 1


def test_sched_adds_the_time_on_a_cpu(work, program):
    spin = "from time import *\nwhile process_time() < 0.1: pass\nsleep(0.3)\nprint(process_time())"
    done = work.perk("trace", "-s", "--sched", "-e", "write", sys.executable, "-c", spin)
    milliseconds = float(re.search(r", ([\d.]+) msec", done.stderr)[1])
    # On a busy machine, wakers that are not traced report a part of it.
    assert 500 * float(done.stdout) < milliseconds < 1000 * float(done.stdout) + 100


def test_switches_bound_the_list(work, program):
    on, off = "syscalls:sys_enter_fchmod", "syscalls:sys_enter_pipe2"
    flags = (
        "--switch-on",
        on,
        "--switch-off",
        off,
        "--expr",
        f"{on},{off},mkdirat,fchmod,pipe2,connect",
    )
    assert plain_lines(trace(work, *flags, program)) == [KNOWN_LINES[7]]
    assert f"{on}(" not in trace(work, *flags, program)
    assert f"{on}(" in trace(work, *flags, "--show-on-off-events", program)
    assert "add it with -e" in work.perk_error("trace", "--switch-on", on, program)


def test_filter_pids_and_max_summary(work, program):
    done = work.perk("trace", "record", "-o", "in", "sh", "-c", "cat /dev/null; echo $$")
    others = trace(work, "-i", "in", "--filter-pids", f"1,{done.stdout.strip()}")
    assert {call.comm for call in calls(others) if call.name == "openat"} == {"cat"}
    assert int(done.stdout) not in {call.tid for call in calls(others)}

    tables = "-i", "in", "-s", "--summary-mode", "total"
    longest = list(summary(trace(work, *tables))[0])[:3]
    assert list(summary(trace(work, *tables, "--max-summary", 3))[0]) == longest


def test_a_delay(work, program):
    assert "execve" in trace(work, "true") and not calls(trace(work, "-D", 60000, "true"))
    late = "while ! grep -q getppid out; do sh -c :; done 2>&-"
    trace(work, "-D", 50, "-e", "getppid", "-o", "out", "sh", "-c", late, timeout=60)


def test_shallow_stacks_and_the_kernels_frames(work, program):
    words = "-e", "getppid", "sh", "-c", ":"
    user = trace(work, "--call-graph", "dwarf", *words)
    depth = len(re.findall(r"^ {39}\S.*\)$", user, re.M))
    assert len(calls(trace(work, "--min-stack", depth, *words))) == 1
    assert not calls(trace(work, "--min-stack", depth + 1, *words))
    assert "[kernel" not in user and "[kernel" in trace(work, "--kernel-syscall-graph", *words)


@as_root
def test_a_recording_takes_the_flags_of_record(work):
    work.need_perf_events()
    flags = "-q", "-g", "-k", "mono", "--sample-cpu", "-e", "exit_group", "-o", "in"
    assert work.perk("trace", "record", *flags, "true").stderr == ""
    attrs = work.perf("evlist", "-v", "-i", "in").stdout
    assert "CALLCHAIN" in attrs and "clockid: 1" in attrs
    assert "exit_group(" in work.perk("trace", "-i", "in").stderr
