"""One event on several kinds of core is one event in every view, and can be split again."""

import gzip
import json
import os
import re
from collections import Counter

import pytest

from support.exports import FORMATS, READERS, export, message, packed
from support.flames import read_picture
from support.hybrid import CYCLES, FIELDS, INTEL, STACKS, Hybrid, fill
from support.perfdata import EXCLUDE_KERNEL, FREQUENCY, Feature, PerfData
from support.shapes import Library
from support.sysfs import add_pmu, make_sysfs
from support.tmux import Terminal
from support.tools import PERK, need_library

ARM = {"armv8_cortex_a53": 8, "armv8_cortex_a72": 9}
APPLE = {"apple_icestorm_pmu": 8, "apple_firestorm_pmu": 9}
TOPOLOGY = (Feature.PMU_MAPPINGS, Feature.HYBRID_TOPOLOGY)
RECORDINGS = {
    "perf 7.2": CYCLES,
    "perf 6.1": Hybrid("{}/cycles:u/", "cycles:u", INTEL, features=TOPOLOGY),
    "perf 6.1, fallen back": Hybrid("{}/cycles:P/u", "cycles:Pu", INTEL),
    "names as typed": Hybrid("cycles", "cycles", INTEL),
    "three kinds": Hybrid("{}/cycles/", "cycles", INTEL | {"cpu_lowpower": 11}, features=()),
    "cache": Hybrid("{}/LLC-loads/", "LLC-loads", INTEL, generic=(3, 2)),
    "alias": Hybrid("{}/instructions/u", "instructions:u", INTEL, (0xC0, 0xC0)),
    "terms": Hybrid("{}/mem-loads,ldlat=30/P", "mem-loads/ldlat=30/P", INTEL, (0x1CD, 0x5D0)),
    "codes": Hybrid("{}/event=0x3c,inv/u", "cpu/event=0x3c,inv/u", INTEL, (0x80003C, 0x80003C)),
    "name term": Hybrid("mine", "mine", INTEL, (0x1CD, 0x5D0)),
    "big.LITTLE": Hybrid("{}/cycles/", "cycles", ARM),
    "big.LITTLE, perf 6.1": Hybrid("cpu_cycles", "cpu_cycles", ARM, (0x11, 0x11)),
    "ACPI": Hybrid("{}/r11/", "r11", {"armv8_pmuv3_0": 8, "armv8_pmuv3_1": 9}, (0x11, 0x11)),
    "Apple": Hybrid("{}/cycles/", "cycles", APPLE, (2, 2), features=()),
    "unheard of": Hybrid("{}/ticks/", "ticks", {"fast": 8, "slow": 9}, (1, 2), TOPOLOGY),
}
each_recording = pytest.mark.parametrize("hybrid", RECORDINGS.values(), ids=RECORDINGS)


@pytest.fixture(scope="module")
def library(shared_work):
    return Library.build(shared_work.folder)


@pytest.fixture
def cycles(work, library):
    CYCLES.record(library).write(work / "perf.data")


def named(*kinds, root=("app",)):
    periods = Counter()
    for stacks in kinds:
        for functions, samples in stacks.items():
            periods[*root, *(f"f{function}" for function in functions)] += sum(samples)
    return periods


def exported(work, format, *words, **options):
    return READERS[format](export(work, format, *words, **options))


def sections(work, *words):
    """The heading's events and the lines' words, for each section of a report."""
    text = work.perk("report", "--stdio", "--no-children", "-g", "none", *words).stdout
    return [
        (re.search("'(.*)'", part)[1], [line.split() for line in re.findall("^ .*", part, re.M)])
        for part in text.split("# Samples")[1:]
    ]


def drawn(work, *words, **options):
    """The heading, and each frame's share of 1000."""
    done = work.perk("flamegraph", "-o", "out.svg", *words, **options)
    assert "drawing only" not in done.stderr
    frames = read_picture(work / "out.svg")
    whole = sum(width for path, (width, _) in frames.items() if len(path) == 1)
    shares = {path: 1000 * width / whole for path, (width, _) in frames.items()}
    return (work / "out.svg").read_text(), shares


def assert_shares(shares, periods):
    expected = {path: 1000 * period / sum(periods.values()) for path, period in periods.items()}
    assert {path: shares[path] for path in expected} == pytest.approx(expected, abs=0.5)


