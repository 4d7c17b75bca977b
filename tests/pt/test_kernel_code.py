"""Traces of a kernel that changes its code, against the known flow and stock perf."""

import struct

import pytest

from support import ptpackets as p
from support.perfdata import MISC_KERNEL
from support.procfs import KERNEL, MODULE, PAGE, core_file
from support.ptbuild import Code, PtData, Switches, script
from support.tools import need_library

RECORD_KSYMBOL, RECORD_TEXT_POKE, OUT_OF_LINE = 17, 20, 2
NOP, JUMP = b"\x0f\x1f\x44\0\0", b"\xe9\2\0\0\0"
TOOLS = ("perk", "perf")


class Kernel:
    """Builds a folder as from `record --kcore`, and the branches that it must give."""

    def __init__(self, work):
        self.work, self.code = work, Code(work, base=KERNEL - PAGE)
        self.memory = {KERNEL: bytearray(self.code.path.read_bytes()[PAGE:][:PAGE])}
        self.data = PtData(switches=Switches.CPU_WIDE)
        name = "[kernel.kallsyms]_text"
        self.data.mmap(-1, KERNEL, PAGE, name, offset=KERNEL, misc=MISC_KERNEL)
        self.data.comm(100, "labels")
        for cpu in 0, 1:
            self.data.start_trace(cpu)

    def poke(self, time, address, old, new):
        body = struct.pack("QHH", address, len(old), len(new)) + old + new
        body += bytes(-len(body) % 8)
        self.data.side_band(RECORD_TEXT_POKE, body, 5, 5, time, MISC_KERNEL)

    def announce(self, time, address, name):
        body = struct.pack("QIHH24s", address, PAGE, OUT_OF_LINE, 0, name)
        self.data.side_band(RECORD_KSYMBOL, body, 5, 5, time, MISC_KERNEL)

    def interrupt(self, time, at):
        """As the kernel sends each CPU after a change. Returns the packets and the branches."""
        handler = self.code.handler
        return p.tsc(time) + p.fup(at) + p.tip(handler) + p.tip(at), [(at, handler), (handler, at)]

    def script(self, tool, *words, **options):
        folder = self.work / "folder/kcore_dir"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kcore").write_bytes(core_file({at: bytes(b) for at, b in self.memory.items()}))
        (folder / "modules").write_text("")
        symbols = f"{KERNEL:x} T _text\n{KERNEL:x} T _stext\n{KERNEL + 0x100:x} T _etext\n"
        (folder / "kallsyms").write_text(symbols)
        self.data.write(folder.parent / "data")
        return script(self.work, tool, folder.parent, *words, **options)

    def branches(self, tool, *words):
        """Those of CPU 0, then of CPU 1, without the start and the end of the trace."""
        rows = self.script(tool, "--itrace=be", "-F", "cpu,ip,addr", *words)
        assert not [row for row in rows if "error" in row]
        rows = sorted((row.split() for row in rows), key=lambda row: row[0])
        pairs = [(int(row[1], 16), int(row[3], 16)) for row in rows]
        return [pair for pair in pairs if all(pair)]

    def lap(self, is_on):
        code = self.code
        if is_on:
            return [(code.site, code.site_on), (code.site_on, code.site)]
        return [(code.site_off, code.site)]


@pytest.fixture
def kernel(work):
    need_library("zydis")
    return Kernel(work)


def flip_while_running(kernel, flips, laps):
    """Both CPUs run through the label, with PSBs out of step with the flips."""
    site, expected = kernel.code.site, []
    for flip in range(1, flips + 1):
        kernel.poke(10000 * flip, site, *((NOP, JUMP) if flip % 2 else (JUMP, NOP)))
    for cpu in 0, 1:
        trace = p.sync(time=1000 + cpu) + p.pge(site)
        for flip in range(flips + 1):
            packets, branches = kernel.interrupt(10000 * flip + 2000 + cpu, site)
            trace += packets + p.tip(site) * laps
            if flip % 3 == cpu:
                trace += p.sync(site, 10000 * flip + 3000 + cpu)
            trace += p.tip(site)
            expected += branches + kernel.lap(flip % 2) * (laps + 1)
        kernel.data.trace(trace + p.fup(site) + p.pgd(), queue=cpu)
    return expected


def test_a_jump_label_is_followed_in_time(kernel):
    expected = flip_while_running(kernel, 30, 100)
    assert kernel.branches("perf") == expected
    for jobs in 1, 2, 5:
        assert kernel.branches("perk", f"--jobs={jobs}") == expected


