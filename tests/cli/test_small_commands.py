"""data convert, kallsyms, and script on counts, against stock perf."""

import json

import pytest

from support.comparable import comparable_recording
from support.perfdata import MISC_KERNEL, PerfData
from support.tools import as_root


def converted(tool, work, *flags):
    tool("data", "convert", "-f", "--to-json", "out.json", *flags)
    return (work / "out.json").read_text()


@pytest.mark.parametrize("flags", ["", "-g --sample-cpu -k monotonic"])
def test_json_is_perf_s(work, flags):
    program = work.build("one_hot_function.c", "-O1", "-fno-omit-frame-pointer")
    comparable_recording(work, "-e", "cpu-clock:u", *flags.split(), program)
    ours, theirs = (json.loads(converted(tool, work)) for tool in (work.perk, work.perf))
    assert ours["headers"] == theirs["headers"]
    assert len(ours["samples"]) == len(theirs["samples"]) > 10
    for our, their in zip(ours["samples"], theirs["samples"]):
        if flags:  # perf 6.1 leaves it out
            assert our.pop("cpu") >= 0
            their.pop("cpu", None)
        our_frames, their_frames = our.pop("callchain"), their.pop("callchain")
        assert our == their
        assert [frame["ip"] for frame in our_frames] == [frame["ip"] for frame in their_frames]
        if their_frames[0].get("dso") == program.name:
            assert our_frames[0] == their_frames[0]


@pytest.mark.parametrize("count", [0, 1, 30000])
def test_json_is_sound_for_any_number_of_samples(work, count):
    data = PerfData()
    event = data.add_event()
    data.comm(7, 'a"\\\n')
    for _ in range(count):
        data.sample(event, 7, 0x1000)
    data.write(work / "perf.data")
    samples = json.loads(converted(work.perk, work, "--jobs", "3"))["samples"]
    assert [sample["comm"] for sample in samples] == ['a"\\\\x0a'] * count
    assert "-f replaces" in work.perk_error("data", "convert", "--to-json", "out.json")
    assert "is the recording" in work.perk_error("data", "convert", "-f", "--to-json", "perf.data")


@as_root
def test_kallsyms_is_perf_s(work):
    names = ("kallsyms", "schedule", "no_such_symbol", "vfs_read")
    ours, theirs = (tool(*names).stdout.splitlines() for tool in (work.perk, work.perf))
    assert ours[1] == theirs[1] == "no_such_symbol: not found"
    # perf names a vmlinux if it finds one, and then has its sizes.
    for our, their in zip(ours[::2], theirs[::2], strict=True):
        assert our.split()[3].split("-")[0] == their.split()[3].split("-")[0]
        assert our == their or "vmlinux" in their


@pytest.mark.parametrize("recorder", ["perf", "perk"])
def test_script_lists_counts_as_perf_does(work, recorder):
    work.need_perf_events()
    words = "stat record -I 100 -e task-clock,page-faults:u sleep 0.15".split()
    stream = getattr(work, recorder)(*words, text=False).stdout
    ours, theirs = (tool("script", input=stream, text=False) for tool in (work.perk, work.perf))
    assert ours.stdout == theirs.stdout and len(ours.stdout.splitlines()) >= 3


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize("flags", [[], ["--show-kernel-path"]])
def test_a_module_has_the_name_that_perf_gives_it(work, is_listed, flags):
    data, base, path = PerfData(), 0xFFFFFFFFC0000000, "/none/snd-hda.ko"
    event = data.add_event()
    if is_listed:
        data.add_build_id(path, bytes(range(20)), MISC_KERNEL)
    data.mmap(-1, base, 0x1000, path, misc=MISC_KERNEL)
    data.sample(event, 7, base + 16, misc=MISC_KERNEL)
    data.write(work / "perf.data")
    words = ["script", "-F", "ip,dso", *flags]
    assert work.perk(*words).stdout == work.perf(*words).stdout
