"""perk inject changes a recording's form and nothing else, and stock perf reads the result."""

import resource
import struct
import subprocess
from decimal import Decimal

import pytest
from support.perfdata import Feature, PerfData, Record, Sample
from support.tools import PERK, SANITIZERS, need

FIELDS = ("-F", "tid,event,ip")
AUXTRACE, BUILD_ID = 71, 67


def recording(count=20, **options):
    data = PerfData(**options)
    event = data.add_event("made-up")
    data.comm(7, "demo")
    for i in range(count):
        data.sample(event, 7, 0x1000 + i)
    data.finish_round()
    return data


def truth(numbers):
    return [word for i in numbers for word in ("7", "made-up:", f"{0x1000 + i:x}")]


def assert_sound(work, name, words):
    assert work.perk("script", "--strict", "-i", name, *FIELDS).stdout.split() == words
    assert work.perf("script", "-i", name, *FIELDS).stdout.split() == words


def inject(work, contents, *flags, as_stream=False, **options):
    """Leaves the result in 'out'."""
    target = () if as_stream else ("-o", "out")
    done = work.perk("inject", *flags, *target, input=contents, text=False, **options)
    if as_stream:
        (work / "out").write_bytes(done.stdout)
    return done.stderr.decode()


def data_section(path):
    contents = path.read_bytes()
    offset, size = struct.unpack_from("QQ", contents, 40)
    return contents[offset:][:size]


@pytest.mark.parametrize("flags", [(), ("-z",)])
@pytest.mark.parametrize("as_stream", [False, True])
@pytest.mark.parametrize("form", ["file_bytes", "pipe_bytes"])
@pytest.mark.parametrize("options", [{}, {"byte_order": "big"}, {"attr_size": 144}])
def test_forms(work, options, form, as_stream, flags):
    assert not inject(work, getattr(recording(**options), form)(), *flags, as_stream=as_stream)
    assert_sound(work, "out", truth(range(20)))
    work.perk("inject", "-i", "out", "-o", "plain")
    assert data_section(work / "plain") == b"".join(recording().records)


def test_features_that_perf_would_refuse_in_a_stream(work):
    data = recording()
    data.features |= {Feature.HOSTNAME: b"", 99: b"from the future"}
    inject(work, data.file_bytes(), as_stream=True)
    assert_sound(work, "out", truth(range(20)))
    work.perk("inject", "-i", "out", "-o", "file")
    assert (work / "file").read_bytes().endswith(b"from the future")


def test_features_of_the_other_byte_order(work):
    data = recording(byte_order="big", arch="s390x")
    data.features[Feature.HOSTNAME] = data.string("mainframe")
    data.features[11] = data.pack("I", 2) + data.string("perf") + data.string("record")
    data.features[16] = data.pack("II", 1, 77) + data.string("odd")
    data.features[99] = b"unknown layout.."
    data.add_build_id("/none/demo", bytes(range(20)))
    assert "left out 1 header feature" in inject(work, data.file_bytes())
    header = work.perf("report", "--header-only", "-i", "out").stdout
    for line in ("mainframe", "s390x", "nrcpus online : 1\n", "perf record", "odd = 77"):
        assert line in header
    assert bytes(range(20)).hex() in work.perf("buildid-list", "-i", "out").stdout


@pytest.mark.parametrize("count", [8174, 8175, 20_000])
def test_more_ids_than_a_record_holds(work, count):
    data = PerfData()
    events = [data.add_event(name, Sample.BASIC | Sample.IDENTIFIER) for name in ("few", "many")]
    ids = range(2, 2 + count)
    for events[1].id in (*ids[::1000], ids[-1]):
        data.sample(events[1], 7, 0x1000)
    data.features[Feature.EVENT_DESC] = data.pack("II", 2, 128) + b"".join(
        event.attr + data.pack("I", len(own)) + data.string(event.name) + data.words(*own)
        for event, own in zip(events, ([1], ids))
    )
    contents = bytearray(data.file_bytes())
    second_ids = struct.unpack_from("Q", contents, 24)[0] + 2 * 128 + 16
    struct.pack_into("QQ", contents, second_ids, len(contents), 8 * count)
    inject(work, contents + data.words(*ids), as_stream=True)
    assert_sound(work, "out", ["7", "many:", "1000"] * len(data.records))
    work.perk("inject", "-i", "out", "-o", "file")
    assert work.perf("evlist", "-i", "file").stdout.split() == ["few", "many"]


