"""The ways to look at a recording itself, held against stock perf."""

import random
import re

import pytest

from support.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, PerfData, Sample

# An ordinary user gets no samples of the kernel, where ls spends its time.
IN_USER_SPACE = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"
RICH = (
    *("-e", "{cpu-clock,task-clock}:S", "-c", "200000", "-k", "monotonic", "--sample-cpu"),
    *("-d", "-W", "--code-page-size", "--switch-events", "-g"),
    *("--", "sh", "-c", "ls / | wc; ls -lR /usr/include/linux >/dev/null; " + IN_USER_SPACE),
)
PERF_ONLY = re.compile(r"# Tip|# To display|#$|: unhandled!|# missing features")
CONTEXT_USER_DEFERRED = 2**64 - 640
CALLCHAIN_DEFERRED = 22


def lines(done):
    kept = (line for line in done.stdout.splitlines() if not PERF_ONLY.match(line))
    return [" ".join(line.replace(": unhandled!", "").split()) for line in kept if line.strip()]


@pytest.fixture(scope="module")
def recorded(shared_work):
    shared_work.perf_record(*RICH)
    return shared_work


@pytest.mark.parametrize(
    "words",
    [
        "report --header-only",
        "script --header-only -I",
        "report --stats",
        "report --tasks",
        "evlist",
        "evlist -v",
        "evlist -F",
        "evlist -g",
        "evlist --trace-fields",
        "buildid-list",
        "buildid-list -H",
        "script -F comm,tid,cpu,time --show-task-events --show-mmap-events --show-switch-events",
    ],
)
def test_output_is_perfs(recorded, words):
    expected = lines(recorded.perf(*words.split()))
    assert expected
    # perf 6.1 lists siblings by tid modulo 256.
    order = sorted if "--tasks" in words else list
    assert order(lines(recorded.perk(*words.split()))) == order(expected)


def test_dump_has_perfs_lines(recorded):
    dumps = [lines(run("report", "-D")) for run in (recorded.perf, recorded.perk)]
    expected, actual = (sorted(dump[: dump.index("Aggregated stats:")]) for dump in dumps)
    assert any("sample_read" in line for line in expected)
    assert actual == expected


def test_mappings_are_perfs(work):
    work.perf_record("-e", "cpu-clock", "-d", "ls")
    expected = lines(work.perf("report", "--mmaps"))
    assert any("libc" in line for line in expected)
    assert lines(work.perk("report", "--mmaps")) == expected


def test_build_ids_of_perks_own_recording(work):
    work.need_perf_events()
    program = work.build("touch_pages.c", "-Wl,--build-id=0x" + "ab" * 20)
    work.perk("record", "-o", "perf.data", "-e", "page-faults:u", "-c", "1", program, status=None)
    assert f"{'ab' * 20} {program}" in work.perk("buildid-list").stdout


def test_build_ids_of_a_program_and_the_kernel(work):
    program = work.build("touch_pages.c", "-Wl,--build-id=0x0123456789abcdef")
    assert work.perk("buildid-list", "-i", program).stdout == "0123456789abcdef\n"
    assert lines(work.perk("buildid-list", "-k")) == lines(work.perf("buildid-list", "-k"))


@pytest.mark.parametrize("byte_order", ["little", "big"])
def test_a_pipe_shows_the_header_of_a_file(work, byte_order):
    data = PerfData(byte_order=byte_order, attr_size=144)
    data.sample(data.add_event("ticks", period=7), 1, 0x1000)
    data.features |= {3: data.string("far\x1baway"), 33: data.pack("II", 62, 5), 99: bytes(8)}
    data.write(work / "perf.data")
    (work / "pipe.data").write_bytes(data.pipe_bytes())

    runs = [work.perk("script", "--header", "-i", name) for name in ("perf.data", "pipe.data")]
    of_file, of_pipe = (lines(run)[6:] for run in runs)
    assert of_file == of_pipe
    assert {"# hostname : far\\x1baway", "# e_machine : 62", "# e_flags : 5"} <= set(of_file)
    assert "size = 144, { sample_period, sample_freq } = 7," in runs[0].stdout
    assert all(run.stderr.count("such as 99") == 1 for run in runs)


def test_a_feature_with_a_false_count_is_named(work):
    data = PerfData()
    data.add_event()
    data.features[11] = data.pack("I", 2**32 - 1) + data.string("perf")
    data.write(work / "perf.data")
    assert "# CMDLINE is damaged\n" in work.perk("report", "--header-only").stdout


def test_deferred_user_frames_join_their_samples(work):
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN)
    event.attr = event.attr[:44] + b"\xc0" + event.attr[45:]  # defer_callchain and defer_output
    for tid, cookie in (1, 7), (2, 8), (1, 7), (3, 9):
        chain = CONTEXT_KERNEL, 0xF00, CONTEXT_USER_DEFERRED, cookie
        data.sample(event, tid, 0xF00, callchain=chain, misc=MISC_KERNEL)
    data.sample(event, 4, 0x400, callchain=(CONTEXT_USER, 0x400))
    data.side_band(CALLCHAIN_DEFERRED, data.words(7, 2, 0x100, 0x110), 1, 1, None)
    data.side_band(CALLCHAIN_DEFERRED, data.words(99, 1, 0x200), 2, 2, None)
    data.write(work / "perf.data")

    stacks = work.perk("script", "-F", "tid,ip").stdout.strip().split("\n\n")
    assert sorted(" ".join(stack.split()) for stack in stacks) == [
        "1 f00 100 110",
        "1 f00 100 110",
        "2 f00",
        "3 f00",
        "4 400",
    ]
    assert "PERF_RECORD_CALLCHAIN_DEFERRED: 0x7\n" in work.perk("script", "-D").stdout


@pytest.mark.parametrize("seed", range(8))
def test_garbage_stays_text(work, seed):
    chance = random.Random(seed)

    def garbage():
        words = (chance.choice([0, 1, 2, 8, 27, chance.getrandbits(32)]) for _ in range(64))
        return data.pack("64I", *words)[: 8 * chance.randrange(1, 32)]

    data = PerfData()
    data.add_event()
    data.features |= {number: garbage() for number in range(1, 35) if number not in (24, 27)}
    for kind in (69, 70, *range(72, 80), *range(84, 88)):
        data.record(kind, garbage())
    data.write(work / "perf.data")
    shown = work.perk("report", "--header", "-I", "-D").stdout
    assert shown.count("PERF_RECORD_") == len(data.records)
    assert "\x1b" not in shown and len(shown) < 100_000
