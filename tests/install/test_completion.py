"""Completion, by pressing Tab in bash and zsh on a terminal."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from support.installing import COMMANDS, flags_in_help
from support.tools import BUILD, ROOT, need

# Ctrl-T shows the line between markers, and clears it.
BASH_SETUP = rf"""
source '{ROOT}/completion/perk.bash'
show() {{ printf '<<%s>>\n' "$READLINE_LINE"; READLINE_LINE=; }}
bind -x '"\C-t": show'
PS1='ready> '
"""
ZSH_SETUP = r"""
fpath=(~/functions $fpath)
autoload compinit && compinit -u -D
show() { print -r "<<$BUFFER>>"; BUFFER=; }
zle -N show && bindkey '^T' show
PS1='ready> '
"""


def read_until(terminal, pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 120)[0], seen
        seen += os.read(terminal, 65536).decode(errors="replace")
    return match


@pytest.fixture(scope="module", params=["bash", "zsh"])
def press_tab(request, shared_work):
    """Types a line and a Tab into a shell, and returns what the line has become."""
    home = shared_work / request.param
    (home / "functions").mkdir(parents=True)
    shutil.copy(ROOT / "completion/perk.zsh", home / "functions/_perk")
    (home / ".bashrc").write_text(BASH_SETUP)
    (home / ".zshrc").write_text(ZSH_SETUP)
    (home / "my run.data").touch()
    (home / "functions/server-under-test").touch(0o755)
    path = f"{BUILD}:{home}/functions:{shared_work.environment['PATH']}"

    terminal, inner = pty.openpty()
    shell = subprocess.Popen(
        [need("setsid"), "--ctty", need(request.param), *(["-d"] * (request.param == "zsh"))],
        stdin=inner,
        stdout=inner,
        stderr=inner,
        cwd=home,
        env=shared_work.environment | {"HOME": str(home), "PATH": path, "TERM": "xterm"},
    )
    os.close(inner)
    read_until(terminal, "ready> ")

    def press(line):
        os.write(terminal, f"{line}\t\x14".encode())
        return read_until(terminal, r"<<(.*)>>")[1].rstrip()

    yield press
    shell.kill()
    shell.wait()
    os.close(terminal)


@pytest.mark.parametrize(
    "typed, added",
    [
        ("perk flameg", "raph"),
        ("perk help repo", "rt"),
        ("perk --no-pager reco", "rd"),
        ("perk record --strict-f", "req"),
        ("perk report --no-chi", "ldren"),
        ("perk report -g --std", "io"),
        ("perk flamegraph --title 'a b' --max-st", "ack"),
        ("perk report --sort comm,srcf", "ile"),
        ("perk report --sort=srcf", "ile"),
        ("perk report -nssrcf", "ile"),
        ("perk script -F +pid,-peri", "od"),
        ("perk record -e task-cl", "ock"),
        ("perk record --event=cycles:u,minor-f", "aults"),
        (r"perk record -e \{cycles,task-cl", "ock"),
        ("perk report -i my", r"\ run.data"),
        ("perk report --input=my", r"\ run.data"),
        ("perk record -F 99 server-und", "er-test"),
        ("perk record -g -- server-under-test my", r"\ run.data"),
        ("perk record server-under-test --strict-f", ""),
        ("perk record -F my", ""),
        ("perk unknown --in", ""),
    ],
)
def test_tab(press_tab, typed, added):
    assert press_tab(typed) == typed + added


def test_tracepoints(press_tab):
    if not os.access("/sys/kernel/tracing/events/sched/sched_switch/id", os.R_OK):
        pytest.skip("tracefs cannot be read")
    assert press_tab("perk record -e sched:sched_swit") == "perk record -e sched:sched_switch"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_offered(work, command):
    kind, *rows = work.perk("--complete", command, "-").stdout.splitlines()
    assert kind == "words"
    assert {row.split("\t")[0] for row in rows} == flags_in_help(work, command) | {"-h", "--help"}
