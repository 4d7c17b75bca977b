"""Recordings of hybrid CPUs, with the names, attrs and features that each recorder gives them."""

from dataclasses import dataclass

from support.perfdata import CONTEXT_USER, Feature, PerfData, Sample
from support.shapes import BASE, FUNCTION_SIZE, FUNCTIONS, PID

FIELDS = Sample.BASIC | Sample.IDENTIFIER | Sample.CPU | Sample.CALLCHAIN
INTEL = {"cpu_core": 4, "cpu_atom": 10}
# Functions from the outermost and the periods, for each kind of core in turn.
STACKS = [
    {(0, 1): [100, 200], (0, 2): [50]},
    {(0, 1): [30], (0, 3): [400, 200]},
    {(0, 2): [7]},
]


@dataclass
class Hybrid:
    """One event, on each of `pmus`. With `configs`, each has its PMU's own type."""

    name: str  # with {} for the PMU
    whole: str
    pmus: dict
    configs: tuple = ()
    features: tuple = (Feature.PMU_MAPPINGS,)
    generic: tuple = (0, 0)

    def add_event(self, data, kind, **options):
        pmu, number = list(self.pmus.items())[kind]
        type, config = self.generic[0], number << 32 | self.generic[1]
        if self.configs:
            type, config = number, self.configs[kind]
        return data.add_event(self.name.format(pmu), FIELDS, type, config, **options)

    def start(self):
        data = PerfData()
        count = data.pack("I", len(self.pmus))
        sections = {
            Feature.PMU_MAPPINGS: [
                data.pack("I", n) + data.string(p) for p, n in self.pmus.items()
            ],
            Feature.HYBRID_TOPOLOGY: [data.string(p) + data.string(0) for p in self.pmus],
        }
        data.features |= {each: count + b"".join(sections[each]) for each in self.features}
        return data

    def record(self, library, stacks=STACKS, **options):
        data = self.start()
        events = [self.add_event(data, kind, **options) for kind in range(len(self.pmus))]
        return fill(data, library, zip(events, stacks))


CYCLES = Hybrid("{}/cycles/P", "cycles:P", INTEL)


def fill(data, library, stacks_by_event):
    data.comm(PID, "app")
    data.mmap2(PID, BASE, FUNCTIONS * FUNCTION_SIZE, library.path, library.first_offset)
    for event, stacks in stacks_by_event:
        for functions, periods in stacks.items():
            chain = [BASE + FUNCTION_SIZE * function + 4 for function in reversed(functions)]
            for period in periods:
                data.sample(event, PID, chain[0], period=period, callchain=[CONTEXT_USER, *chain])
    return data
