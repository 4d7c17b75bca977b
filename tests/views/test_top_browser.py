"""`perk top` in a terminal. The workloads make known numbers of page faults."""

import os
import subprocess

import pytest
from support.tmux import Terminal
from support.tools import PERK, need_library

FAULTS = ("-e", "page-faults:u", "-c", "1", "-n")


@pytest.fixture(scope="module")
def toucher(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("touch_pages.c", "-O0", "-g", "-fno-omit-frame-pointer")


@pytest.fixture
def terminal(work):
    need_library("ncursesw")
    with Terminal(work, columns=120) as made:
        yield made


def test_the_last_profile_stays_and_the_command_keeps_off_the_screen(terminal, toucher):
    script = f"echo noise; echo noise >&2; cat; {toucher} 777; exit 3"
    terminal.start(PERK, "top", *FAULTS, "-d", "1000", "sh", "-c", script)
    screen = terminal.wait_for("ended, .*lost 0/0", r"\btouch\b")
    assert "noise" not in screen
    terminal.press("q")
    assert terminal.wait_for_exit() == 3


def test_entries_come_and_go_and_can_be_frozen(work, terminal, toucher):
    program = work.build("attachable.c", "-O0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program, "0"], env={}, bufsize=0, **pipes) as target:

        def touch():
            target.stdin.write(b"m")
            target.stdout.readline()

        target.stdout.readline()
        terminal.start(PERK, "top", *FAULTS, "-d", "0.02", "-p", target.pid)
        terminal.wait_for("samples/s")
        terminal.wait_until(lambda: touch() or "touch" in terminal.screen(), "an entry")
        terminal.wait_for("samples/s", without="touch")

        terminal.press("z", "f")
        terminal.wait_for("frozen, only new")
        touch()
        touch()
        target.stdin.close()
        terminal.wait_for("ended", r" 100 .*touch")
        terminal.press("C-c")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("ending", ["q", "C-c"])
def test_pages_stay_open_while_processes_come_and_go(work, terminal, toucher, ending):
    script = f"echo $$ >pid; while :; do {toucher} 500; sleep 0.01; done"
    terminal.start(PERK, "top", *FAULTS, "-g", "-s", "+comm", "-d", "0.02", "sh", "-c", script)
    terminal.wait_for(r"\btouch\b")
    for key, sign in [("?", "freeze"), ("m", "Zoom into"), ("T", "all threads"), ("c", "aller")]:
        terminal.press(key)
        screens = {terminal.wait_for(sign) if key != "?" else terminal.screen()}
        terminal.wait_until(lambda: screens.add(terminal.screen()) or len(screens) > 3, "refreshes")
        terminal.press("Left")
    terminal.press(ending)
    assert terminal.wait_for_exit() == 0
    assert not os.path.exists(f"/proc/{(work / 'pid').read_text().strip()}")


def test_tui_needs_a_terminal(work):
    assert "terminal" in work.perk_error("top", "--tui", "true")
    assert "-E" in work.perk_error("top", "--tui", "-E", "3", "true")
    assert "--column-widths needs text" in work.perk_error("top", "--tui", "-w", "9", "true")
