"""Reading a counter through libperk, beside the bare system call."""

from bench.workbench import BenchmarkError, Workbench


def counter_read(bench: Workbench) -> None:
    program = bench.perk.parent / "perk_counter_read"
    if not program.exists():
        raise BenchmarkError(f"{program} is missing; make bench builds it")

    bare, *ours = map(float, bench.run([program]).split())
    print(f"counter-read: read(2) takes {bare:.0f} ns")
    for call, nanoseconds in zip(("perk_counter_read", "perk_meter_read"), ours):
        print(f"  {call:24}{nanoseconds:7.0f} ns{nanoseconds / bare - 1:+8.1%}")


CASES = {"counter-read": counter_read}
