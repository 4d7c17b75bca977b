"""The BPF programs for Python's frames, in older kernels and beside other programs."""

from pathlib import Path

import pytest
from pytest import approx

from support.guests import SYSROOT, find_library
from support.tools import need

PYTHON = SYSROOT / "usr/bin/python3.11"
RECORD = "perk record --call-graph auto"
WRITES = "/sys/kernel/tracing/events/syscalls/sys_enter_write/id"
FAMILY = """import _thread, posix
def spin(turns):
    for _ in range(turns): pass
def thread(): spin(300_000); done.release()
def child(): spin(300_000)
while not posix.access("perf.data", 0) or b"p.py: spin" not in open("perf.data", "rb").read():
    spin(300_000)
done = _thread.allocate_lock()
done.acquire(); _thread.start_new_thread(thread, ()); done.acquire()
posix.wait() if posix.fork() else child()
"""


def test_python_has_its_frames(guest):
    encodings = Path("/usr/lib/python3.11/encodings")
    files = {"python3": Path(need(PYTHON))}
    files |= {name: find_library(name) for name in ("libm.so.6", "libz.so.1", "libexpat.so.1")}
    files |= {f"encodings/{n}.py": encodings / f"{n}.py" for n in ("__init__", "aliases", "utf_8")}
    for name, path in files.items():
        guest.shell(f"mkdir -p encodings; cat >{name}; chmod +x {name}", input=path.read_bytes())
    guest.shell("cat >p.py", input=FAMILY.encode())
    python = "env LD_LIBRARY_PATH=. PYTHONPATH=. PYTHONHOME=. ./python3 -S -Xutf8 p.py"

    for command in f"sh -c '{python}; true'", f"-a {python}":
        notes = guest.shell(
            f"rm -f perf.data; ulimit -l unlimited; {RECORD} -F 100 {command}"
        ).stderr
        stacks = [sample.names for sample in guest.samples()]
        callers = {stack[1] for stack in stacks if stack[:1] == ("spin (p.py)",)}
        assert callers == {f"{name} (p.py)" for name in ("<module>", "thread", "child")}, notes


@pytest.mark.guests("amd64-*")
@pytest.mark.parametrize("flags", ["", "-a"])
def test_samples_inside_other_programs_are_kept(guest, flags):
    traced = f"{guest.build('bpf_tracer.c')} $(cat {WRITES}) {RECORD} -F 500 {flags}"
    guest.perk("list", "tracepoint")  # which mounts tracefs
    counts = []
    for more in "--no-runtimes", "":
        guest.shell(
            f"ulimit -l unlimited; {traced} {more} dd if=/dev/zero of=/dev/null bs=1 count=20000"
        )
        counts.append(sum(sample.comm == "dd" for sample in guest.samples()))
    assert counts[0] > 100
    assert counts[1] == approx(counts[0], rel=0.15)
