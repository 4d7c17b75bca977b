"""The Python module of this build, and recordings to give it."""

import collections
import importlib
import re
import sys

import pytest

from support.comparable import comparable_recording
from support.perfdata import PerfData
from support.tools import BUILD, SANITIZERS

PACKAGES = BUILD / "python"


def need_module():
    if SANITIZERS:
        pytest.skip("sanitizers cannot be loaded into Python")
    if not (PACKAGES / "perk/_perk.abi3.so").exists():
        pytest.skip("the Python module is not built; it needs python3-dev")
    sys.path.insert(0, str(PACKAGES))
    return importlib.import_module("perk")


def record_stacks(work, name="perf.data"):
    """Each call runs a copy in another folder, at other addresses."""
    (work / f"{name}.d").mkdir()
    flags = ("-O0", "-fno-omit-frame-pointer")
    program = work.build("flame_stacks.c", *flags, name=f"{name}.d/subject")
    return comparable_recording(work, "-e", "cpu-clock:u", "-F", "2000", "-g", program, name=name)


def reported(run, *words):
    """The samples and the period of each symbol, by stock perf's report or by perk's."""
    flags = "report --stdio -q --no-children -g none -F sample,period,sym".split()
    sums = collections.defaultdict(lambda: [0, 0])
    for samples, period, name in re.findall(
        r"(\d+) +(\d+) +\[.\] (\S+)", run(*flags, *words).stdout
    ):
        both = sums["" if re.match("0x|0{8}", name) else name]
        both[:] = both[0] + int(samples), both[1] + int(period)
    assert sums
    return dict(sums)


def write_long(path, rounds):
    """Has 1,000 samples in each round."""
    data = PerfData()
    event = data.add_event()
    for _ in range(1000):
        data.sample(event, 7, 0x1000, time=10**9)
    data.finish_round()
    data.records = [b"".join(data.records) * rounds]
    return data.write(path)
