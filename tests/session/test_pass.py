"""The whole pass against a plain model of it, on recordings that are several windows long."""

import random
from collections import Counter

import pytest
from support.perfdata import MISC_USER, PerfData, Record, Sample

PAGE = 0x1000
PAGES = 6
FIELDS = "comm,tid,period,ip,dso"


class Model:
    """Applies records one at a time, in the order that perf's rounds give them."""

    def __init__(self):
        self.waiting, self.latest, self.safe = [], 0, 0
        self.names, self.spaces, self.samples = {}, {}, []

    def add(self, time, effect):
        if time:
            self.waiting.append((time, effect))
            self.latest = max(self.latest, time)
        else:
            effect()

    def end_round(self):
        self.waiting.sort(key=lambda entry: entry[0])
        for time, effect in self.waiting:
            if time <= self.safe:
                effect()
        self.waiting = [entry for entry in self.waiting if entry[0] > self.safe]
        self.safe = self.latest

    def fork(self, pid, parent):
        self.names[pid] = self.names.get(parent)
        self.spaces[pid] = dict(self.spaces.get(parent, {}))

    def sample(self, pid, tid, ip, period):
        binary = self.spaces.get(pid, {}).get(ip // PAGE, "[unknown]")
        self.samples.append((self.names.get(tid) or f":{tid}", tid, period, ip, binary))


def add_side_band(chance, data, model, pid, time):
    kind, number = chance.random(), chance.randrange(9)
    if kind < 0.3:
        data.comm(pid, f"name{number}", time=time)
        model.add(time, lambda: model.names.update({pid: f"name{number}"}))
    elif kind < 0.8:
        page, path = chance.randrange(1, PAGES), f"/none/{number}"
        data.mmap2(pid, page * PAGE, PAGE, path, time=time)
        model.add(time, lambda: model.spaces.setdefault(pid, {}).update({page: path}))
    elif kind < 0.9:
        data.exit(pid, 1, time=time)
        model.add(time, lambda: None)
    else:
        data.fork(pid + 1, pid, time=time)
        model.add(time, lambda: model.fork(pid + 1, pid))


def add_sample(chance, data, model, pid, time):
    tid = pid if chance.random() < 0.9 else pid + 100
    ip, period = chance.randrange(1, PAGES + 1) * PAGE + chance.randrange(4), chance.randrange(1, 9)
    event = data.events[chance.random() < 0.1]

    # A worker that starts to scan in this payload finds what look like samples.
    decoy = data.encode(Record.SAMPLE, data.words(event.id, 1, 1, time, 1, 4), MISC_USER)
    raw = bytes(4) + decoy * (1000 if chance.random() < 0.001 else chance.randrange(3))
    data.sample(event, pid, ip, tid=tid, time=time, period=period, raw=raw)
    model.add(time, lambda: model.sample(pid, tid, ip, period))


def make_recording(cpus, side_band_share):
    chance, data, model = random.Random(cpus), PerfData(), Model()
    for name in "one", "two":
        data.add_event(name, Sample.BASIC | Sample.IDENTIFIER | Sample.RAW)
    for round_number in range(1, 41):
        for _ in range(cpus):
            is_late = chance.random() < 0.05
            time = round_number * 10_000 + chance.randrange(5000) - is_late * 9_000
            pid = chance.randrange(2, 6)
            for _ in range(chance.randrange(3000 // cpus)):
                time += chance.randrange(3 * cpus)
                pid = pid if chance.random() < 0.95 else chance.randrange(2, 6)
                add = add_side_band if chance.random() < side_band_share else add_sample
                add(chance, data, model, pid, time if chance.random() < 0.999 else 0)
        data.finish_round()
        model.end_round()
    model.end_round()
    return data, model.samples


@pytest.fixture(scope="module", params=[(2, 0.001), (3, 0.2), (60, 0.01)], ids=str)
def made(request):
    data, samples = make_recording(*request.param)
    assert len(data.file_bytes()) > 5 << 20
    return data, samples


def lines_of(samples):
    return [
        [name, str(tid), str(period), f"{ip:x}", f"({binary})"]
        for name, tid, period, ip, binary in samples
    ]


def words_of(done):
    return [line.split() for line in done.stdout.splitlines() if line]


@pytest.mark.parametrize("jobs", [1, 5])
def test_a_map_gets_each_sample_with_the_machine_of_its_time(work, made, jobs):
    data, samples = made
    path = data.write(work / "made.data")
    done = work.perk("script", "-i", path, "-F", FIELDS, "--jobs", jobs)
    assert words_of(done) == lines_of(samples)


def test_a_fold_gets_the_same_from_a_stream_after_a_selection(work, made):
    data, samples = made
    (work / "stream").write_bytes(data.pipe_bytes())
    flags = "-F", FIELDS, "--deltatime", "--tid", "3,103", "--jobs", 3
    with (work / "stream").open("rb") as stream:
        done = work.perk("script", "-i", "-", *flags, stdin=stream, input=None)
    assert words_of(done) == lines_of(sample for sample in samples if sample[1] in (3, 103))


@pytest.mark.parametrize("jobs", [1, 5])
@pytest.mark.parametrize("key", ["comm", "pid"])
def test_a_sum_counts_each_repeat_where_it_belongs(work, made, jobs, key):
    data, samples = made
    expected, found = Counter(), Counter()
    for name, tid, period, _, binary in samples:
        row = name if key == "comm" else str(tid), binary.split("/")[-1]
        expected["samples", row] += 1
        expected["period", row] += period

    path = data.write(work / "made.data")
    flags = "-F", f"sample,period,{key},dso", "-s", f"{key},dso", "--jobs", jobs
    report = work.perk("report", "--stdio", "-q", "-i", path, *flags)
    for count, period, thread, binary in words_of(report):
        row = thread if key == "comm" else thread.split(":")[0], binary
        found["samples", row] += int(count)
        found["period", row] += int(period)
    assert found == expected
