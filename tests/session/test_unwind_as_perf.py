"""Real programs unwind to the frames that stock perf finds."""

from support.stacks import RECORD, stacks
from support.tools import need


def assert_same_frames_as_perf(work, recording):
    """Addresses compare within their page, as perf 6.1 prints offsets in the file."""

    def places(run):
        return [[(f.address % 4096, f.binary) for f in stack] for stack in stacks(run, recording)]

    same = 0
    ours = places(work.perk)
    for found, expected in zip(ours, places(work.perf), strict=True):
        # perf gives up early in some epilogues, and may end a stack with an address in no mapping.
        while expected and expected[-1][1] == "[unknown]":
            expected.pop()
        assert found[: len(expected)] == expected
        same += found == expected
    assert same > 0.8 * len(ours) > 20


def test_python_as_perf(work):
    script = "import json, re\nfor i in range(20000): re.split(',', json.dumps([i, {'a': i}]))"
    recording = work.perf_record(*RECORD, "-F", "2000", need("python3"), "-c", script)
    assert_same_frames_as_perf(work, recording)


def test_cpp_threads_as_perf(work):
    program = work.build("sorting_threads.cpp", "-O2")
    assert_same_frames_as_perf(work, work.perf_record(*RECORD, program))
