"""BPF programs that were loaded before the recording began."""

import ctypes
import os
import platform
import re
import struct
from pathlib import Path

import pytest

SYS_BPF = {"x86_64": 321, "aarch64": 280}
PROG_LOAD, SOCKET_FILTER = 5, 1
RETURN_ZERO = bytes([0xB7] + [0] * 7 + [0x95] + [0] * 7)


@pytest.fixture
def listed():
    """Loads a program, attached to nothing, and yields its address and name from kallsyms."""
    if platform.machine() not in SYS_BPF or os.geteuid() != 0:
        pytest.skip("needs root on x86-64 or arm64")
    name = f"early_{os.getpid()}"
    code, terms = ctypes.create_string_buffer(RETURN_ZERO), ctypes.create_string_buffer(b"GPL")
    addresses = ctypes.addressof(code), ctypes.addressof(terms)
    attr = struct.pack("IIQQ24x16s", SOCKET_FILTER, 2, *addresses, name.encode())
    fd = ctypes.CDLL(None).syscall(SYS_BPF[platform.machine()], PROG_LOAD, attr, len(attr))
    if fd < 0:
        pytest.skip("cannot load a BPF program")
    with os.fdopen(fd):
        symbols = Path("/proc/kallsyms").read_text()
        found = re.search(rf"^(f\w+) t (bpf_prog_\w+_{name})\t", symbols, re.M)
        if not found:
            pytest.skip("the kernel does not list BPF programs")
        yield found.groups()


def test_an_earlier_program_is_listed(work, listed):
    work.need_perf_events()
    work.perk("record", "-e", "cpu-clock", "true")
    address, name = listed
    for tool in work.perf, work.perk:
        rows = tool("script", "--show-bpf-events").stdout
        assert re.search(
            rf"KSYMBOL addr {address} len [1-9]\d* type 1 flags 0x0 name {name}\n", rows
        )


def test_no_bpf_event_leaves_an_earlier_program_out(work, listed):
    """As in later perf; 6.1 lists it all the same."""
    work.need_perf_events()
    work.perk("record", "--no-bpf-event", "-e", "cpu-clock", "true")
    rows = work.perf("script", "--show-bpf-events").stdout
    assert listed[1] not in rows
