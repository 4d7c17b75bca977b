"""Metrics and top-down, on models of processors whose events have the counts that a test gives."""

import json
import os
import re
import struct

import pytest
from support.tools import BUILD, as_root, need_library

pytestmark = as_root  # a model decides for itself what a user may do

CYCLES, INSTRUCTIONS = "0:0", "0:1"

# Of 1,000 slots, 200 retire, 100 are guessed wrongly, 150 lack code and 550 wait.
INTEL = {"4:0x400": 1000, "4:0x8000": 200, "4:0x8100": 100, "4:0x8200": 150, "4:0x8300": 550}
GOLDEN_COVE = INTEL | {
    "4:0x10ad": 10,  # dropped
    "4:0x8400": 50,  # heavy
    "4:0x8500": 80,  # mispredicted
    "4:0x8600": 100,  # fetch latency
    "4:0x8700": 400,  # memory
}
ICE_LAKE = INTEL | {
    "4:0x100d": 10,  # dropped
    "4:0x104010d": 2,  # clears of any kind
    "4:0x500019c": 20,  # cycles without operations
    "4:0xc5": 3,  # mispredicts
    "4:0x10401c3": 1,  # machine clears
    "4:0x140014a3": 20,  # stalls on memory
    "4:0x20040a6": 5,  # on stores
    "4:0x40004a3": 75,  # all stalls
    "4:0x2a6": 10,  # one port
    "4:0x4a6": 50,  # two ports
    "4:0x3079": 40,  # microcode
    "4:0x2c2": 200,  # retired
    "4:0x10e": 400,  # issued
    "4:0x156": 30,  # first decoder
    "4:0x1000156": 10,  # its cycles
    "4:0x479": 100,  # decoded
}


def zen(width):
    counts = {
        "4:0x1000001a0": 100,  # frontend
        "4:0x100001ea0": 200,  # backend
        "4:0x1000060a0": 50,  # the sibling
        "4:0x7aa": 650,  # dispatched
        "4:0xc1": 250,  # retired
        "4:0x1000000c2": 25,  # of microcode
        "4:0x2d6": 100,  # the oldest is not complete
        "4:0xa2d6": 25,  # and is a load
    }
    scaled = {event: count * width for event, count in counts.items()}
    restarts = {"4:0xc3": 9, "4:0x96" if width == 6 else "4:0x19f": 1}
    return scaled | restarts | {"4:0x76": 1000, f"4:{0x1000001A0 | width << 24}": 60}


ZEN_SHARES = {
    "frontend_bound": 10,
    "bad_speculation": 40,
    "backend_bound": 20,
    "retiring": 25,
    "smt_contention": 5,
    "frontend_bound_latency": 6,
    "frontend_bound_bandwidth": 4,
    "bad_speculation_mispredicts": 36,
    "bad_speculation_pipeline_restarts": 4,
    "backend_bound_memory": 5,
    "backend_bound_cpu": 15,
    "retiring_microcode": 2.5,
    "retiring_fastpath": 22.5,
}


def neoverse(width, excess=0):
    """Half of the slots stall, and a fifth of the operations are thrown away."""
    stalls = {"4:0x3f": 500 * width + excess, "4:0x3e": 200 * width + excess, "4:0x3d": 300 * width}
    work = {"4:0x11": 1000, "4:0x3a": 800, "4:0x3b": 1000, "4:0x10": 10, "4:0x8162": 30}
    cycles = {"4:0x23": 100, "4:0x24": 400, "4:0x4005": 100, "4:0x8158": 70, "4:0x8160": 30}
    return stalls | work | cycles | {"4:0x8164": 300, "4:0x816a": 100}


def intel_shares(*values):
    names = "frontend_bound bad_speculation backend_bound retiring fetch_latency fetch_bandwidth "
    names += "branch_mispredicts machine_clears memory_bound core_bound heavy_operations "
    return dict(zip(("tma_" + name for name in (names + "light_operations").split()), values))


