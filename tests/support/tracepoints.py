"""Made-up recordings of tracepoints, for any format, byte order and word size."""

import re

from support.perfdata import Feature, PerfData, Sample, padded

TRACING_DATA = 66
COMMON_FIELD = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"


def format_text(fields, print_format):
    """What follows the ID. A field is its declaration, offset, size and whether it is signed."""
    lines = "".join("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % field for field in fields)
    return f"format:\n{COMMON_FIELD}\n{lines}\nprint fmt: {print_format}\n"


def tracing_data(data, formats, long_size, recorder_long_size, strings):
    page = b"\tfield: local_t commit;\toffset:8;\tsize:%d;\tsigned:1;\n" % long_size
    listed = "".join(f'{address:#x} : "{text}"\n' for address, text in strings.items()).encode()
    parts = [
        b"\x17\x08\x44tracing0.6\0",
        data.pack("?BI", data.byte_order == "big", recorder_long_size or long_size, 4096),
        b"header_page\0" + data.words(len(page)) + page + b"header_event\0" + data.words(0),
        data.pack("II", 0, 1) + b"test\0" + data.pack("I", len(formats)),
    ]
    for number, text in enumerate(formats):
        whole = f"name: e{number}\nID: {number}\n{text}".encode()
        parts.append(data.words(len(whole)) + whole)
    return padded(b"".join(parts) + data.pack("II", 0, len(listed)) + listed + bytes(8))


def write_pipe(
    path, formats, samples, byte_order="little", long_size=8, recorder_long_size=0, strings=None
):
    """A stream in which only the tracing data names the events. A sample is (format, raw data)."""
    data = PerfData(byte_order=byte_order)
    sample_type = Sample.BASIC | Sample.RAW | Sample.IDENTIFIER
    events = [data.add_event("", sample_type, type=2, config=n) for n in range(len(formats))]
    data.features[Feature.EVENT_DESC] = data.pack("II", 0, data.attr_size)
    tracing = tracing_data(data, formats, long_size, recorder_long_size, strings or {})
    data.records.append(data.encode(TRACING_DATA, data.pack("I4x", len(tracing))) + tracing)
    for number, raw in samples:
        data.sample(events[number], 1, 0, raw=raw)
    path.write_bytes(data.pipe_bytes())


def printed(work, formats, samples, **options):
    """What perk shows for each sample."""
    write_pipe(work / "perf.data", formats, samples, **options)
    output = "\n" + work.perk("script", "-F", "event,trace").stdout.removesuffix("\n")
    texts = re.split(r"\n *test:e\d+: ", output)[1:]
    assert len(texts) == len(samples)
    return texts
