"""Where a recording goes, and what is left of it after an accident. Stock perf reads it too."""

import os
import re
import resource
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from support.lookup import build_id
from support.tools import PERK, need

FAULTS = ("-e", "page-faults:u", "-c", "1")
FIELDS = ("-G", "-F", "comm,tid,event,ip,sym")
EVENT_TYPE, BUILD_ID, FEATURE = 65, 67, 80
PERF_TESTS = Path("/usr/lib/perf-core/tests/shell")


@pytest.fixture
def program(work):
    work.need_perf_events()
    return work.build("touch_pages.c")


def samples_by_both(work, name):
    """The lines of a recording's samples, on which perk and perf must agree, and perk's notes."""
    done = work.perk("script", "-i", name, *FIELDS)
    theirs = work.perf("script", "-i", name, *FIELDS).stdout
    # perf cannot name every PLT stub, and 6.1 counts the head of the PLT as part of _init.
    in_plt = re.compile(r"\S*@plt|(?<= )(\.plt|_init)\b")
    assert in_plt.sub("", done.stdout).split() == in_plt.sub("", theirs).split()
    return done.stdout.splitlines(), done.stderr


def record_stream(work, *words):
    done = work.perk("record", *words, stdout=subprocess.PIPE, text=False)
    (work / "stream").write_bytes(done.stdout)
    return done.stderr.decode()


@pytest.mark.parametrize("flags", ["", "-z", "-z9 --call-graph dwarf,1024"])
@pytest.mark.parametrize("as_stream", [False, True])
def test_forms(work, program, flags, as_stream):
    words = (*FAULTS, *flags.split(), "-m", "8M", program, "2000")
    notes = record_stream(work, "-o", "-" if as_stream else "file", *words)
    lines, complaints = samples_by_both(work, "stream" if as_stream else "file")
    assert f"wrote {len(lines)} samples" in notes and len(lines) >= 2000 and not complaints


def test_a_piped_stdout_gets_the_stream_and_the_command_gets_stderr(work, program):
    notes = record_stream(work, *FAULTS, "echo", "hello")
    assert "standard output is a pipe" in notes and "hello\n" in notes
    assert samples_by_both(work, "stream")[0] and not (work / "perf.data").exists()


def test_tracepoints_in_a_stream(work, program):
    event = "syscalls:sys_enter_exit_group"
    if work.perf("stat", "-e", event, "true", status=None).returncode:
        pytest.skip("tracepoints are not available")
    record_stream(work, "-e", event, "true")
    work.perk("inject", "-i", "stream", "-o", "file")
    work.perk("inject", "-z", "-i", "file", "-o", "packed")
    stream = work.perk("inject", "-i", "packed", text=False).stdout
    assert b"error_code: 0x00000000" in work.perf("script", "-i-", input=stream, text=False).stdout
    assert "error_code: 0x00000000" in work.perf("script", "-i", "file").stdout


