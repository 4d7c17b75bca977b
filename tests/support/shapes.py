"""Recordings that are large in one way: mappings, threads, CPUs or depth.

Each function returns a Shape. As a program, which the benchmark runs, this writes one:

    python3 -m support.shapes NAME SIZE PATH
"""

import random
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.perfdata import CONTEXT_USER, MISC_USER, Feature, PerfData, Record, Sample

PID = 1000
BASE = 1 << 32
FUNCTIONS = 2000
FUNCTION_SIZE = 16
SAMPLES_IN_A_ROUND = 1000


@dataclass
class Library:
    """Has the functions f0, f1 and so on."""

    path: Path
    first_offset: int

    @staticmethod
    def build(folder):
        path = folder / "functions.so"
        source = "".join(
            f".type f{i}, %function\nf{i}: .skip {FUNCTION_SIZE}\n.size f{i}, {FUNCTION_SIZE}\n"
            for i in range(FUNCTIONS)
        )
        words = ["gcc", "-shared", "-nostdlib", "-x", "assembler", "-", "-o", path]
        subprocess.run(words, input=source, text=True, check=True)
        symbols = subprocess.check_output(["nm", path], text=True).splitlines()
        return Library(path, next(int(s.split()[0], 16) for s in symbols if s.endswith(" f0")))


class Shape(PerfData):
    """`truth` lists each sample as (time, comm, tid, cpu, event, names), innermost name first."""

    def __init__(self, library, events=1, cpus=1):
        super().__init__()
        self.library = library
        self.truth = []
        self.features[Feature.NRCPUS] = self.pack("II", cpus, cpus)
        sample_type = Sample.BASIC | Sample.IDENTIFIER | Sample.CPU | Sample.CALLCHAIN
        for index in range(events):
            self.add_event(f"event{index}", sample_type, cpus=cpus)
        self.comm(PID, "main")
        self.map_library(BASE)

    def map_library(self, start, first_function=0):
        offset = self.library.first_offset + first_function * FUNCTION_SIZE
        self.mmap2(PID, start, FUNCTIONS * FUNCTION_SIZE, self.library.path, offset)

    def hit(self, functions, *, ip=None, comm="main", tid=PID, cpu=0, event=0, time=None):
        """Packs the sample itself, since PerfData.sample() takes ten times as long."""
        chain = [BASE + function * FUNCTION_SIZE + 4 for function in functions]
        chain[0] = ip or chain[0]
        id = self.events[event].id + cpu
        body = struct.pack("<QQiiQQQ", id, chain[0], PID, tid, self.advance(time), cpu, 1)
        self.record(
            Record.SAMPLE, body + self.words(len(chain) + 1, CONTEXT_USER, *chain), MISC_USER
        )
        self.truth.append((self.time, comm, tid, cpu, event, functions))
        if not time and len(self.truth) % SAMPLES_IN_A_ROUND == 0:
            self.finish_round()


def mappings(library, count):
    """Each is sampled as it appears, and each fourth replaces the start of an earlier one."""
    shape = Shape(library)
    for index in range(count):
        start = 2 * BASE + ((index // 2 if index % 4 == 3 else index) << 16)
        function = 1 + index % 100
        shape.map_library(start, function)
        shape.hit([function, 0], ip=start + 4)
    return shape


def threads(library, count):
    shape = Shape(library)
    tids = range(PID + 1, PID + 1 + count)
    for tid in tids:
        shape.fork(PID, PID, tid)
        shape.comm(PID, f"worker-{tid}", tid)
    for turn in range(5):
        for tid in tids:
            shape.hit([1 + (tid + turn) % 50, 0], comm=f"worker-{tid}", tid=tid)
    return shape


def cpus(library, count, rounds=4, run=40, depth=2):
    """Eight events. A round holds a run of samples for one CPU after another."""
    shape = Shape(library, events=8, cpus=count)
    for round in range(rounds):
        for cpu in range(count):
            for step in range(round * run, (round + 1) * run):
                time = 2 * 10**9 + step * count + cpu
                stack = [1 + (cpu + step) % 50] + [0] * (depth - 1)
                shape.hit(stack, cpu=cpu, event=step % 8, time=time)
        shape.finish_round()
    return shape


def depth(library, frames, samples=1000):
    """Half of the stacks recurse, and half go through that many distinct functions."""
    shape = Shape(library)
    choose = random.Random(1)
    for index in range(samples):
        trunk = [level % 3 if index % 2 else level for level in range(frames - 1)]
        shape.hit([FUNCTIONS - choose.randint(1, 20), *reversed(trunk)])
    return shape


SHAPES = {shape.__name__: shape for shape in (mappings, threads, cpus, depth)}

if __name__ == "__main__":
    name, size, path = sys.argv[1:]
    SHAPES[name](Library.build(Path(path).parent), int(size)).write(path)
