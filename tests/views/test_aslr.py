"""`inject --aslr`: names stay, as stock perf reads them, and no real address does."""

import re
import struct

import pytest

from support.perfdata import PerfData, Sample

CONTEXT_USER = 2**64 - 512
FIRST, SECOND, PAGE = 0x7F1234560000, 0x55AA11220000, 0x1000


def names(work, tool, name):
    return getattr(work, tool)("script", "-F", "tid,time,ip,sym,symoff,dso", "-i", name).stdout


def without_addresses(text):
    return re.sub(r"(?m)(^\t|: ) *[0-9a-f]+ ", r"\1", text)


@pytest.mark.parametrize("flags", [(), ("-g",), ("-d", "--user-regs=ip,sp", "--intr-regs=ip")])
def test_names_stay_and_addresses_go(work, flags):
    work.need_perf_events()
    program = work.build("touch_pages.c", "-O1", "-g")
    command = ("sh", "-c", f"(true); {program} 50; {program} 5")
    work.perf_record("-e", "page-faults:u", "-c", 1, *flags, *command)
    work.perk("inject", "--aslr", "-o", "out")
    for tool in "perf", "perk":
        before, after = names(work, tool, "perf.data"), names(work, tool, "out")
        assert " touch+" in before and without_addresses(after) == without_addresses(before)

    listing = work.perf("script", "--show-mmap-events", "-i", "perf.data").stdout
    ranges = [(int(a, 16), int(b, 16)) for a, b in re.findall(r"\[(0x\w+)\((0x\w+)\)", listing)]
    written = (work / "out").read_bytes()
    words = {word for word, in struct.iter_unpack("Q", written[: len(written) // 8 * 8])}
    assert len(ranges) > 5
    assert not [word for word in words for start, size in ranges if 0 <= word - start < size]


def test_places(work):
    data = PerfData()
    event = data.add_event(sample_type=Sample.BASIC | Sample.CALLCHAIN)

    def sample(pid, ip):
        data.sample(event, pid, ip, callchain=(CONTEXT_USER, ip))

    data.mmap2(1, FIRST, PAGE, "/first")
    data.mmap2(1, SECOND, PAGE, "/second")
    sample(1, FIRST + 1)
    sample(1, SECOND + 2)
    sample(1, SECOND + PAGE)  # in no mapping
    data.fork(2, 1)
    sample(2, SECOND + 3)
    data.mmap2(1, FIRST, 4 * PAGE, "/first")  # it would now reach into the second's place
    sample(1, FIRST + 2 * PAGE)
    sample(1, SECOND + 4)
    data.comm(2, "new", exec=True)
    data.mmap2(2, SECOND, PAGE, "/third")
    sample(2, SECOND + 5)
    work.perk("inject", "--aslr", "-i", data.write(work / "in"), "-o", "out")
    assert work.perf("script", "-G", "-F", "ip,dso", "-i", "out").stdout.split() == (
        """200001 (/first) 202002 (/second) 0 ([unknown]) 202003 (/second)
        206000 (/first) 202004 (/second) 200005 (/third)""".split()
    )


@pytest.mark.parametrize("field", [Sample.RAW, Sample.STACK_USER])
def test_samples_that_cannot_be_cleaned_are_dropped(work, field):
    data = PerfData()
    secret = struct.pack("Q", FIRST)
    data.sample(data.add_event(sample_type=Sample.BASIC | field), 1, 1, raw=secret, stack=secret)
    done = work.perk("inject", "--aslr", "-i", data.write(work / "in"), "-o", "out")
    assert "left out 1 samples" in done.stderr
    assert secret in (work / "in").read_bytes() and secret not in (work / "out").read_bytes()


@pytest.mark.parametrize("output", ["out", "-"])
@pytest.mark.parametrize("recorded", ["in", "-"])
def test_no_address_stays_as_text(work, recorded, output):
    """The tracing data has those of the kernel's strings, which give away where it was loaded."""

    def write(tool, name, command, *words):
        with open(work / f"{command}.stdout", "wb") as stream:
            tool(command, "-o", name, *words, stdout=stream)
        return work / (f"{command}.stdout" if name == "-" else name)

    if work.perf("stat", "-e", "sched:sched_switch", "true", status=None).returncode:
        pytest.skip("tracepoints are out of reach")
    events = ("-e", "page-faults:u", "-e", "sched:sched_switch", "-e", f"mem:{FIRST:#x}:w")
    before = write(work.perf, recorded, "record", "-N", "--no-bpf-event", *events, "true")
    after = write(work.perk, output, "inject", "--aslr", "-i", before)
    address = re.compile(rb"0x0*[1-9a-f][0-9a-f]{11}")
    assert address.search(before.read_bytes()) and not address.search(after.read_bytes())
    assert "page-faults" in work.perf("script", "-i", after).stdout


def test_the_size_of_an_endless_mapping_tells_nothing(work):
    copies = []
    for start in 0xFFFFFFFF81000000, 0xFFFFFFFF9A200000:
        data = PerfData()
        data.add_event()
        data.mmap(-1, start, 2**64 - 1 - start, "[kernel.kallsyms]_text", start, misc=1)
        work.perk("inject", "--aslr", "-i", data.write(work / "in"), "-o", "out")
        copies.append((work / "out").read_bytes())
    assert copies[0] == copies[1]