@each_recording
def test_kinds_are_one_event_in_files_and_streams(work, library, hybrid):
    data = hybrid.record(library)
    data.write(work / "perf.data")
    expected = {hybrid.whole: named(*STACKS[: len(hybrid.pmus)])}
    assert exported(work, "jsonl") == expected
    assert exported(work, "jsonl", "-i", "-", input=data.pipe_bytes()) == expected
    assert exported(work, "jsonl", "--event", hybrid.whole) == expected
    assert sections(work, "-F", "period,cputype") == [
        (hybrid.whole, [[str(period), pmu] for period, pmu in by_period(hybrid)])
    ]


def by_period(hybrid):
    periods = (sum(named(stacks).values()) for stacks in STACKS)
    return sorted(zip(periods, hybrid.pmus), reverse=True)


@each_recording
def test_report_and_script_are_those_of_perf(work, library, hybrid):
    hybrid.record(library).write(work / "perf.data")
    for words in (
        ("report", "--stdio", "-q"),
        ("report", "--stdio", "-q", "--group"),
        ("script", "-G"),
    ):
        assert work.perk(*words).stdout.split() == work.perf(*words).stdout.split()
    assert [name for name, _ in sections(work)] == [hybrid.name.format(p) for p in hybrid.pmus]


@pytest.mark.parametrize("format", FORMATS)
def test_exports(work, cycles, format):
    def stacks(*words):
        return list(exported(work, format, *words).values())

    assert stacks() == stacks("--event", "cycles") == [named(*STACKS[:2])]
    assert stacks("--event", "cpu_atom/cycles/") == [named(STACKS[1])]
    assert stacks("--event", "cpu_core/cycles/P", "--no-hybrid-merge") == [named(STACKS[0])]
    assert stacks("-i", "perf.data", "--no-hybrid-merge") == (
        [
            named(STACKS[0], root=("app", "[cpu_core]"))
            + named(STACKS[1], root=("app", "[cpu_atom]"))
        ]
        if format == "folded"
        else [named(STACKS[0]), named(STACKS[1])]
    )


def test_exports_tell_the_kind_of_each_sample(work, cycles):
    expected = {pmu: period for period, pmu in by_period(CYCLES)}
    in_jsonl, in_pprof = Counter(), Counter()
    for row in map(json.loads, export(work, "jsonl").splitlines()):
        in_jsonl[row["cputype"]] += row["period"]
    profile = message(gzip.decompress(export(work, "pprof")))
    for sample in map(message, profile[2]):
        labels = {profile[6][label[1][0]]: label[2] for label in map(message, sample[3])}
        in_pprof[profile[6][labels[b"cputype"][0]].decode()] += list(packed(sample[2][0]))[1]
    assert in_jsonl == in_pprof == expected


@pytest.mark.parametrize("name", ["perf 7.2", "perf 6.1", "names as typed"])
def test_flame_graph(work, library, name):
    RECORDINGS[name].record(library).write(work / "perf.data")
    for words in (), ("--event", "cycles"):
        picture, shares = drawn(work, *words)
        assert "cpu_" not in picture
        assert_shares(shares, named(*STACKS[:2]))
    assert_shares(drawn(work, "--event", "cpu_atom/cycles/")[1], named(STACKS[1]))
    assert_shares(
        drawn(work, "--no-hybrid-merge")[1],
        named(STACKS[0], root=("app", "[cpu_core]")) + named(STACKS[1], root=("app", "[cpu_atom]")),
    )
    page = work.perk("flamegraph", "-o", "-").stdout
    assert re.findall(r'{"event":"(.*?)"', page) == [RECORDINGS[name].whole]


@pytest.mark.parametrize("configs", [(), (0x3C, 0x3C)])
def test_blocked_time_is_added_to_all_kinds(work, library, configs):
    hybrid = Hybrid("{}/cycles/", "cycles", INTEL, configs)
    data = hybrid.start()
    events = [hybrid.add_event(data, kind, period=1000, flags=FREQUENCY) for kind in range(2)]
    events.append(data.add_event("offcpu-time", FIELDS, config=10))
    fill(data, library, zip(events, STACKS[:2] + [{(0, 4): [4 * 10**6]}])).write(
        work / "perf.data"
    )
    milliseconds = {("app", "f0", "f1"): 3, ("app", "f0", "f2"): 1, ("app", "f0", "f3"): 2}
    assert_shares(drawn(work)[1], milliseconds | {("app", "[blocked]"): 4})