def arm_shares(frontend, wasted, backend, **parts):
    shares = {"frontend_bound": frontend, "bad_speculation": wasted, "backend_bound": backend}
    return shares | {"retiring": 40, "backend_mem_bound": 25, "backend_core_bound": 75} | parts


THIRD_GENERATION = {"frontend_mem_bound": 70, "frontend_core_bound": 30}
THIRD_GENERATION |= {"backend_mem_bound": 75, "backend_core_bound": 25}


class Model:
    def __init__(self, work, name, counts, cpuid=None):
        work.need_perf_events()
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("needs CPUs 0 and 1")
        self.work = work
        self.env = {
            "LD_PRELOAD": str(BUILD / "tests/libmodel_preload.so"),
            "MODEL": f"{name} 7.2",
            "SYSFS_PATH": str(work / "sys"),
            "ATTR_LOG": str(work / "attrs"),
            "PERK_EVENT_TABLES": "",
            "COUNTS": " ".join(f"{event}={count}" for event, count in counts.items()),
        } | ({"PERF_CPUID": cpuid} if cpuid else {})

    def stat(self, *words, command=("true",)):
        (self.work / "attrs").write_text("")
        return self.work.perk("stat", *words, "--", *command, env=self.env).stderr

    def error(self, *words):
        return self.work.perk_error("stat", *words, "--", "true", env=self.env)

    def groups(self):
        """The configs of the hardware events that were counted."""
        groups = []
        for line in (self.work / "attrs").read_text().splitlines():
            attr = {key: int(value) for key, value in re.findall(r"(\w+)=(\S+)", line)}
            if attr["type"] != 1 and attr["read_format"]:
                groups += [] if attr["is_member"] else [[]]
                groups[-1].append(attr["config"])
        return groups

    def add_pmu(self, name, files):
        self.stat()
        for path, line in files.items():
            file = self.work / "sys/bus/event_source/devices" / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(line + "\n")


def columns(text):
    """The values in the one line of -j --metric-only, by the metrics' names."""
    return {key.split("  ")[-1]: float(value) for key, value in json.loads(text).items()}


def write_table(work, *metrics):
    need_library("jansson")
    keys = ("MetricName", "MetricExpr", "MetricThreshold", "ScaleUnit", "MetricConstraint")
    rows = [{"MetricGroup": "own"} | {k: v for k, v in zip(keys, row) if v} for row in metrics]
    (work / "own.json").write_text(json.dumps(rows))
    return "--metric-file", "own.json"


@pytest.mark.parametrize(
    "name, cpuid, counts, shares",
    [
        ("ice-lake", None, ICE_LAKE, intel_shares(14, 10, 56, 20, 9, 5, 7.5, 2.5, 14, 42, 6, 14)),
        (
            "sapphire-rapids",
            None,
            GOLDEN_COVE,
            intel_shares(14, 11, 55, 20, 9, 5, 8, 3, 40, 15, 5, 15),
        ),
        ("zen-4", None, zen(6), ZEN_SHARES),
        ("zen-5", None, zen(8), ZEN_SHARES),
        ("neoverse", "0x411fd401", neoverse(8), arm_shares(16, 14, 30)),
        ("neoverse", "0x410fd4f1", neoverse(8), arm_shares(19, 14, 27)),
        ("neoverse", "0x410fd490", neoverse(5, excess=1000), arm_shares(19, 14, 27)),
        ("neoverse", "0x410fd493", neoverse(5), arm_shares(19, 14, 27)),
        ("neoverse", "0x410fd8e0", neoverse(5), arm_shares(17, 13, 30, **THIRD_GENERATION)),
        ("neoverse", "0x410fd830", neoverse(10), arm_shares(17, 13, 30, **THIRD_GENERATION)),
    ],
)
def test_topdown_gives_the_planted_shares(work, name, cpuid, counts, shares):
    assert columns(Model(work, name, counts, cpuid).stat("--td-level", "2", "-j")) == shares


def test_neoverse_n1_has_one_level_of_cycles(work):
    model = Model(work, "neoverse", neoverse(1), "0x413fd0c1")
    assert list(columns(model.stat("--topdown", "-j")).values()) == [10, 40, 50]
    assert "end at level 1" in model.error("--td-level", "2")