@pytest.mark.parametrize("as_stream", [False, True])
def test_an_event_that_a_stream_announces_late(work, as_stream):
    data = PerfData()
    first, late = (data.add_event(name, Sample.BASIC | Sample.IDENTIFIER) for name in "ab")
    data.events.pop()
    data.sample(first, 7, 1)
    data.record(Record.ATTR, late.attr + data.words(late.id))
    data.sample(late, 7, 2)
    inject(work, data.pipe_bytes(), as_stream=as_stream)
    for tool in (work.perk, work.perf):
        assert tool("script", "-i", "out", "-F", "ip").stdout.split() == ["1", "2"]


def test_traces_and_their_index(work):
    data = recording()
    traces = [data.encode(AUXTRACE, data.words(n, 0, 0, 0, 0)) + b"t" * n for n in (8, 200_000)]
    data.records[5:5] = traces
    inject(work, data.pipe_bytes(), "-z")
    contents = (work / "out").read_bytes()
    offsets = [contents.index(trace) for trace in traces]
    assert data.words(2, offsets[0], 48, offsets[1], 48) in contents


def unfinished(data):
    contents = bytearray(data.file_bytes())
    struct.pack_into("Q", contents, 48, 0)
    return contents[: contents.index(data.records[-1])]


def garbage(data):
    data.records[6] = b"\xee" * 37
    return data.file_bytes()


def short_sample(data):
    data.records[6] = data.encode(Record.SAMPLE, bytes(8))
    return data.pipe_bytes()


@pytest.mark.parametrize(
    "spoil, kept, note",
    [
        (unfinished, range(20), "never finished"),
        (lambda data: data.pipe_bytes()[:-20], range(19), "broken tail"),
        (garbage, [*range(5), *range(6, 20)], "damaged at offset"),
        (short_sample, [*range(5), *range(6, 20)], "damaged at offset"),
    ],
)
def test_repair(work, spoil, kept, note):
    contents = spoil(recording())
    (work / "out").write_text("earlier")
    assert note in inject(work, contents, "--strict", status=1)
    assert [path.read_text() for path in work.folder.glob("out*")] == ["earlier"]
    assert note in inject(work, contents)
    for tool, *flags in ((work.perk, "--strict"), (work.perf,)):
        words = tool("script", *flags, "-i", "out", "-F", "ip").stdout.split()
        assert words == truth(kept)[2::3]


def test_a_folder_becomes_a_file(work):
    program = work.build("touch_pages.c")
    folder = work.perf_record("--threads", "-e", "page-faults:u", "-c", "1", program, "500")
    work.perk("inject", "-i", folder, "-o", "out")
    assert_sound(work, "out", work.perf("script", "-i", folder, *FIELDS).stdout.split())


def test_in_place(work):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    path = recording(1000).write(work / "perf.data")
    before = path.read_bytes()
    assert "File too large" in work.perk_error("inject", "-o", path, preexec_fn=limit)
    assert list(work.folder.iterdir()) == [path] and path.read_bytes() == before
    work.perk("inject", "-z", "-o", path)
    assert path.stat().st_size < len(before) / 2
    assert_sound(work, path, truth(range(1000)))


@pytest.mark.parametrize("as_stream", [False, True])
def test_build_ids_equal_perfs(work, as_stream):
    program = work.build("touch_pages.c", "-O2", "-Wl,--no-as-needed", "-lm")
    path = work.perf_record("-B", "-e", "page-faults:u", "-c", "1", program, "10")

    def files(name):
        lines = work.perf("buildid-list", "-i", name).stdout.splitlines()
        return {line for line in lines if " /" in line and ".ko" not in line and line[0] != " "}

    for flag in ("-b", "--buildid-all"):
        work.perf("inject", flag, "-i", path, "-o", "theirs")
        inject(work, path.read_bytes(), flag, as_stream=as_stream)
        work.perk("inject", "-i", "out", "-o", "ours")
        assert files("ours") == files("theirs") != set()


def test_a_replaced_file_gets_no_build_id(work):
    program = work.build("touch_pages.c")
    path = work.perf_record("-B", "-e", "page-faults:u", "-c", "1", program, "10")
    work.build("touch_pages.c", "-O0", name="other").rename(program)
    assert "no build-id for 1 file" in inject(work, path.read_bytes(), "-b")
    assert "touch_pages" not in work.perf("buildid-list", "-i", "out").stdout