def test_what_is_not_one_event_stays_apart(work, library):
    hybrid = Hybrid("", "", INTEL | {"uncore_imc_0": 20, "uncore_imc_1": 21})
    data = hybrid.start()
    described = [
        ("uncore_imc_0/cas/", 20, 4, 0),
        ("uncore_imc_1/cas/", 21, 4, 0),
        ("reads", 20, 5, 0),
        ("reads", 21, 5, 0),
        ("cpu_core/cycles/u", 0, 4 << 32, EXCLUDE_KERNEL),
        ("cpu_atom/cycles/", 0, 10 << 32, 0),
        ("big", 0, 4 << 32 | 1, 0),
        ("little", 0, 10 << 32 | 1, 0),
        ("cpu_core/slots/", 4, 0x400, 0),
        ("cpu_core/slots/", 4, 0x400, 0),
    ]
    events = [data.add_event(n, FIELDS, type, c, flags=flags) for n, type, c, flags in described]
    fill(data, library, ((event, STACKS[2]) for event in events)).write(work / "perf.data")
    assert [name for name, _ in sections(work, "--hybrid-merge")] == [d[0] for d in described]
    assert [name for name, _ in sections(work, "--event", "slots")] == ["cpu_core/slots/"] * 2


def test_an_event_that_was_asked_for_twice(work, library):
    data = CYCLES.start()
    plain = Hybrid("{}/cycles/", "cycles", INTEL)
    events = [each.add_event(data, kind) for each in (CYCLES, plain) for kind in range(2)]
    fill(data, library, zip(events, STACKS + [STACKS[0]])).write(work / "perf.data")
    second = {"cycles": named(STACKS[2], STACKS[0])}
    assert exported(work, "jsonl") == {"cycles:P": named(*STACKS[:2])} | second
    assert exported(work, "jsonl", "--event", "cycles") == second


def record_groups(work, library, names, groups):
    data = CYCLES.start()
    events = [data.add_event(name, FIELDS, INTEL[name.split("/")[0]], 1) for name in names]
    data.features[Feature.GROUP_DESC] = data.pack("I", len(groups)) + b"".join(
        data.string("{anon_group}") + data.pack("II", *group) for group in groups
    )
    stacks = ({(0,): [2**index]} for index in range(len(names)))
    fill(data, library, zip(events, stacks)).write(work / "perf.data")
    words = "report", "--stdio", "-q"
    assert work.perk(*words).stdout.split() == work.perf(*words).stdout.split()


def test_groups(work, library):
    names = [f"{pmu}/{event}/" for pmu in INTEL for event in ("cycles", "instructions")]
    record_groups(work, library, names + ["cpu_atom/own/"], [(0, 2), (2, 3)])
    ((heading, lines),) = sections(work, "--hybrid-merge", "-F", "period,comm")
    assert "cycles, instructions, cpu_atom/own/" in heading
    assert lines == [["5", "10", "16", "app"]]


def test_loads_as_perf_mem_records_them(work, library):
    names = ["cpu_core/mem-loads-aux/", "cpu_core/mem-loads,ldlat=30/"]
    record_groups(work, library, names + ["cpu_atom/mem-loads,ldlat=30/P"], [(0, 2)])
    assert sections(work, "--hybrid-merge", "-F", "period,comm") == [
        ("cpu_core/mem-loads-aux/", [["1", "app"]]),
        ("mem-loads/ldlat=30/", [["6", "app"]]),
    ]


def test_report_flags(work, cycles):
    def share(period):
        return f"{100 * period / 980:.2f}%"

    assert sections(work, "--sort", "cputype,sym", "-S", "f1,f2") == [
        (
            "cycles:P",
            [[share(300), "cpu_core", "[.]", "f1"], [share(50), "cpu_core", "[.]", "f2"]]
            + [[share(30), "cpu_atom", "[.]", "f1"]],
        )
    ]
    assert [name for name, _ in sections(work, "--event", "cycles")] == [
        f"{pmu}/cycles/P" for pmu in INTEL
    ]
    assert sections(work, "--event", "cpu_atom/cycles/", "-F", "period,cputype") == [
        ("cpu_atom/cycles/P", [["630", "cpu_atom"]])
    ]
    assert "did you mean 'cycles:P'" in work.perk_error("report", "--event", "cyclse:P")


