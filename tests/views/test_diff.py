"""`perk diff` on generated recordings: -c against stock perf, the rest against what was put in."""

import random
import re

import pytest

from support.lookup import functions
from support.perfdata import CONTEXT_USER, Feature, PerfData, Record, Sample
from support.tools import PERK, need

MS = 1_000_000
UNMAPPED = 0x7000_0000
FIELDS = Sample.BASIC | Sample.CPU | Sample.IDENTIFIER | Sample.CALLCHAIN
NAMES = [f"f{i * 7 % 16}" for i in range(16)]
OVER_LIMIT = 2
THROTTLE = 5
SAMPLE_TIME = 21


def build(work, name, names):
    """The path of a library with these functions, and their offsets."""
    bodies = (
        f'int g{i}(int x) __asm__("{n}");\nint g{i}(int x) {{ return x + {i}; }}\n'
        for i, n in enumerate(names)
    )
    (work / f"{name}.c").write_text("".join(bodies))
    path = work.build(work / f"{name}.c", "-O0", "-g", "-shared", "-fPIC", name=name)
    return path, functions(work, path)


def record(work, name, counts, period=MS, comm="app", event=("cpu-clock", 1, 0), spoil=None):
    """`counts` pairs each program with the numbers of samples in its functions."""
    data = PerfData()
    sampled = data.add_event(event[0], FIELDS, type=event[1], config=event[2])
    data.comm(100, comm)
    for index, ((path, offsets), samples) in enumerate(counts):
        data.mmap2(100, index << 20, 0x10000, path)
        for function, count in samples.items():
            for _ in range(count):
                data.sample(sampled, 100, (index << 20) + offsets[function], period=period)
    if spoil:
        spoil(data)
    return data.write(work / name)


def table(work, *words, **options):
    """By keys: the old amount, the new one, the change, the growth and the mark of noise."""
    lines = work.perk("diff", "-q", "-t", ",", *words, **options).stdout.splitlines()
    rows = [line.split(",") for line in lines]
    return {tuple(r[7:]): (int(r[0]), int(r[1]), int(r[2]), r[3], r[4]) for r in rows}


@pytest.fixture(scope="module")
def app(shared_work):
    return build(shared_work, "app", NAMES)


@pytest.fixture(scope="module")
def random_pair(shared_work, app):
    """Two events, two binaries with the same names, ties, and functions that one side lacks."""
    other = build(shared_work, "libother.so", NAMES[:4])

    def make(name, names, events):
        rng = random.Random(name)
        data = PerfData()
        for config, event in enumerate(events):
            data.add_event(event, FIELDS, config=config)
        data.features[7] = data.pack("II", 4, 4)
        for pid, comm in (100, "one"), (101, "a long name"):
            data.comm(pid, comm)
            data.mmap2(pid, 0, 0x10000, app[0])
            data.mmap2(pid, 0x10000, 0x10000, other[0])
        places = [app[1][n] for n in names] + [0x10000 + other[1][n] for n in NAMES[:4]]
        places += [UNMAPPED + rng.randrange(99) for _ in range(3)] + [0x10 + rng.randrange(9)]
        for _ in range(300):
            ip = rng.choice(places)
            fields = {"period": 1000, "cpu": rng.randrange(4), "callchain": [CONTEXT_USER, ip]}
            data.sample(rng.choice(data.events), rng.choice([100, 101]), ip, **fields)
        return data.write(shared_work / name)

    events = ["cpu-clock", "task-clock", "page-faults"]
    return make("old", NAMES[:13], events), make("new", NAMES[3:], events[:2])


@pytest.mark.parametrize("method", ["delta", "delta-abs", "ratio", "wdiff:2,3"])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-p -F",
        "-b -q",
        "-o 0",
        "-t , -p",
        "-s comm,dso",
        "-s symbol",
        "-s pid",
        "-d app",
        "-C one -s comm,dso,sym --percentage relative",
        "--cpu 1,2",
    ],
)
def test_methods_print_what_perf_prints(shared_work, random_pair, method, flags):
    words = ["diff", "-c", method, *flags.split(), *random_pair]
    expected = shared_work.perf(*words).stdout
    assert len(expected.splitlines()) > 3
    assert shared_work.perk(*words).stdout.splitlines() == expected.splitlines()