def test_each_kind_of_core_has_its_own_shares(work):
    model = Model(work, "alder-lake", {})
    model.stat()
    atom = int((work / "sys/bus/event_source/devices/cpu_atom/type").read_text())
    small = {f"0:{atom << 32}": 200, f"{atom}:0x71": 300, f"{atom}:0x74": 200, f"{atom}:0xc2": 450}
    model = Model(work, "alder-lake", GOLDEN_COVE | small)

    shares = columns(model.stat("--topdown", "-j"))
    assert list(shares.values()) == [14, 11, 55, 20, 30, 5, 20, 45]
    assert shares["tma_retiring [cpu_atom]"] == 45
    only_small = columns(model.stat("--topdown", "-j", "--cputype", "atom"))
    assert only_small == {name: share for name, share in shares.items() if "atom" in name}


def test_a_common_metric_is_shown_for_each_kind_or_merged(work):
    counts = {f"0:{8 << 32}": 100, f"0:{8 << 32 | 1}": 100, "8:0x11": 100, "8:8": 100}
    counts |= {f"0:{9 << 32}": 300, f"0:{9 << 32 | 1}": 900, "9:0x11": 300, "9:8": 900}
    model = Model(work, "big-little", counts)
    words = ("-M", "insn_per_cycle", "--metric-only", "-j", "--no-scale")

    assert list(columns(model.stat(*words)).values()) == [1, 3]
    assert columns(model.stat(*words, "--hybrid-merge")) == {"insn_per_cycle": 2.5}


def test_topdown_ends_with_the_bound_and_the_next_command(work):
    model = Model(work, "sapphire-rapids", GOLDEN_COVE)
    first = model.stat("--topdown", command=("true", "it's")).splitlines()[-1]
    second = model.stat("--topdown", "--td-level", "2", "-r", "2").splitlines()[-1]

    assert first.endswith(
        "(tma_backend_bound 55%). Next: perk record -g -e cache-misses -- true 'it'\\''s'"
    )
    assert second.endswith("for memory (tma_memory_bound 40%). Next: perk mem record -- true")
    assert "Next" not in model.stat("--topdown", "-x,")


def test_events_are_grouped_under_slots_and_shared(work):
    model = Model(work, "sapphire-rapids", GOLDEN_COVE)
    model.stat("--td-level", "2")
    (group,) = model.groups()
    assert group[0] == 0x400 and len(group) == len(GOLDEN_COVE)

    model.stat("-M", "tma_retiring,tma_backend_bound", "--metric-no-merge")
    assert [(group[0], len(group)) for group in model.groups()] == [(0x400, 5)] * 2
    model.stat("-M", "tma_frontend_bound", "--metric-no-group")
    assert sorted(map(len, model.groups())) == [1, 5]


def test_parts_of_slots_stay_with_it_when_a_group_is_split(work):
    model = Model(work, "sapphire-rapids", GOLDEN_COVE)
    many = " + ".join(f"r{code:x}" for code in range(0x20, 0x2C))
    table = write_table(
        work,
        ("large", f"({many}) * 0 + topdown\\-retiring / slots"),
        ("loose", "topdown\\-heavy\\-ops / topdown\\-mem\\-bound", "", "", "NO_GROUP_EVENTS"),
    )
    text = model.stat(*table, "-M", "own", "--metric-only", "-j")
    assert columns(text) == {"large": 0.2, "loose": 0.12}


