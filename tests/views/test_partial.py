"""A recording that holds only a part of its run says so, also as a copy, and passes no gate."""

import struct

import pytest

from support.tools import PERK

FAULTS = ("-e", "page-faults:u", "-c", "1")
SLOW = ("sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sleep 0.1; done")


@pytest.fixture(autouse=True)
def sampling(work):
    work.need_perf_events()


def assert_partial(work, words, name="perf.data"):
    """Also after each way to copy it. Stock perf reads all of them."""
    work.perk("inject", "-i", name, "-z", "-o", "copy.data")
    work.perk("inject", "-i", name, "--event", "page-faults", "-o", "selected.data")
    (work / "stream.data").write_bytes(work.perk("inject", "-i", name, text=False).stdout)
    work.perk("archive", name)
    for each in "copy.data", "selected.data", "stream.data", f"{name}.bundle":
        assert words in work.perk("report", "--stdio", "-i", each).stderr
        assert words in work.perk("diff", each, each, "--fail-over", "10", status=1).stderr
        theirs = work.perf("script", "-F", "tid", "-G", "-i", each).stdout.split()
        assert theirs == work.perk("script", "-F", "tid", "-G", "-i", each).stdout.split() != []


def assert_whole(work, name="perf.data"):
    assert work.perk("script", "--strict", "-F", "tid", "-G", "-i", name).stderr == ""
    work.perk("diff", name, name, "--fail-over", "10")


def test_a_window_that_forgot_the_start(work):
    work.perk("record", *FAULTS, "--call-graph", "auto", "--last", "600ms", *SLOW)
    assert_partial(work, "only the end of its run")
    work.perk("record", *FAULTS, "--call-graph", "auto", "--last", "1000s", "true")
    assert_whole(work)


def test_a_size_limit(work):
    work.perk("record", *FAULTS, "--max-size", "30K", "sh", "-c", "while env true; do :; done")
    assert_partial(work, "--max-size")
    work.perk("record", *FAULTS, "--max-size", "30M", "true")
    assert_whole(work)


def test_one_file_of_a_series_passes_no_gate(work):
    work.perk("record", *FAULTS, "--switch-output=4K", *SLOW)
    for name in work.folder.glob("perf.data.*"):
        assert work.perk("script", "-F", "tid", "-i", name).stderr == ""
        said = work.perk("diff", name, name, "--fail-over", "10", status=1).stderr
        assert "one of several files" in said


def test_a_killed_recorder(work):
    work.perk("record", *FAULTS, "sh", "-c", "sleep 1; kill -9 $PPID", status=-9)
    assert_partial(work, "never finished")
    work.perk("report", "--stdio", "--strict", "-i", "copy.data")


@pytest.mark.parametrize(
    "flags", [(*FAULTS, "-i"), ("-e", "{page-faults/period=1/,minor-faults}:Su")]
)
def test_children_that_were_not_followed(work, flags):
    work.perk("record", *flags, "sh", "-c", "env true; true")
    assert_partial(work, "lacks threads or children")
    work.perk("record", *flags, "true")
    assert_whole(work)


def test_children_that_perf_did_not_follow(work):
    work.perf_record(*FAULTS, "-i", "sh", "-c", "env true; true")
    assert_partial(work, "lacks threads or children")


def test_children_of_an_attached_process_that_were_not_followed(work):
    words = "-i --sample-cpu -e page-faults:u -c1 -o perf.data -p $$"
    attach = f"{PERK} record {words} -- sh -c 'echo >go; cat done'"
    work.run("sh", "-c", f"mkfifo go done; {attach} & read l <go; env true; echo >done; wait")
    assert "lacks threads or children" in work.perk("report", "--stdio").stderr


@pytest.mark.parametrize("writer", ["record", "inject"])
def test_a_stream_that_is_cut_between_two_records(work, writer):
    if writer == "record":
        stream = work.perk("record", *FAULTS, "-o", "-", "true", text=False).stdout
    else:
        stream = work.perk("inject", "-i", work.perf_record(*FAULTS, "true"), text=False).stdout
    (work / "whole.data").write_bytes(stream)
    assert_whole(work, "whole.data")

    end, samples = 16, 0
    while samples < 10:
        kind, _, size = struct.unpack_from("IHH", stream, end)
        end, samples = end + size, samples + (kind == 9)
    (work / "cut.data").write_bytes(stream[:end])
    assert "never finished" in work.perk("report", "--stdio", "-i", "cut.data").stderr
    work.perk("report", "--stdio", "--strict", "-i", "cut.data", status=1)
    assert_partial(work, "never finished", "cut.data")