def test_instructions_are_shown_as_they_were(kernel):
    flip_while_running(kernel, 3, 2)
    perk, perf = (kernel.script(tool, "--itrace=i1i", "-F", "cpu,ip,insn") for tool in TOOLS)
    assert sorted(perk) == sorted(perf)
    at_site = [row.split("insn: ")[1] for row in perk if f"[000] {kernel.code.site:x}" in row]
    assert at_site == ([NOP.hex(" ")] * 3 + [JUMP.hex(" ")] * 3) * 2


def test_code_that_was_read_after_a_change_gets_its_old_bytes_back(kernel):
    expected = flip_while_running(kernel, 1, 2)
    at = kernel.code.site - KERNEL
    kernel.memory[KERNEL][at : at + len(JUMP)] = JUMP
    assert kernel.branches("perk") == expected


def test_a_change_is_seen_without_an_indirect_branch(kernel):
    code = kernel.code
    kernel.poke(5000, code.site, NOP, JUMP)
    trace = p.sync(time=1000) + p.pge(code.site) + p.tip(code.before_site) + p.tnt("T")
    trace += p.tsc(6000) + p.tnt("T") + p.tnt("TN") + p.tip(code.site)
    kernel.data.trace(trace + p.fup(code.site) + p.pgd())
    for tool in TOOLS:
        assert kernel.branches(tool)[-2:] == kernel.lap(True)


def test_code_out_of_line_is_named_and_decoded_while_it_exists(kernel):
    site, slot = kernel.code.site, MODULE + 0x1C
    first, second = NOP + b"\xff\xe0", b"\x90\xff\xe0"
    kernel.announce(2000, MODULE, b"kprobe_insn_page")
    kernel.poke(2001, slot, b"", first)
    kernel.poke(4000, slot, first, b"")
    kernel.poke(4001, slot, b"", second)
    trace, expected = p.sync(time=1000) + p.pge(site), []
    for time, jump in (3000, slot + 5), (5000, slot + 1):
        packets, branches = kernel.interrupt(time, site)
        trace += packets + p.tip(slot) + p.tip(site)
        expected += [*branches, (kernel.code.site_off, slot), (jump, site)]
    kernel.data.trace(trace + p.fup(site) + p.pgd())
    for tool in TOOLS:
        assert kernel.branches(tool) == expected
        assert f"{slot + 5:x} kprobe_insn_page" in kernel.script(tool, "--itrace=b", "-Fip,sym")

    kernel.poke(9000, slot, second, b"")
    kernel.data.trace(p.sync(time=10000) + p.pge(slot) + p.pgd())
    assert "Failed to get instruction" in kernel.script("perk", "--itrace=e")[-1]


def test_code_that_was_generated_before_the_recording_comes_from_kcore(kernel):
    site = kernel.code.site
    kernel.memory[MODULE] = b"\x90\xff\xe0".ljust(PAGE, b"\xcc")
    trace = p.sync(time=1000) + p.pge(site) + p.tip(MODULE) + p.tip(site)
    kernel.data.trace(trace + p.fup(site) + p.pgd())
    for tool in TOOLS:
        assert kernel.branches(tool) == [(kernel.code.site_off, MODULE), (MODULE + 1, site)]


def test_annotate_reads_the_saved_code(kernel):
    need_library("capstone")
    flip_while_running(kernel, 0, 5)
    kernel.script("perk")
    words = ("annotate", "-i", "folder", "--itrace=i1i", "--stdio", "_stext")
    assert "syscall" in kernel.work.perk(*words).stdout


def test_a_record_without_its_bytes_is_refused(kernel):
    kernel.data.side_band(RECORD_TEXT_POKE, struct.pack("QHH4x", KERNEL, 500, 500), 5, 5, 100)
    kernel.script("perk", status=None)
    assert "TEXT_POKE" in kernel.work.perk_error("script", "-i", "folder")


def test_returns_from_fred_events(kernel):
    """The flags are those of perf since it has known these instructions, which 6.1 does not."""
    code = kernel.code
    trace = p.sync(time=1000) + p.pge(code.erets) + p.tip(code.eretu) + p.tip(code.clac)
    kernel.data.trace(trace + p.tip(code.site) + p.fup(code.site) + p.pgd())
    assert kernel.script("perk", "--itrace=be", "-F", "flags,ip,addr")[1:-1] == [
        f"iret {code.erets:x} => {code.eretu:x}",
        f"iret {code.eretu:x} => {code.clac:x}",
        f"jmp {code.after_clac:x} => {code.site:x}",
    ]
