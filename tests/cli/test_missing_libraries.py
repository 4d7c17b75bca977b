"""What perk says without a library that it loads on demand, or was built without."""

import pytest

from support.lookup import build_id, functions
from support.perfdata import PerfData
from support.tmux import Terminal
from support.tools import PERK, need

BASE = 0x7F0000000000
LOADED = "libcapstone.so.4 libcapstone.so.5 libncursesw.so.6 libpfm.so.4 libdebuginfod.so.1"


@pytest.fixture(scope="module")
def work(shared_work):
    """Two programs with a sample each, where the loader finds empty files for the libraries."""
    work = shared_work
    (work / "main.c").write_text("int main(void) { return STATUS; }")
    data = PerfData()
    event = data.add_event()
    for pid in 1, 2:
        program = work / f"program{pid}"
        work.run(need("gcc"), f"-DSTATUS={pid}", "-Wl,--build-id", "main.c", "-o", program)
        data.comm(pid, program.name)
        own_id = bytes.fromhex(build_id(work, program))
        data.mmap2(pid, BASE, 1 << 32, str(program), build_id=own_id)
        data.sample(event, pid, BASE + functions(work, program)["main"])
    data.write(work / "perf.data")

    (work / "empty").mkdir()
    for name in LOADED.split():
        (work / "empty" / name).touch()
    work.environment["LD_LIBRARY_PATH"] = str(work / "empty")
    return work


def test_annotate_names_capstone(work):
    assert "Capstone" in work.perk_error("annotate", "--stdio", "main")


def test_vendor_events_name_libpfm4(work):
    assert "libpfm4" in work.perk_error("list", "vendor")
    assert "libpfm4" in work.perk_error("stat", "-e", "mem_load_retired.l1_miss", "true")
    assert "task-clock" in work.perk("list").stdout


def test_unasked_servers_are_mentioned_once(work):
    done = work.perk("script", "-Fip,sym,srcline", env={"DEBUGINFOD_URLS": work.folder.as_uri()})
    assert (done.stdout.count(" main"), done.stderr.count("libdebuginfod")) == (2, 1)
    assert "libdebuginfod" not in work.perk("script", "-Fip,sym,srcline").stderr


@pytest.mark.parametrize("flag, status, text", [("--tui", 1, "ncursesw"), ("-q", 0, "program2")])
def test_a_terminal_gets_text_or_the_reason(work, flag, status, text):
    with Terminal(work) as terminal:
        terminal.start(PERK, "report", flag, env={"PAGER": "cat"})
        assert terminal.wait_for_exit() == status
        terminal.wait_for(text)
