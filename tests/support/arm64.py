"""An arm64 program samples itself under an emulator."""

import struct

from support.perfdata import PerfData, Sample
from support.tools import TESTS, need

JIT_CODE = 0x10000000  # where programs/without_rules.c puts its own
# Linux's id for the clock of ITIMER_PROF. It counts the ticks that hit the process, which on a busy
# machine can be far fewer than its CPU time implies.
PROFILING_CLOCK = -8


def record_on_arm64(work, source, flags):
    program = work.build(
        source,
        TESTS / "programs" / "arm64_sampler.c",
        "-static",
        f"-DSAMPLER_CLOCK={PROFILING_CLOCK}",
        *flags.split(),
        compiler="aarch64-linux-gnu-gcc",
    )
    # With one instruction to a block, a tick can fall anywhere.
    emulator = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1"}
    with open(work / "snapshots", "wb") as output:
        cpu = "max,pauth-impdef=on,sve=off"
        work.run(need("qemu-aarch64"), "-cpu", cpu, program, "80", env=emulator, stdout=output)
    snapshots = list(struct.iter_unpack("<35Q16384s", (work / "snapshots").read_bytes()))

    data = PerfData(arch="aarch64")
    event = data.add_event(sample_type=Sample.DWARF, user_regs=2**33 - 1)
    data.comm(7, program.name)
    data.mmap2(7, 0x400000, program.stat().st_size, program)
    data.mmap2(7, snapshots[0][0] - 0x800, 0x1000, "[vdso]")
    data.mmap2(7, JIT_CODE, 0x1000, "//anon")
    for _, size, *registers, stack in snapshots:
        data.sample(event, 7, registers[32], registers=registers, stack=stack[:size])
    return data.write(work / "arm64.data")
