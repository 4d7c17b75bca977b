"""The flight recorder: how long rings are paused, and memory over many snapshots."""

import contextlib
import os
import re
import select
import signal
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator

from bench.workbench import BenchmarkError, Command, Workbench

RING_MEBIBYTES = 2
PAUSE_SNAPSHOTS = 9
RETRY_SECONDS = 0.3  # perk makes no file if there has been no sample
SPIN = "while :; do :; done"
FORK = "while :; do /bin/true; done"

# Takes a snapshot after some seconds, and returns the recorder's pid and what it printed.
Snapshot = Callable[[float], tuple[int, str]]


def recorders(bench: Workbench) -> dict[str, Command]:
    return {
        "perf": [bench.perf, "record", "--no-bpf-event", "-N", "-B"],
        "perk": [bench.perk, "record"],
    }


@contextlib.contextmanager
def flying(bench: Workbench, recorder: Command, script: str) -> Iterator[Snapshot]:
    flags = ["-e", "cpu-clock:u", "--overwrite", "--switch-output", "--switch-max-files", "2"]
    command = [*recorder, *flags, "-o", "flight.data", "sh", "-c", f"echo ready >&2; {script}"]

    with bench.start(command, subprocess.DEVNULL, subprocess.PIPE) as process:
        assert process.stderr
        stderr = process.stderr.fileno()

        def read_until(word: str, ask: Callable[[], None]) -> str:
            printed = ""
            ask()
            while word not in printed:
                if not select.select([stderr], [], [], RETRY_SECONDS)[0]:
                    ask()
                elif more := os.read(stderr, 4096):
                    printed += more.decode(errors="replace")
                else:
                    raise BenchmarkError(f"the recorder ended:\n{printed}")
            return printed

        def snapshot(delay: float) -> tuple[int, str]:
            time.sleep(delay)
            return process.pid, read_until("Dump ", lambda: process.send_signal(signal.SIGUSR2))

        try:
            read_until("ready", lambda: None)
            yield snapshot
        finally:
            process.terminate()
            process.communicate()


def pause(bench: Workbench) -> None:
    timer = bench.program("pause_timer.c", "-shared", "-fPIC")
    flags = ["-m", f"{RING_MEBIBYTES}M", "-F", "4000", "--call-graph", "dwarf", "--user-callchains"]

    print(f"flight-pause: longest pause of a full {RING_MEBIBYTES} MiB ring, in ms per MiB")
    for name, recorder in recorders(bench).items():
        with flying(bench, ["env", f"LD_PRELOAD={timer}", *recorder, *flags], SPIN) as snapshot:
            printed = [snapshot(0.3)[1] for _ in range(PAUSE_SNAPSHOTS)]
        pauses = [
            max(map(int, found)) / 1e6 / RING_MEBIBYTES
            for text in printed
            if (found := re.findall(r"paused (\d+)", text))
        ]
        if not pauses:
            raise BenchmarkError(f"{name} was not seen to pause a ring")
        print(f"  {name:8}median {statistics.median(pauses):8.4f}, worst {max(pauses):8.4f}")


def resident_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def memory(bench: Workbench) -> None:
    step = max(1, round(250 * bench.scale))
    sizes = []

    # The rings are small, so that they are full from the start.
    with flying(bench, [bench.perk, "record", "-m", "16K", "-F", "10000"], FORK) as snapshot:
        for _ in range(4):
            pids = [snapshot(0.02)[0] for _ in range(step)]
            sizes.append(resident_megabytes(pids[-1]))
    print(f"flight-memory: resident MB after each {step} snapshots of a workload that forks")
    print(f"  {'perk':8}" + "".join(f"{size:8.1f}" for size in sizes))


CASES = {"flight-pause": pause, "flight-memory": memory}
