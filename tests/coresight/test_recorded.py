"""What perk records on a model of CoreSight, it also decodes."""

import struct
import subprocess

import pytest

from support import etmtrace as etm
from support.tools import BUILD, as_root, need, need_library

pytestmark = as_root  # the default sizes depend on privilege

HW_ID, TRACE, WAIT, SIGUSR2 = 21, 1000, 1001, 1002  # steps of simulated_record
UNMAPPED, TRACE_ID = 0x1230, 5


@pytest.mark.parametrize("flags", ("", "--per-thread", "-S"))
@pytest.mark.parametrize("model, is_framed", (("neoverse", True), ("neoverse-v2", False)))
def test_the_start_of_a_trace(work, model, is_framed, flags):
    need_library("OpenCSD")
    with subprocess.Popen([need("cat")], stdin=subprocess.PIPE, env={}) as target:
        trace = etm.Trace(None, target.pid, time=1000, in_vmid=True)
        trace.add_sync()
        trace.start(UNMAPPED)
        trace.add(b"\xf7")
        data = etm.framed({TRACE_ID: trace.packets}) if is_framed else bytes(trace.packets)
        steps = [(HW_ID, struct.pack("Q", 1 << 56 | TRACE_ID)), (TRACE, data)]
        steps += [(SIGUSR2, b""), (WAIT, b""), (WAIT, b"")] * (flags == "-S")
        feed = (struct.pack("IIQ", kind, 0, len(body)) + body for kind, body in steps)
        (work / "feed").write_bytes(b"".join(feed))
        words = ("feed", "-o", "perf.data", "--pid", target.pid, "-e", "cs_etm//u", *flags.split())
        env = {"MODEL": f"{model} 7.2", "SYSFS_PATH": work / "sys"}
        work.run(BUILD / "tests/simulated_record", *words, env=env)

    start, error = work.perk("script", "--itrace=be", "-F", "tid,addr,ip").stdout.splitlines()
    assert start.split() == [str(target.pid), "0", "=>", f"{UNMAPPED:x}"]
    assert f"tid {target.pid} ip {UNMAPPED:#x} code 5: Failed to get instruction" in error