@pytest.mark.parametrize("is_right", [False, True])
def test_a_build_id_after_its_mapping_takes_effect(work, is_right):
    own = bytes(range(20))
    program = work.build("touch_pages.c", "-O2", f"-Wl,--build-id=0x{own.hex()}")
    symbols = [line.split() for line in work.run(need("nm"), program).stdout.splitlines()]
    main = next(int(words[0], 16) for words in symbols if words[-1] == "main")
    data = PerfData()
    event = data.add_event()
    data.mmap2(7, 0x10000, 0x10000, program, time=0)
    data.add_build_id(program, own if is_right else own[::-1])
    data.record(BUILD_ID, data.features.pop(Feature.BUILD_ID)[8:], misc=2 | 1 << 15)
    data.sample(event, 7, 0x10000 + main)
    done = work.perk("script", "-F", "ip,sym", input=data.pipe_bytes(), text=False)
    assert (b"main" in done.stdout) == is_right


def peak_memory(work, command, has_rounds, blocks):
    """In KiB, once a pipe has brought so many MiB of short-lived processes."""
    data = PerfData()
    event = data.add_event("made-up", Sample.BASIC | Sample.RAW)
    start = data.pipe_bytes()
    mark = 0x1122334455667788
    for pid in range(100, 600):
        data.fork(pid, 1, time=mark)
        data.mmap2(pid, 0x1000, 0x1000, "/none/demo", time=mark)
        data.sample(event, pid, 0x1000, raw=bytes(1800), time=mark)
        data.exit(pid, 1, time=mark)
    if has_rounds:
        data.finish_round()
    block = b"".join(data.records)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    unquarantined = work.environment | {"ASAN_OPTIONS": "quarantine_size_mb=1"}
    with subprocess.Popen([PERK, *command], env=unquarantined, **pipes) as reader:
        reader.stdin.write(start)
        for i in range(blocks):
            reader.stdin.write(block.replace(data.words(mark), data.words(1000 + i)))
        with open(f"/proc/{reader.pid}/status") as status:
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert reader.returncode == 0
    return peak


@pytest.mark.skipif("thread" in SANITIZERS, reason="sanitizers multiply resident memory")
@pytest.mark.parametrize("has_rounds", [True, False])
@pytest.mark.parametrize("command", [("script", "--jobs=1"), ("inject", "-b")])
def test_memory_is_flat_on_an_endless_pipe(work, command, has_rounds):
    short, long = (peak_memory(work, command, has_rounds, blocks) for blocks in (70, 200))
    print(f"{command} {has_rounds}: {short} KiB, then {long}")
    assert long < short + 16_000


@pytest.mark.parametrize("selection", ["--time", "--event"])
def test_samples_of_a_group_keep_their_periods(work, selection):
    def samples(*words):
        shown = work.perf("script", "--ns", "-F", "comm,time,event,period", *words).stdout
        return [line.split() for line in shown.splitlines()]

    work.perf_record("-e", "{cpu-clock,task-clock}:Su", "-c", "500000", work.build("family.c"))
    before = samples()
    times = [Decimal(row[1].rstrip(":")) for row in before]
    first, last = times[len(times) // 4], times[len(times) // 2]
    value, is_kept = {
        "--time": (f",{first} {last},", lambda row: not first < Decimal(row[1][:-1]) < last),
        "--event": ("task-clock", lambda row: row[3].startswith("task-clock")),
    }[selection]
    work.perk("inject", "-i", "perf.data", "-o", "kept.data", selection, value)
    assert samples("-i", "kept.data") == list(filter(is_kept, before)) != []


@pytest.mark.parametrize("is_overwritten", [False, True])
def test_no_id_is_taken_from_a_file_that_was_overwritten(work, is_overwritten):
    program = work.build("family.c", "-O1", name="program")
    other = work.build("family.c", "-O0", name="other")
    work.perf_record("-B", "-e", "cpu-clock:u", program)
    if is_overwritten:
        program.write_bytes(other.read_bytes())
        later = (work / "perf.data").stat().st_mtime_ns
        while program.stat().st_ctime_ns <= later:
            program.touch()
    done = work.perk("inject", "-b", "-i", "perf.data", "-o", "out.data")
    assert ("added no build-id for 1 file" in done.stderr) == is_overwritten
    assert (str(program) in work.perf("buildid-list", "-i", "out.data").stdout) != is_overwritten