def test_a_slowdown_that_shares_hide_is_shown_in_milliseconds(work, app):
    record(work, "perf.data.old", [(app, {"f0": 880, "f1": 120})])
    record(work, "perf.data", [(app, {"f0": 2112, "f1": 125})])
    output = work.perk("diff").stdout
    rows = [line.split() for line in output.splitlines() if not line.startswith("#")]
    assert "# Change: +1237.00 ms (+123.7%)\n" in output
    assert [" ".join(row) for row in rows] == [
        "880.00 ms 2112.00 ms +1232.00 ms +140.0% 88.00% 94.41% app [.] f0",
        "120.00 ms 125.00 ms +5.00 ms +4.2% ~ 12.00% 5.59% app [.] f1",
    ]
    assert work.perk("diff", "perf.data").stdout == output
    piped = work.perk("diff", "-q", "perf.data.old", "-", stdin=(work / "perf.data").open())
    assert [line.split() for line in piped.stdout.splitlines()] == rows


def test_the_rate_of_sampling_does_not_matter(work, app):
    record(work, "old", [(app, {"f0": 100, "f1": 50})], period=10 * MS)
    record(work, "new", [(app, {"f0": 1000, "f2": 400})])
    assert table(work, "old", "new") == {
        ("app", "[.] f0"): (1000 * MS, 1000 * MS, 0, "+0.0%", "~"),
        ("app", "[.] f1"): (500 * MS, 0, -500 * MS, "gone", ""),
        ("app", "[.] f2"): (0, 400 * MS, 400 * MS, "new", ""),
    }


def test_functions_are_paired_across_builds(work):
    programs = [
        build(work, "server-v1", ["parse.isra.0", "parse.cold", "init", "emit.llvm.123"]),
        build(work, "libz.so.1.2.11", ["init", "deflate"]),
        build(work, "renamed", ["parse.constprop.3", "init", "emit.llvm.987"]),
        build(work, "libz.so.1.3", ["init", "deflate"]),
    ]
    olds = {"parse.isra.0": 5, "parse.cold": 1, "init": 2, "emit.llvm.123": 3}
    news = {"parse.constprop.3": 7, "init": 8, "emit.llvm.987": 9}
    record(work, "old", [(programs[0], olds), (programs[1], {"init": 4})], 1, "server-v1")
    record(work, "new", [(programs[2], news), (programs[3], {"init": 10})], 1, "renamed")

    def amounts(*flags):
        return {keys: row[:2] for keys, row in table(work, "old", "new", *flags).items()}

    assert amounts() == {
        ("renamed", "[.] parse"): (6, 7),
        ("renamed", "[.] init"): (2, 8),
        ("renamed", "[.] emit"): (3, 9),
        ("libz.so.1.3", "[.] init"): (4, 10),
    }
    assert amounts("-s", "comm,dso") == {
        ("renamed", "renamed"): (11, 24),
        ("renamed", "libz.so.1.3"): (4, 10),
    }
    assert amounts("-s", "symbol")[("[.] init",)] == (6, 18)
    assert work.perk("diff", "old", "new", "-s", "+comm").stdout.count("server-v1 is now") == 2
    ratios = work.perk("diff", "old", "new", "-c", "ratio").stdout
    assert re.search(r" 4\.0+ +renamed +\[\.\] init", ratios) and "server-v1 is now" in ratios