def test_annotate(work, cycles):
    need_library("capstone")
    for words, periods in ((), ["330"]), (("--no-hybrid-merge",), ["300", "30"]):
        text = work.perk("annotate", "--stdio", "--show-total-period", *words, "f1").stdout
        assert re.findall(r"^ +([1-9]\d*) +:", text, re.M) == periods


def test_notes_count_all_kinds(work, library):
    unnamed = {(0, 5000): [1] * 10}
    CYCLES.record(library, [{(0, 1): [1] * 90}, unnamed]).write(work / "perf.data")
    assert "10% of the samples have no name" in work.perk("flamegraph").stderr


def test_browser(work, cycles):
    need_library("ncursesw")
    with Terminal(work) as terminal:
        terminal.start(PERK, "report", "--no-children")
        assert "cpu_" not in terminal.wait_for("cycles:P", r"33\.67% .* f1")


@pytest.mark.parametrize("name", ["cycles", "cycles:P", "cpu/cycles/P"])
@pytest.mark.parametrize("configs", [(), (0x3C, 0x3C)])
def test_diff_against_a_plain_machine(work, library, name, configs):
    plain = PerfData()
    event = plain.add_event(name, FIELDS, type=0)
    fill(plain, library, [(event, {(0, 1): [10] * 600})]).write(work / "plain.data")
    hybrid = Hybrid("{}/cycles/P", "cycles:P", INTEL, configs)
    for on_atom, status in (300, 0), (900, 2):
        stacks = [{(0, 1): [10] * count} for count in (300, on_atom)]
        hybrid.record(library, stacks).write(work / "new.data")
        for words in (), ("--event", "cycles"):
            done = work.perk(
                "diff", "plain.data", "new.data", "--fail-over=5", *words, status=status
            )
            assert re.search(f"New: .* in {300 + on_atom} samples", done.stdout)
    assert "in 1200 samples" in work.perk("diff", "new.data", "plain.data").stdout
    picture, _ = drawn(work, "--diff", "plain.data", "-i", "new.data")
    assert re.search(r"\+6,?000|\+6(\.0+)? ?[kK]", picture)


def test_diff_of_two_hybrid_recordings(work, library):
    RECORDINGS["big.LITTLE"].record(library).write(work / "arm.data")
    CYCLES.record(library).write(work / "old.data")
    CYCLES.record(library, STACKS[1:]).write(work / "new.data")

    def totals(*words):
        text = work.perk("diff", *words).stdout
        return re.findall(r"Event '(.*)'\n#\n# Old: +(\d+) .*\n# New: +(\d+) ", text)

    atom = ("cpu_atom/cycles/P", "630", "7")
    assert totals("old.data", "new.data") == [("cycles:P", "980", "637")]
    assert totals("arm.data", "new.data") == [("cycles", "980", "637")]
    assert totals("old.data", "new.data", "--event", "cpu_atom/cycles/") == [atom]
    assert totals("old.data", "new.data", "--no-hybrid-merge") == [
        ("cpu_core/cycles/P", "350", "630"),
        atom,
    ]


@pytest.fixture
def clocks(work):
    """Two kinds of core whose PMUs are the kernel's software one, and a command to run on both."""
    work.need_perf_events()
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs the CPUs 0 and 1")
    env = make_sysfs(work / "sys")
    for cpu, pmu in enumerate(INTEL):
        add_pmu(work / "sys", pmu, 1, {"event": "config:0-7"}, {"ticks": "event=0"}, cpus=cpu)
    loop = "sh -c 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done'"
    return env, ("sh", "-c", f"taskset -c 0 {loop}; taskset -c 1 {loop}")


def test_flame_graph_of_a_command(work, clocks):
    env, command = clocks
    words = "--event", "ticks", "--no-hybrid-merge", "--", *command
    _, shares = drawn(work, *words, env=env)
    assert {f"[{pmu}]" for pmu in INTEL} <= {path[-1] for path in shares}


def test_top(work, clocks):
    env, command = clocks
    words = "top", "--stdio", "-e", "ticks", "-d", "60", "--sort", "cputype", "--", *command
    text = work.perk(*words, env=env).stdout
    assert re.search(r"Hz ticks\]", text) and "# " not in text
    shares = dict(map(reversed, re.findall(r"([\d.]+)% +(cpu_\w+)", text)))
    assert set(shares) == set(INTEL)
    assert sum(map(float, shares.values())) == pytest.approx(100, abs=0.1)