@pytest.mark.parametrize("size", [60_000, 200 << 10])
def test_a_long_command_line_in_a_stream(work, program, size):
    words = [f"{i:04}".ljust(1000, "x") for i in range(size // 1028)]
    notes = record_stream(work, *FAULTS, "true", *words)
    assert ("perf skips it" in notes) == (size > 0xFFFF)
    assert samples_by_both(work, "stream")[0]
    work.perk("inject", "-i", "stream", "-o", "file")
    assert " ".join(words) in work.perf("report", "--header-only", "-i", "file").stdout


def test_thousands_of_threads_in_a_stream(work, program):
    record_stream(work, *FAULTS, "-m", "8M", work.build("many_threads.c"), "4300")
    assert len({line.split()[1] for line in samples_by_both(work, "stream")[0]}) == 4301


def test_a_terminal_is_refused(work, program):
    ends = os.openpty()
    message = work.perk_error("record", "-o", "-", "true", stdout=ends[1])
    for end in ends:
        os.close(end)
    assert "a terminal cannot hold a recording" in message


def start(work, *words):
    options = {"cwd": work.folder, "env": work.environment, "stdout": subprocess.PIPE}
    return subprocess.Popen([PERK, "record", "-q", *FAULTS, *words], **options)


def test_a_reader_that_leaves_ends_the_command(work, program):
    with start(work, "sh", "-c", f"while :; do {program} 100; done") as recorder:
        recorder.stdout.read(50_000)
        recorder.stdout.close()
        assert recorder.wait(60) == 128 + signal.SIGPIPE


def assert_interrupted_with_names(work):
    lines, notes = samples_by_both(work, "perf.data")
    assert any("touch_pages" in line for line in lines)
    # A busy machine can lose samples, which is a note of its own.
    [note] = [line for line in notes.splitlines() if "were lost" not in line]
    assert "never finished" in note
    assert "never finished" in work.perk_error("script", "--strict")
    return lines


@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_after_kill(work, program, flags):
    wait = f'until {PERK} script -q | grep -q touch_pages; do sleep 0.1; done; kill -9 "$PPID"'
    words = ("-e", "page-faults/name=mine/", "-c", "1", *flags, "sh", "-c")
    work.perk("record", *words, f"{program} 100; {wait}", status=-signal.SIGKILL)
    assert "mine:" in assert_interrupted_with_names(work)[0]
    work.perk("inject", "-i", "perf.data", "-o", "repaired")
    for name in "perf.data", "repaired":
        listed = work.perf("buildid-list", "-i", name).stdout
        assert f"{build_id(work, program)} {program}\n" in listed


@pytest.mark.parametrize("writer", ["record", "inject", "inject -b"])
def test_records_have_the_sizes_that_newer_perfs_demand(work, writer):
    work.need_perf_events()
    command = ("-e", "cpu-clock:u", work.build("one_hot_function.c"))
    if writer == "record":
        words = ("record", "-o", "-", *command)
    else:
        words = (*writer.split(), "-i", work.perf_record(*command), "-o", "-")
    with open(work / "stream", "wb") as output:
        work.perk(*words, stdout=output)

    stream, offset, kinds = (work / "stream").read_bytes(), 16, set()
    while offset < len(stream):
        kind, _, size = struct.unpack_from("IHH", stream, offset)
        assert size > 16 if kind == FEATURE else size % 8 == 0
        assert kind != EVENT_TYPE or size >= 80
        kinds.add(kind)
        offset += size
    assert BUILD_ID in kinds
    assert " hot\n" in work.perf("script", "-i", "stream", "-Fip,sym").stdout
    assert "# hostname" in work.perf("report", "-i", "stream", "--header-only").stdout


def test_after_the_limit_on_file_size(work, program):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    words = (*FAULTS, "-m", "16", "sh", "-c", f"while :; do {program} 300; done")
    assert "File too large" in work.perk_error("record", *words, preexec_fn=limit)
    assert_interrupted_with_names(work)
    assert "# cmdline : " in work.perf("report", "--header-only").stdout


def test_after_a_full_disk(work, program):
    unshare = (need("unshare"), "--mount", "sh", "-c")
    mount = "mkdir -p small && mount -t tmpfs -o size=512k none small"
    if work.run(*unshare, mount, status=None).returncode:
        pytest.skip("cannot mount a small file system")
    loop = f"sh -c 'while :; do {program} 300; done'"
    record = f"{PERK} record {' '.join(FAULTS)} -m 16 -o small/perf.data {loop}"
    done = work.run(*unshare, f"{mount} && ! {record} && cp small/perf.data .")
    assert "No space left on device" in done.stderr
    assert_interrupted_with_names(work)


@pytest.mark.parametrize("name", ["pipe_test.sh", "record+zstd_comp_decomp.sh"])
def test_perfs_own_tests(work, program, name):
    if not (PERF_TESTS / name).exists():
        pytest.skip("perf's shell tests are not installed")
    (work / "perf").symlink_to(PERK)
    work.run("sh", PERF_TESTS / name, env={"PATH": f"{work.folder}:{work.environment['PATH']}"})