@pytest.mark.parametrize(
    "old, new, flags, status",
    [
        (4000, 4800, "--fail-over 10", OVER_LIMIT),
        (4000, 4800, "--fail-over 10% -c ratio", OVER_LIMIT),
        (4000, 4800, "--fail-over 25", 0),
        (4000, 4800, "", 0),
        (4800, 4000, "--fail-over 0", 0),
        (20, 30, "--fail-over 10", 0),
        (100, 240, "--fail-over 20", OVER_LIMIT),
        (100, 240, "--fail-over 20 -s dso", 0),
        (100, 240, "--fail-over 150", 0),
        (100, 240, "--fail-over 20 -S f0", OVER_LIMIT),
    ],
)
def test_only_growth_past_the_limit_and_the_noise_fails(work, app, old, new, flags, status):
    record(work, "old", [(app, {"f0": old, "f1": 1000 if old == 100 else 0})])
    record(work, "new", [(app, {"f0": new, "f1": 1000 if old == 100 else 0})])
    done = work.perk("diff", "old", "new", *flags.split(), status=status)
    assert "f0" in done.stdout or "-s" in flags.lower()
    assert ("over the limit" in done.stderr) == (status == OVER_LIMIT or old == 20)
    assert ("within sampling noise" in done.stderr) == (old == 20)


@pytest.mark.parametrize(
    "old, new, status",
    [
        ({"f0": 50, "f1": 860}, {"f0": 120, "f1": 860}, OVER_LIMIT),
        ({"f0": 200, "f1": 2000}, {"f0": 380, "f1": 2000}, 0),  # as between two runs
        ({"f0": 1, "f1": 2000}, {"f0": 30, "f1": 2000}, 0),  # too little to matter
        ({"f0": 500, "f1": 500}, {"f2": 500, "f1": 500}, 0),  # renamed
        ({"f0": 700, "f1": 300}, {"f1": 700}, 0),  # inlined, to good effect
    ],
)
def test_which_entries_fail(work, app, old, new, status):
    record(work, "old", [(app, old)])
    record(work, "new", [(app, new)])
    note = work.perk("diff", "old", "new", "--fail-over", 20, status=status).stderr
    assert ("in app [.] f0 changed by +70.00 ms (+140.0%)" in note) == bool(status)


def side_band(kind, *words):
    return lambda data: data.side_band(kind, data.words(*words), 100, 100, None)