def test_every_layout_shows_the_metric(work):
    model = Model(work, "zen-4", {CYCLES: 4000, INSTRUCTIONS: 2000})
    ipc = ("-M", "insn_per_cycle")
    title = "instructions  insn_per_cycle"

    assert f"2000      instructions                     #      0.5 {title}\n" in model.stat(*ipc)
    assert f"2000,,instructions,1000000000,100.00,0.5,{title}\n" in model.stat(*ipc, "-x,")
    line = json.loads(model.stat(*ipc, "-j", "-r", "2").splitlines()[0])
    assert (line["metric-value"], line["metric-threshold"]) == (0.5, "bad")
    assert f" {title}\n{'0.5':>29}\n" in model.stat(*ipc, "--metric-only")
    assert model.stat(*ipc, "--metric-only", "-x,") == f"{title},\n0.5,\n"

    counted = ("-I", "10", "--interval-count", "2", "--summary", "--metric-only", "-x,")
    rows = model.stat(*ipc, *counted, command=("sleep", "0.3")).splitlines()
    assert rows[0] == f"time,{title},"
    assert {row.split(",")[1] for row in rows[1:]} == {"0.5"} and "summary" in rows[-1]


def test_metric_only_takes_the_ratios_of_the_given_events(work):
    model = Model(work, "zen-4", {CYCLES: 4000, INSTRUCTIONS: 6000})
    text = model.stat("-e", "cycles,instructions", "--metric-only", "-j")
    assert columns(text) == {"insn_per_cycle": 1.5}
    assert "no metric" in model.error("-e", "cycles:u,instructions:k", "--metric-only")


def test_a_table_has_references_thresholds_and_constraints(work):
    model = Model(work, "zen-4", {CYCLES: 4000, INSTRUCTIONS: 6000, "0:4": 1000})
    table = write_table(
        work,
        ("cpi", "1 / insn_per_cycle", "cpi > 0.5 & branches > 999", "1e3milli"),
        ("cpus", "cycles * 0 + instructions * 0 + #num_cpus_online", "", "", "NO_GROUP_EVENTS"),
    )

    def rate(*words):
        lines = map(json.loads, model.stat(*table, "-j", *words).splitlines())
        (line,) = (line for line in lines if line["metric-unit"])
        return round(line["metric-value"]), line["metric-unit"], line.get("metric-threshold")

    assert rate("-M", "CPI") == (667, "milli  cpi", "bad")
    assert model.groups() == [[1, 0, 4]]
    assert rate("-M", "cpi:u", "--metric-no-threshold") == (667, "milli  cpi:u", None)
    assert model.groups() == [[1, 0]]
    assert rate("-M", "cpus") == (os.sysconf("SC_NPROCESSORS_ONLN"), "cpus", None)
    assert model.groups() == [[0], [1]]


def test_times_are_in_seconds_and_counts_are_live(work):
    work.need_perf_events()
    table = write_table(
        work,
        ("rate", "page\\-faults / duration_time"),
        ("busy", "(user_time + system_time) * 1e9"),
    )
    text = work.perk("stat", *table, "-M", "own", "-j", "true").stderr
    lines = [json.loads(line) for line in text.splitlines()]
    counts = {line["event"].split(":")[0]: float(line["counter-value"]) for line in lines}
    values = {line["metric-unit"]: line["metric-value"] for line in lines}

    assert values["rate"] == pytest.approx(counts["page-faults"] / counts["duration_time"] * 1e9)
    assert values["busy"] == pytest.approx(counts["user_time"] + counts["system_time"])


@pytest.mark.parametrize(
    "metrics, message",
    [
        ([("a", "b + 1"), ("b", "2 * (3 +)")], "own.json: the formula of b: column 9, at ')'"),
        ([("a", "1", "a >")], "the threshold of a: at the end"),
        ([("a", "b"), ("b", "a")], "a is defined by itself"),
        ([("a", "#num_cpu")], "did you mean '#num_cpus'"),
        ([("a", "page\\-fault")], "metric a: unknown event 'page-fault'"),
        ([("a", "faults\\,cs")], "'faults,cs' stands for several events"),
        ([("a", "1", "", "1.2.3x")], "own.json: the ScaleUnit of a"),
        ([("ab", "1")], "no metric or group 'a'"),
    ],
)
def test_a_wrong_metric_is_named_with_its_place(work, metrics, message):
    assert message in work.perk_error("stat", *write_table(work, *metrics), "-M", "a", "true")


