"""Recording what already runs. Each job of the target makes a known number of page faults."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.processes import ready, running, tell
from support.tools import PERK, Workspace, as_root, need

PAGES = 50
FAULTS = ("-e", "page-faults:u", "-c", "1")


@pytest.fixture(scope="module")
def program(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("attachable.c", "-O0", "-g")


def do(process, jobs):
    """Returns the thread that did each job."""
    return [tell(process, job) or int(process.stdout.readline()) for job in jobs]


@contextmanager
def recording(work, *flags, perk=PERK, **options):
    """The command starts once the events count, and recording ends with its input."""
    words = (perk, "record", "-o", "perf.data", *FAULTS, *flags, "sh", "-c", "echo; exec cat")
    with running(work, *words, stderr=subprocess.PIPE, **options) as recorder:
        assert recorder.stdout.readline() == "\n", recorder.stderr.read()
        yield recorder
        recorder.notes = recorder.communicate(timeout=60)[1]
        assert recorder.returncode == 0, recorder.notes


def touches(work, pid, read=None, path="perf.data"):
    """How many faults each (name, thread) of the process had in touch()."""
    text = (read or work.perf)("script", "-i", path, "-F", "comm,pid,tid,ip,sym").stdout
    rows = re.findall(rf"^ *(\S+) +{pid}/(\d+) +\w+ touch$", text, re.MULTILINE)
    return dict(Counter((name, int(tid)) for name, tid in rows))


@pytest.mark.parametrize("flags", [[], ["--tail-synthesize"], ["-B"]])
def test_old_and_new_threads_have_names(work, program, flags):
    with ready(work, program, 2) as target:
        with recording(work, "-p", target.pid, *flags):
            tids = do(target, "moon")
    expected = {thread: PAGES for thread in zip(["attachable", "old", "old", "new"], tids)}
    assert touches(work, target.pid) == expected
    assert touches(work, target.pid, work.perk) == expected


@pytest.mark.parametrize("flag, names", [("-t", ["attachable"]), ("-ip", ["attachable", "old"])])
def test_threads_can_be_left_out(work, program, flag, names):
    with ready(work, program, 1) as target, recording(work, flag, target.pid):
        tids = do(target, "mon")
    assert touches(work, target.pid) == {thread: PAGES for thread in zip(names, tids)}


@as_root
@pytest.mark.parametrize("flag", ["-p", "-u"])
def test_as_an_unprivileged_user(program, flag):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid=2 or less")
    user = {"user": 1_000_000 + os.getpid()}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        work, perk = Workspace(Path(folder)), shutil.copy(PERK, folder)
        with ready(work, shutil.copy(program, folder), 1, **user) as target:
            with recording(
                work, flag, target.pid if flag == "-p" else user["user"], perk=perk, **user
            ):
                tids = do(target, "mo")
        os.chown(work / "perf.data", 0, 0)
        assert touches(work, target.pid) == {t: PAGES for t in zip(["attachable", "old"], tids)}
        refusal = work.run(perk, "record", "-o", "x", "-p", os.getpid(), status=1, **user).stderr
        assert f"may not measure process {os.getpid()}" in refusal


def test_threads_that_start_while_attaching_count_once(work, program):
    with ready(work, program, 0) as target:
        tell(target, "g")
        with recording(work, "-p", target.pid, "-m", "2M") as recorder:
            tids = do(target, "o" * 300)
    found = touches(work, target.pid)
    assert set(found.values()) == {PAGES}
    assert {tid for _, tid in found} == set(tids) or "kept starting" in recorder.notes


def test_a_process_whose_main_thread_has_exited(work, program):
    with ready(work, program, 1) as target:
        tell(target, "x")
        do(target, "m")
        with recording(work, "-p", target.pid):
            (tid,) = do(target, "o")
    assert touches(work, target.pid) == {("old", tid): PAGES}


def test_a_replaced_program_keeps_its_own_build_id(work, program):
    copy = shutil.copy(program, work / "copy")
    build_id = re.search(r"Build ID: (\w+)", work.run(need("readelf"), "-n", copy).stdout)[1]
    with ready(work, copy, 0) as target:
        os.replace(shutil.copy(need("true"), work / "other"), copy)
        with recording(work, "-p", target.pid):
            do(target, "m")
    assert re.search(f"<{build_id}>.*/copy", work.perf("script", "--show-mmap-events").stdout)


def test_thousands_of_threads_through_a_pipe(work, program):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4400 * os.cpu_count():
        pytest.skip("needs a higher 'ulimit -Hn'")
    with ready(work, program, 4300) as target, open(work / "stream", "w") as stream:
        words = ("record", "-q", "-o", "-", *FAULTS, "-p", target.pid, "sh", "-c", "echo; exec cat")
        with running(work, PERK, *words, stdout=stream, stderr=subprocess.PIPE) as recorder:
            assert recorder.stderr.readline() == "\n"
            tids = do(target, "ooo")
            recorder.communicate(timeout=60)
    for read in (work.perf, work.perk):
        assert touches(work, target.pid, read, "stream") == {("old", tid): PAGES for tid in tids}


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_ending_without_a_command(work, program, ending):
    with ready(work, program, 0) as target:
        with running(
            work, PERK, "record", "-o", "perf.data", *FAULTS, "-p", target.pid
        ) as recorder:
            while not (work / "perf.data").exists():
                assert recorder.poll() is None
                time.sleep(0.02)
            do(target, "m")
            recorder.send_signal(signal.SIGINT) if ending == "interrupt" else target.stdin.close()
            assert recorder.wait(60) == 0
    assert touches(work, target.pid) == {("attachable", target.pid): PAGES}


def test_a_delay_leaves_out_the_start_but_not_its_mappings(work, program):
    work.perk("record", *FAULTS, "-D", "600000", program, input="m")
    assert not work.perf("script", "-F", "ip").stdout
    with running(work, PERK, "record", "-o", "perf.data", *FAULTS, "-D", "50", program) as perk:
        perk.stdout.readline()
        while "touch" not in work.perk("script", status=None).stdout:
            (pid,) = do(perk, "m")
            time.sleep(0.2)
        perk.communicate(timeout=60)
    assert ("attachable", pid) in touches(work, pid)


def test_max_size_ends_the_command(work, program):
    done = work.perk("record", "--max-size", "20K", "-g", "sh", "-c", "while :; do :; done")
    assert "--max-size" in done.stderr
    assert (work / "perf.data").stat().st_size >= 20 << 10
    assert work.perf("script").stdout
