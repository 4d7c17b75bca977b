"""`-D` shows a trace's settings and packets as stock perf does."""

import random
import re

import pytest

from support import ptpackets as p
from support.ptbuild import RECORD_AUXTRACE_INFO, PtData

TRACE_LINE = re.compile(r"^(?:\.  [0-9a-f]{8}:|\. \.\.\. Intel|  [A-Z]).*", re.MULTILINE)
IP = 0xFFFF812345678ABC
EVERY_PACKET = [
    (p.PSB, "PSB"),
    (p.PAD, "PAD"),
    (p.tnt("TNNT"), "TNT TNNT (4)"),
    (p.long_tnt("NT" * 23 + "T"), f"TNT {'NT' * 23}T (47)"),
    (p.tip(IP, p.LOW_16), "TIP 0x8abc"),
    (p.tip(IP, p.LOW_32), "TIP 0x45678abc"),
    (p.pge(IP), "TIP.PGE 0x812345678abc"),
    (p.fup(IP, p.FULL), "FUP 0xffff812345678abc"),
    (p.pgd(), "TIP.PGD no ip"),
    (p.mode_exec(32, interrupts=True), "MODE.Exec IF:1 32"),
    (p.mode_tsx(aborted=True), "MODE.TSX TXAbort:1 InTX:0"),
    (p.tsc(0x123456789A), "TSC 0x123456789a"),
    (p.tma(0x1234, 0x101), "TMA CTC 0x1234 FC 0x101"),
    (p.mtc(0x7F), "MTC 0x7f"),
    (p.cyc(0x12345), "CYC 0x12345"),
    (p.cbr(30), "CBR 0x1e"),
    (p.pip(0x1000, guest=True), "PIP 0x80 (NR=1)"),
    (p.vmcs(0x5000), "VMCS 0x5"),
    (p.mnt(7), "MNT 0x7"),
    (p.ptw(9, size=8, has_ip=True), "PTWRITE 0x9 IP:1"),
    (p.exstop(), "EXSTOP IP:0"),
    (p.mwait(0x20, 1), "MWAIT 0x100000020 Hints 0x20 Extensions 0x1"),
    (p.pwre(2, 1, by_hardware=True), "PWRE 0x2180 HW:1 CState:2 Sub-CState:1"),
    (p.pwrx(1, 2, 4), "PWRX 0x412 Last CState:1 Deepest CState:2 Wake Reason 0x4"),
    (p.bbp(4, item_size=4), "BBP SZ 4-byte Type 0x4"),
    (p.bip(3, 0xABC, size=4), "BIP ID 0x03 Value 0xabc"),
    (p.bep(has_ip=True), "BEP IP:1"),
    (p.cfe(1, 14, has_ip=True), "CFE IP:1 Type 0x01 Vector 0xe"),
    (p.evd(2, 0x99), "EVD Type 0x02 Payload 0x99"),
    (p.OVF, "OVF"),
    (p.TRACESTOP, "TraceSTOP"),
    (p.BAD, "Bad packet!"),
    (p.PSBEND, "PSBEND"),
]


def dumps(work, data, command="script"):
    """perk's lines and perf's."""
    words = (command, "-D", "-i", data.write(work / "pt.data"))
    return [TRACE_LINE.findall(tool(*words).stdout) for tool in (work.perk, work.perf)]


@pytest.mark.parametrize("command", ("script", "report"))
def test_every_packet(work, command):
    data = PtData(filter="filter 0x1000/0x10@/bin/true")
    data.trace(b"".join(packet for packet, _ in EVERY_PACKET))
    ours, theirs = dumps(work, data, command)
    assert ours == theirs
    packets = [line[62:] for line in ours if line.startswith(".  ")]
    assert packets[: len(EVERY_PACKET)] == [text for _, text in EVERY_PACKET]


def test_random_bytes(work):
    generator = random.Random(1)
    likely = [0, 0x02, 0x99] * 40 + list(range(256))
    data = PtData()
    for _ in range(10):
        data.trace(bytes(generator.choices(likely, k=5000)))
    ours, theirs = dumps(work, data)
    assert len(ours) == len(theirs) > 10000
    for our_line, their_line in zip(ours, theirs):
        assert our_line == their_line


@pytest.mark.parametrize("count", (10, 15, 16, 18), ids="{} settings".format)
def test_settings_of_other_perf_versions(work, count):
    data = PtData()
    settings = (data.records[0][16:] + data.words(1))[: 8 * count]
    data.records[0] = data.encode(RECORD_AUXTRACE_INFO, data.words(1) + settings)
    data.trace(p.sync())
    ours, theirs = dumps(work, data)
    assert len(ours) > count and ours == theirs