def test_a_group_goes_without_the_metrics_that_lack_events(work):
    work.need_perf_events()
    table = write_table(work, ("a", "absent@x@"), ("b", "2 if #num_cpus > 0 else absent@x@"))
    text = work.perk("stat", *table, "-M", "own", "true").stderr
    assert "own lacks 1 of its metrics" in text and "#     2.00 b" in text


def test_a_recording_gives_constants_and_no_infinity(work):
    work.need_perf_events()
    table = write_table(work, ("a", "3"), ("b", "duration_time > 0"), ("c", "faults * 1e308"))
    work.perk("stat", "record", "-o", "counts.data", "-e", "faults", "true")
    words = ("stat", "report", "-i", "counts.data", *table, "-M", "own", "--metric-only", "-x,")
    assert work.perk(*words).stderr == "a,b,c,\n3.00,1.00,,\n"


def test_a_recording_keeps_its_metrics_and_takes_others(work):
    model = Model(work, "sapphire-rapids", GOLDEN_COVE)
    model.stat("record", "-o", "counts.data", "--td-level", "2")
    report = ("stat", "report", "-i", "counts.data")

    assert columns(work.perk(*report, "--metric-only", "-j").stderr)["tma_memory_bound"] == 40
    assert "Next: perk mem record" in work.perk(*report).stderr
    assert "topdown-mem-bound" in work.perf(*report).stderr

    intel = {"PERF_CPUID": "GenuineIntel-6-8F-8", "PERK_EVENT_TABLES": ""}
    text = work.perk(*report, "--topdown", "-j", env=intel).stderr
    assert list(columns(text).values()) == [14, 11, 55, 20]
    assert "'instructions' was not counted" in work.perk_error(*report, "-M", "insn_per_cycle")

    data = (work / "counts.data").read_bytes()
    decimals = data.index(struct.pack("d", 100), data.index(b"PERKMET1")) + 8
    (work / "counts.data").write_bytes(data[:decimals] + b"\xff" + data[decimals + 1 :])
    assert "a metric is damaged" in work.perk_error(*report)


def test_metrics_follow_from_a_recording_of_perf(work):
    work.need_perf_events()
    work.perf("stat", "record", "-o", "counts.data", "-e", "faults,cpu-clock", "true")
    text = work.perk("stat", "report", "-i", "counts.data", "-j", "-M", "page_faults_per_second")
    faults, clock = map(json.loads, text.stderr.splitlines())
    rate = float(faults["counter-value"]) / float(clock["counter-value"]) * 1000
    assert faults["metric-value"] == pytest.approx(rate)


def test_transaction_shows_the_shares_of_cycles(work):
    model = Model(
        work, "skylake-server", {CYCLES: 1000, "4:1": 400, "4:2": 300, "4:3": 8, "4:4": 4}
    )
    names = ("cycles-t", "cycles-ct", "tx-start", "el-start")
    model.add_pmu("cpu", {f"events/{name}": f"event={i + 1}" for i, name in enumerate(names)})
    assert list(columns(model.stat("-T", "--metric-only", "-j")).values()) == [40, 10, 50, 100]


def test_smi_cost_freezes_the_counters_only_while_it_runs(work):
    model = Model(work, "skylake-server", {CYCLES: 900, "4:1": 1000, "4:2": 7})
    model.add_pmu("msr", {"type": "4", "events/aperf": "config=1", "events/smi": "config=2"})
    switch = work / "sys/bus/event_source/devices/cpu/freeze_on_smi"
    assert "Intel" in model.error("--smi-cost")

    for before in "01":
        switch.write_text(before + "\n")
        text = model.stat("--smi-cost", "-j", command=("cp", switch, "during"))
        assert columns(text) == {"smi_cycles": 10, "smi_num": 7}
        assert ((work / "during").read_text(), switch.read_text()) == ("1\n", before + "\n")
    switch.write_text("0\n")
    work.perk_error("stat", "--smi-cost", "./absent", env=model.env)
    assert switch.read_text() == "0\n"


def test_a_list_without_headings_has_each_metric_once(work):
    names = re.findall(r"^  (\S+)$", work.perk("list", "metric").stdout, re.M)
    assert "l1d_miss_rate" in names and len(names) == len(set(names))