def attr_flag(bit):
    def spoil(data):
        attr = bytearray(data.events[0].attr)
        attr[40 + bit // 8] |= 1 << bit % 8
        data.events[0].attr = bytes(attr)

    return spoil


def second_event(data):
    data.sample(data.add_event("page-faults", FIELDS, config=2), 100, UNMAPPED)


FAULTS = {
    "lost 500 samples": side_band(Record.LOST, 1, 500),
    "lost 300 samples": side_band(Record.LOST_SAMPLES, 300),
    "throttled": side_band(THROTTLE, 0, 1, 1),
    "--overwrite": attr_flag(27),
    "covers the kernel": attr_flag(5),
    "has 'page-faults'": second_event,
}


@pytest.mark.parametrize("reason", FAULTS)
@pytest.mark.parametrize("files", [("whole", "partial"), ("partial", "whole")])
def test_a_gate_that_cannot_tell_does_not_pass(work, app, reason, files):
    record(work, "whole", [(app, {"f0": 1000})])
    record(work, "partial", [(app, {"f0": 1000})], spoil=FAULTS[reason])
    done = work.perk("diff", "-q", *files, "--fail-over", 10, status=1)
    assert "cannot tell" in done.stderr and reason in done.stderr and "f0" in done.stdout
    work.perk("diff", *files)


@pytest.mark.parametrize(
    "old, new, status",
    [
        ((4000, 0), (4000, 30), 0),
        ((4000, 0), (4390, 30), 1),  # within 10% only for what it lost
        ((4000, 0), (5000, 3000), OVER_LIMIT),
        ((4000, 1000), (5000, 0), 1),
        ((6, 0), (13, 0), 1),
    ],
)
def test_a_gate_answers_where_the_losses_cannot_matter(work, app, old, new, status):
    for name, (kept, lost) in ("old", old), ("new", new):
        record(work, name, [(app, {"f0": kept})], spoil=side_band(Record.LOST, 1, lost))
    work.perk("diff", "old", "new", "--fail-over", 10, status=status)


def test_a_gate_on_a_function_that_is_gone_does_not_pass(work, app):
    record(work, "old", [(app, {"f0": 500})])
    record(work, "new", [(app, {"f1": 5000})])
    done = work.perk("diff", "old", "new", "--fail-over", 10, "-S", "f0", status=1)
    assert "new has no sample that matches" in done.stderr


def test_a_stream_without_its_end_does_not_pass(work, app):
    def save_as_streams(data):
        data.features[Feature.VERSION] = data.string("perk 1")
        (work / "killed").write_bytes(data.pipe_bytes())
        data.record(Record.FEATURE, data.words(SAMPLE_TIME, 10**9, data.time))
        (work / "ended").write_bytes(data.pipe_bytes())

    record(work, "old", [(app, {"f0": 500})], spoil=save_as_streams)
    work.perk("diff", "old", "ended", "--fail-over", 10)
    assert "never finished" in work.perk_error("diff", "old", "killed", "--fail-over", 10)


def test_draws_from_one_profile_do_not_fail(work, app):
    rng = random.Random(1)
    for name in range(12):
        counts = {f: sum(rng.random() < 0.02 for _ in range(1000)) for f in NAMES}
        record(work, str(name), [(app, counts)])
    rows = [r for i in range(11) for r in table(work, i, i + 1, "--fail-over", 0).values()]
    assert sum(row[4] == "~" for row in rows) >= 0.98 * len(rows) > 100


def test_events_are_paired_by_what_they_count(work, app):
    counts = [(app, {"f0": 3})]
    record(work, "clock", counts)
    record(work, "tuned", counts, event=("cpu-clock/freq=99/", 1, 0))
    record(work, "faults", counts, event=("page-faults", 1, 2))
    assert table(work, "clock", "tuned")["app", "[.] f0"][:2] == (3 * MS, 3 * MS)
    assert " ms" not in work.perk("diff", "faults", "faults").stdout
    for flags in [], ["-c", "delta"], ["--fail-over", "5"]:
        message = work.perk("diff", "clock", "faults", *flags, status=1).stderr
        assert re.search("no event in common.*'cpu-clock'.*'page-faults'", message)


def test_each_recording_has_its_own_times(work, app):
    record(work, "data", [(app, {"f0": 10})], period=1)
    times = "1.0,1.0000055:1.0,1.0000095"  # samples are at 3, 4, 5... microseconds
    assert table(work, "data", "data", "--time", times)["app", "[.] f0"][:2] == (3, 7)


def test_a_plugin_filters_both_recordings(work, app):
    (work / "odd.c").write_text(
        "int filter_event(void *data, const void *sample, void *context)\n"
        "{ static int count; return count++ % 2; }\n"
    )
    work.run(need("gcc"), "-shared", "-fPIC", "odd.c", "-o", "odd.so")
    record(work, "old", [(app, {"f0": 10})], period=1)
    record(work, "new", [(app, {"f0": 30})], period=1)
    assert table(work, "old", "new", "--dlfilter", "./odd.so")["app", "[.] f0"][:2] == (5, 15)


@pytest.mark.parametrize("flags", [[], ["-c", "delta"]])
def test_names_stay_text(work, app, flags):
    record(work, "a\x1b[2J", [(app, {"f0": 1})], comm=b"\x1b[2J\n\xff,", event=("e\n\x1b", 1, 0))
    output = work.perk("diff", "a\x1b[2J", "a\x1b[2J", "-s", "comm", *flags).stdout
    assert r"\x1b[2J\x0a\xff," in output and re.fullmatch(r"[ -~\n]+", output)


def test_errors_are_not_taken_for_a_verdict(work, app):
    whole = record(work, "data", [(app, {"f0": 500})]).read_bytes()
    record(work, "empty", [])
    (work / "cut").write_bytes(whole[: len(whole) // 2])
    for words, message in [
        ("", "perf.data.old"),
        ("data missing", "cannot read missing"),
        ("data empty", "empty has no samples"),
        ("data cut", "cut"),
        ("data data data", "two recordings"),
        ("data data -S nothing", "matches the selection"),
        ("data data -s period", "'period'"),
        ("data data -c cycles", "'cycles'"),
        ("data data --stream", "--stream"),
        ("data data --fail-over x", "'x'"),
    ]:
        done = work.run(PERK, "diff", "--fail-over", 5, *words.split(), status=None)
        assert done.returncode in (1, 129) and message in done.stderr, words
