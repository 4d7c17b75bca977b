"""A terminal shows progress however long one step takes, and is left clean."""

import os
import pty
import select
import subprocess
import time
import tty

import pytest
from support.perfdata import PerfData
from support.tools import PERK

ERASE = b"\r\033[K"


def read_until(screen, wanted):
    shown = b""
    while wanted not in shown:
        assert select.select([screen], [], [], 60)[0], shown
        shown += os.read(screen, 4096)
    return shown


@pytest.fixture
def terminal():
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


@pytest.mark.parametrize("command", ["report", "flamegraph"])
def test_progress_goes_on_while_the_work_is_stuck(work, terminal, command):
    screen, device = terminal
    data = PerfData()
    data.sample(data.add_event(), 7, 0x1000)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": device}

    with subprocess.Popen([PERK, command], cwd=work.folder, env=work.environment, **streams) as run:
        assert b"perk: reading" in read_until(screen, b" s)")
        run.communicate(data.pipe_bytes())
    assert run.returncode == 0
    os.write(device, b"$")
    assert b" s)" not in read_until(screen, b"$").rsplit(ERASE, 1)[1]


def test_a_pager_keeps_its_screen(work, terminal):
    screen, device = terminal
    data = PerfData()
    data.sample(data.add_event(), 7, 0x1000)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": device}

    tty.setcbreak(device)
    with subprocess.Popen([PERK, "script"], env=work.environment, **streams) as run:
        time.sleep(1.5)
        assert run.communicate(data.pipe_bytes())[0]
    os.write(device, b"$")
    assert read_until(screen, b"$") == b"$"


def test_flamegraph_says_that_it_is_recording(work, terminal):
    screen, device = terminal
    work.need_perf_events()
    work.perk("flamegraph", "true", stderr=device)
    assert b"recording true" in read_until(screen, b"wrote")
