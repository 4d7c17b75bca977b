"""Drives a program in a terminal, through a tmux server of its own.

    with Terminal(workspace) as terminal:
        terminal.start(PERK, "report")
        terminal.wait_for("Overhead")
        terminal.press("Down", "Enter", "q")
        assert terminal.wait_for_exit() == 0

Keys have tmux's names. Nothing waits for a fixed time: each wait is for a state of the screen.
"""

import re
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from support.tools import need

PATIENCE = 120  # seconds
REVERSE_VIDEO = re.compile(r"\x1b\[(\d+;)*7(;\d+)*m")
STYLE = re.compile(r"\x1b\[[\d;:]*m")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


class Terminal:
    def __init__(self, workspace, columns=100, lines=30):
        self.program = need("tmux")
        self.workspace = workspace
        self.size = columns, lines
        # A socket's path holds only about 100 bytes.
        self.socket_folder = tempfile.mkdtemp(prefix="perk-tmux-")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        panes = self.tmux("list-panes", "-a", "-F", "#{pane_pid}", status=None).split()
        self.tmux("kill-server", status=None)
        # A script that has not yet heard of the hangup may still write to the workspace.
        deadline = time.monotonic() + PATIENCE
        while any(map(is_running, panes)) and time.monotonic() < deadline:
            time.sleep(0.01)
        shutil.rmtree(self.socket_folder)

    def tmux(self, *words, **options):
        server = "-u", "-f", "/dev/null", "-S", f"{self.socket_folder}/socket"
        settings = {"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        return self.workspace.run(self.program, *server, *words, env=settings, **options).stdout

    def start(self, *words, env=None):
        """Runs a command. The screen stays when it ends."""
        settings = {"TERM": "screen-256color", "LC_ALL": "C.UTF-8"} | (env or {})
        command = shlex.join(["env", *(f"{k}={v}" for k, v in settings.items()), *map(str, words)])
        script = f"trap : INT; stty -g >.modes; {command}; echo $? >.ending; stty -g >.modes-after"
        script += "; mv .ending .status; exec cat"
        (self.workspace / ".status").unlink(missing_ok=True)
        (self.workspace / ".script").write_text(script)
        self.tmux("new-session", "-d", "-x", self.size[0], "-y", self.size[1], "exec sh .script")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def show(self, variable):
        """One of tmux's format variables, such as alternate_on or pane_title."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def screen(self, styles=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styles else []))

    def selected_line(self):
        """The first line below the title that has reverse video in it, or ""."""
        lines = self.screen(styles=True).split("\n")[1:]
        return STYLE.sub("", next((line for line in lines if REVERSE_VIDEO.search(line)), ""))

    def wait_until(self, condition, what="the condition"):
        """Returns the first true result of condition()."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"no sign of {what}:\n{self.screen()}"
            time.sleep(0.01)
        return result

    def wait_for(self, *patterns, without=None):
        """Returns the screen once it matches all the regular expressions, and not `without`."""

        def matching_screen():
            screen = self.screen()
            if without and re.search(without, screen, re.MULTILINE):
                return None
            return all(re.search(each, screen, re.MULTILINE) for each in patterns) and screen

        return self.wait_until(matching_screen, f"{patterns} without {without}")

    def wait_for_selection(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.selected_line()), f"{pattern} selected")

    def wait_for_exit(self):
        """Returns the status as a shell gives it, and asserts that the terminal is as before."""
        self.wait_until((self.workspace / ".status").exists, "the program's end")
        self.wait_until(
            lambda: (self.show("alternate_on"), self.show("cursor_flag")) == ("0", "1"),
            "the normal screen with its cursor",
        )
        modes = [(self.workspace / name).read_text() for name in (".modes", ".modes-after")]
        assert modes[0] == modes[1]
        assert "Sanitizer" not in self.screen(), self.screen()
        return int((self.workspace / ".status").read_text())
