"""`inject --vm-time-correlation`, against the trace that the host's clock would have given."""

import pytest

from support import ptpackets as p
from support.ptbuild import TSC_TICKS_PER_CTC, Config, PtData

START = 10**12
OFFSETS = {0x1000: -(10**11), 0x2000: 5 * 10**12}
CODE = 0x401000


def recording(offsets, config=Config.TSC | Config.MTC):
    """The host and two guests take turns, with a PSB every 50 MTCs."""
    data = PtData(config)
    packets = b""
    for turn, vmcs in enumerate((0, 0x1000, 0x1000, 0, 0x2000, 0x1000, 0)):
        ctc = START // TSC_TICKS_PER_CTC + 50 * turn
        time = (ctc * TSC_TICKS_PER_CTC + 7 + offsets.get(vmcs, 0)) % 2**56
        status = p.tma(ctc % 2**16, 7) + p.pip(0x5000, bool(vmcs)) + p.vmcs(vmcs or 0x9000)
        packets += p.sync(CODE, time, status=status) + p.tip(CODE)
        packets += p.bbp(4) + p.bip(2, time + 1) + p.bep()
        packets += b"".join(p.mtc((ctc + tick) % 256) for tick in range(1, 50))
    data.trace(packets, time=START + 10**6)
    data.exit(100, 1)
    return data


@pytest.mark.parametrize("tool", ["perk", "perf"])
@pytest.mark.parametrize("given", ["", f"={2**64 - 10**11:#x}:1 {5 * 10**12}:2,3"])
def test_guests_get_the_hosts_time(work, tool, given):
    path = recording(OFFSETS).write(work / "pt.data")
    getattr(work, tool)("inject", "-i", path, "-f", f"--vm-time-correlation{given}")
    assert path.read_bytes() == recording({}).file_bytes()


@pytest.mark.parametrize("tool", ["perk", "perf"])
def test_a_dry_run_tells_the_offsets(work, tool):
    path = recording(OFFSETS).write(work / "pt.data")
    told = getattr(work, tool)("inject", "-i", path, "--vm-time-correlation=dry-run").stderr
    for vmcs, offset in OFFSETS.items():
        assert f"VMCS: {vmcs >> 12:#x}  TSC Offset {offset % 2**64:#x}" in told
    assert path.read_bytes() == recording(OFFSETS).file_bytes()


def test_refusals(work):
    inject = ("inject", "-i", recording(OFFSETS, Config.TSC).write(work / "pt.data"))
    assert "needs -f" in work.perk_error(*inject, "--vm-time-correlation")
    assert "no -o" in work.perk_error(*inject, "-f", "--vm-time-correlation", "-o", "out")
    assert "does not fit" in work.perk_error(*inject, "-f", "--vm-time-correlation=1:x")
    assert "mtc=1" in work.perk_error(*inject, "-f", "--vm-time-correlation")
