"""The commands on models of processors, where each hardware event happens once a nanosecond."""

import csv
import re
import shutil
from types import SimpleNamespace

import pytest
from support.models import ModelMachine
from support.tools import PERK, as_root, need, need_library

pytestmark = as_root  # a model decides for itself what a user may do

HYBRIDS = {
    "alder-lake": ("cpu_core", "cpu_atom"),
    "big-little": ("armv8_cortex_a55", "armv8_cortex_a76"),
    "apple-m1": ("apple_icestorm_pmu", "apple_firestorm_pmu"),
}
X86 = ["skylake-server", "alder-lake", "sapphire-rapids", "zen-4"]
MODELS = [*X86, "neoverse", "big-little", "apple-m1"]
SOFTWARE, RAW, FORMAT_LOST = 1, 4, 16
SLOTS, RETIRING, BAD_SPEC, MEM_LOADS, MEM_LOADS_AUX = 0x400, 0x8000, 0x8100, 0x1CD, 0x8203

on_all_models = pytest.mark.parametrize("name", MODELS)
on_all_kernels = pytest.mark.parametrize("kernel", ["5.10", "6.1", "7.2"])


class Model(ModelMachine):
    def attrs(self):
        """Those of the hardware events that the latest command opened, other than to try them."""
        rows = (self.work / "attrs").read_text().splitlines()
        pairs = (re.findall(r"(\w+)=(\S+)", row) for row in rows)
        attrs = (SimpleNamespace(**{key: int(value) for key, value in row}) for row in pairs)
        return [attr for attr in attrs if attr.type != SOFTWARE and attr.read_format]

    def stat(self, *words):
        """The count, share of the time and derived figure of each event, by name."""
        self.perk("stat", "-x;", "-o", "counts", *words)
        rows = csv.reader((self.work / "counts").read_text().splitlines(), delimiter=";")
        return {
            row[2]: SimpleNamespace(count=row[0], share=row[4], figure=row[5], unit=row[6])
            for row in rows
            if len(row) > 6
        }


@pytest.fixture(scope="module")
def two_cores(shared_work):
    return shared_work.build("two_cores.c", "-O1", "-g", "-fno-omit-frame-pointer")


def names_on(name, event):
    return [f"{pmu}/{event}/" for pmu in HYBRIDS[name]] if name in HYBRIDS else [event]


@on_all_models
@on_all_kernels
def test_stat_counts_each_cycle_once(work, two_cores, name, kernel):
    rows = Model(work, name, kernel).stat(two_cores)
    cycles = [rows[event] for event in names_on(name, "cycles")]
    total = sum(int(row.count) for row in cycles)

    assert total == pytest.approx(float(rows["task-clock"].count) * 1e6, rel=0.02)
    assert all(row.unit == "GHz" and 0.97 < float(row.figure) < 1.03 for row in cycles)
    for row in (rows[event] for event in names_on(name, "instructions")):
        assert row.unit == "insn per cycle" and 0.97 < float(row.figure) < 1.03
    if name in HYBRIDS:
        assert int(cycles[0].count) < int(cycles[1].count) > 0.088e9
        assert float(cycles[1].share) == pytest.approx(100 * int(cycles[1].count) / total, abs=1)


@pytest.mark.parametrize("name", HYBRIDS)
def test_one_kind_alone_is_not_scaled_up(work, two_cores, name):
    first = names_on(name, "cycles")[0]
    rows = Model(work, name).stat("-e", f"task-clock,{first}", two_cores)
    assert list(rows) == ["task-clock", first]
    assert 0.028e9 < int(rows[first].count) < float(rows["task-clock"].count) * 1e6 - 0.088e9


def test_an_event_that_one_kind_lacks_is_not_scaled_up(work, two_cores):
    rows = Model(work, "alder-lake").stat("-e", "task-clock,L1-dcache-load-misses", two_cores)
    count = int(rows["cpu_core/L1-dcache-load-misses/"].count)
    assert 0.028e9 < count < float(rows["task-clock"].count) * 1e6 - 0.088e9


def test_hybrid_merge_pairs_each_event_once(work, two_cores):
    events = (
        "task-clock,{cycles,instructions},{cycles,branches},L1-dcache-loads,L1-dcache-load-misses"
    )
    done = Model(work, "alder-lake").perk("stat", "-x;", "--hybrid-merge", "-e", events, two_cores)
    clock, *rows = (line.split(";") for line in done.stderr.splitlines() if ";" in line)

    assert [row[2] for row in rows] == [
        *("cycles", "instructions", "cycles", "branches", "L1-dcache-loads"),
        *(f"{pmu}/L1-dcache-load-misses/" for pmu in HYBRIDS["alder-lake"]),
    ]
    assert [int(row[0]) for row in rows[:5]] == pytest.approx([float(clock[0]) * 1e6] * 5, rel=0.02)
    assert rows[5][6] == "" and rows[6][0] == "<not supported>"


@pytest.mark.parametrize("flags, count", [([], 1), (["--no-merge"], 2)])
def test_memory_controllers_share_a_line(work, flags, count):
    model = Model(work, "skylake-server")
    for pmu in "uncore_imc_0", "uncore_imc_1":
        model.change_sysfs(f"bus/event_source/devices/{pmu}/type", "99")  # so nothing is opened
    rows = model.stat("-e", "cas_count_read", *flags, "true")
    assert len(rows) == count and ("cas_count_read" in rows) == (count == 1)


def test_a_cluster_that_is_offline(work, two_cores):
    model = Model(work, "big-little")
    model.change_sysfs("bus/event_source/devices/armv8_cortex_a76/cpus", "4-7")
    model.perk("record", two_cores)
    assert "on_first" in work.perf("script", "-F", "ip,sym").stdout


def test_one_kind_that_is_left_is_no_hybrid(work):
    model = Model(work, "alder-lake")
    model.change_sysfs("bus/event_source/devices/cpu_atom/cpus", "")
    assert list(model.stat("-e", "cycles,mem-loads", "true")) == ["cycles", "mem-loads"]
    assert "offline" in model.error("stat", "-e", "cpu_atom/cycles/", "true")


def test_a_kind_without_cycles_leaves_the_clock(work):
    model = Model(work, "big-little", "6.1")
    model.perk("list", "hw")
    (
        work
        / model.env["SYSFS_PATH"]
        / "bus/event_source/devices/armv8_cortex_a76/events/cpu_cycles"
    ).unlink()
    assert "using cpu-clock" in model.perk("record", "true").stderr
    assert work.perf("evlist").stdout.split()[0] == "cpu-clock"


@pytest.mark.parametrize("name", HYBRIDS)
def test_hybrid_merge(work, two_cores, name):
    rows = Model(work, name).stat("--hybrid-merge", two_cores)
    assert not [event for event in rows if "/" in event]
    assert int(rows["cycles"].count) == pytest.approx(float(rows["task-clock"].count) * 1e6, 0.02)
    assert float(rows["cycles"].share) > 99 and 0.97 < float(rows["cycles"].figure) < 1.03
    assert rows["instructions"].unit == "insn per cycle"


@pytest.mark.parametrize(
    "name, events",
    [
        ("skylake-server", "cycles,cpu/instructions/"),
        ("alder-lake", "cpu_atom/cpu-cycles/,cpu_atom/instructions/"),
        ("neoverse", "cpu_cycles,armv8_pmuv3_0/inst_retired/"),
        ("big-little", "cycles,inst_retired"),
    ],
)
def test_a_pmus_own_names_give_figures_too(work, two_cores, name, events):
    rows = Model(work, name).stat("-e", events, two_cores)
    assert {row.unit for event, row in rows.items() if "inst" in event} == {"insn per cycle"}


@pytest.mark.parametrize("name", HYBRIDS)
@pytest.mark.parametrize("flags", [[], ["--hybrid-merge"]])
def test_saved_counts_have_the_same_figures(work, two_cores, name, flags):
    words = ["record", "-o", "perf.data", "-x;", *flags, two_cores]
    live = Model(work, name).perk("stat", *words).stderr
    saved = work.perk("stat", "report", "-x;", *flags).stderr
    assert re.findall(".*(?:cyc|ins).*", saved) == re.findall(".*(?:cyc|ins).*", live) != []


@on_all_models
@on_all_kernels
def test_record_samples_every_core(work, two_cores, name, kernel):
    model = Model(work, name, kernel)
    assert "cpu-clock" not in model.perk("record", two_cores).stderr

    is_precise = name != "zen-4" or kernel == "7.2"  # Arm's driver ignores it
    assert [attr.cpu for attr in sorted(model.attrs(), key=lambda attr: attr.cpu)] == [0, 1]
    assert {attr.precise_ip > 0 for attr in model.attrs()} == {is_precise}
    assert {bool(attr.read_format & FORMAT_LOST) for attr in model.attrs()} == {kernel != "5.10"}
    functions = work.perk("script", "-F", "ip,sym").stdout.split()
    assert 30 < functions.count("on_first") < functions.count("on_second")


@on_all_models
def test_flamegraph_has_every_core(work, two_cores, name):
    model = Model(work, name)
    model.perk("flamegraph", "-o", "graph.svg", two_cores)

    graph = (work / "graph.svg").read_text()
    shares = dict(re.findall(r"<title>(on_\w+)\n([\d.]+)% total", graph))
    assert 5 < float(shares["on_first"]) < float(shares["on_second"]), shares
    assert {attr.precise_ip for attr in model.attrs()} == {0}  # as stacks are copied


@on_all_models
def test_top_has_every_core(work, two_cores, name):
    shown = Model(work, name).perk("top", "--stdio", "-d", "5", "--", two_cores).stdout
    assert "cycles" in shown and "on_first" in shown and "on_second" in shown


@on_all_models
@pytest.mark.parametrize("kernel", ["6.1", "7.2"])
def test_list_and_doctor_find_the_counters(work, name, kernel):
    model = Model(work, name, kernel)
    listed = model.perk("list", "hw").stdout
    assert "cpu-cycles OR cycles" in listed and "instructions" in listed
    assert ("stalled-cycles-backend" in listed) == (name in ("neoverse", "big-little"))

    report = model.perk("doctor").stdout
    assert "[yes]  count hardware events" in report and "[yes]  sample hardware events" in report
    is_precise = name in X86 and (name != "zen-4" or kernel == "7.2")
    assert ("[yes]  sample precisely" in report) == is_precise


@on_all_models
def test_an_ordinary_user(work, two_cores, name):
    model = Model(work, name, paranoid=2)
    rows = model.stat("true")
    assert all(f"{event}u" in rows or f"{event}:u" in rows for event in names_on(name, "cycles"))
    assert "user space only" in model.perk("record", "-g", "true").stderr
    assert [attr.exclude_kernel for attr in model.attrs()] == [1, 1]


def groups_of(model):
    """The codes of the large cores' events, by group."""
    groups = []
    for attr in model.attrs():
        if attr.type == RAW or attr.type == 0 and attr.config >> 32 in (0, RAW):
            if attr.cpu > 0:
                continue
            groups += [] if attr.is_member else [[]]
            groups[-1].append(attr.config & 0xFFFF)
    return groups


@pytest.mark.parametrize("name", ["sapphire-rapids", "alder-lake"])
@pytest.mark.parametrize(
    "flags, groups",
    [
        ("-e topdown-retiring", [[SLOTS, RETIRING]]),
        ("-e topdown-retiring,cycles -e topdown-bad-spec", [[SLOTS, RETIRING, BAD_SPEC], [0]]),
        ("-e topdown-retiring,cycles,slots", [[0], [SLOTS, RETIRING]]),
        ("-e {cycles,topdown-retiring,slots}", [[SLOTS, 0, RETIRING]]),
        ("-e {cycles,topdown-retiring}:D", [[SLOTS, 0, RETIRING]]),
        ("-e topdown-retiring:u,topdown-retiring:k", [[SLOTS, RETIRING]] * 2),
    ],
)
def test_topdown_events_are_led_by_slots(work, name, flags, groups):
    model = Model(work, name)
    assert "not supported" not in model.perk("stat", *flags.split(), "true").stderr
    assert groups_of(model) == groups


def test_topdown_events_are_read_by_another_events_samples(work, two_cores):
    model = Model(work, "sapphire-rapids")
    assert "'{cycles,topdown-retiring}:S'" in model.error("record", "-etopdown-retiring", "true")

    model.perk("record", "-e", "{cycles,topdown-retiring}:S", two_cores)
    samplers = [attr.config for attr in model.attrs() if attr.samples]
    assert groups_of(model) == [[SLOTS, 0, RETIRING]] and samplers == [0, 0]
    events = work.perk("script", "-F", "event").stdout
    assert events.split() == work.perf("script", "-F", "event").stdout.split()
    assert events.count("topdown-retiring") > 100
    assert "only cycles" in work.perk("export", "--format", "folded").stderr


@pytest.mark.parametrize(
    "name, event, groups",
    [
        ("sapphire-rapids", "cpu/mem-loads,ldlat=30/P", [[MEM_LOADS_AUX, MEM_LOADS]]),
        ("sapphire-rapids", "{mem-loads-aux,mem-loads}:P", [[MEM_LOADS_AUX, MEM_LOADS]]),
        ("alder-lake", "mem-loads:pp", [[MEM_LOADS_AUX, MEM_LOADS]]),
        ("skylake-server", "mem-loads:P", [[MEM_LOADS]]),
    ],
)
def test_loads_get_the_event_that_they_need(work, two_cores, name, event, groups):
    model = Model(work, name)
    model.perk("record", "-d", "-W", "-e", event, two_cores)
    assert groups_of(model) == groups
    assert all(attr.precise_ip for attr in model.attrs() if attr.config == MEM_LOADS)
    assert "on_first" in work.perk("export", "--format", "folded").stdout


def test_ibs_costs_only_the_bit_that_it_refuses(work):
    model = Model(work, "zen-4", "6.12")
    model.perk("record", "-e", "cycles:pp", "true")
    assert {
        (a.precise_ip, a.exclude_guest, a.read_format & FORMAT_LOST) for a in model.attrs()
    } == {(2, 0, FORMAT_LOST)}
    assert re.search(r"MMAP2.*<[0-9a-f]{40}>", work.perf("script", "--show-mmap-events").stdout)


def test_ibs_leaves_out_the_kernel_only_where_its_driver_can(work):
    old, new = Model(work, "zen-4", "6.12"), Model(work, "zen-4", "6.14")
    assert "leave out u and k" in old.error("record", "-e", "cycles:upp", "true")
    assert "only cycles" in old.error("record", "-e", "instructions:pp", "true")
    assert "use -a" in Model(work, "zen-4", "6.1").error("record", "-e", "cycles:pp", "true")
    new.perk("record", "-e", "cycles:upp", "true")
    assert {(a.precise_ip, a.exclude_kernel, a.config2) for a in new.attrs()} == {(2, 1, 1)}


@pytest.mark.parametrize("count, leaders", [(6, 1), (8, 2)])
def test_an_old_kernel_splits_a_weak_group_only_if_it_must(work, count, leaders):
    model = Model(work, "zen-4", "5.10")
    group = ",".join(f"r{code}" for code in range(1, count + 1))
    model.perk("record", "-e", f"{{{group}}}:W", "true")
    assert len(groups_of(model)) == leaders
    if leaders > 1:
        assert "does not fit" in model.error("record", "-e", f"{{{group}}}", "true")


def test_precision_that_is_asked_for_stays_with_stack_copies(work):
    model = Model(work, "skylake-server")
    assert (
        "wrong stacks" in model.perk("record", "-ecycles:pp", "--call-graph=dwarf", "true").stderr
    )
    assert {attr.precise_ip for attr in model.attrs()} == {2}
    model.perk("record", "-ecycles:P", "--call-graph=dwarf", "true")
    assert {attr.precise_ip for attr in model.attrs()} == {0}


@pytest.mark.parametrize("command", ["stat", "record", "doctor"])
def test_cap_perfmon_is_not_advised_where_it_does_not_help(work, command):
    (work / "proc/sys/kernel").mkdir(parents=True)
    (work / "proc/sys/kernel/perf_event_paranoid").write_text("3\n")
    model = Model(work, "skylake-server", paranoid=3)
    env = model.env | {"PROC_PATH": str(work / "proc")}
    preload = f"LD_PRELOAD={env.pop('LD_PRELOAD')}"
    words = [command] if command == "doctor" else [command, "-o", "out", "true"]

    drop = [need("setpriv"), "--bounding-set=-sys_admin", shutil.which("env"), preload]
    done = work.run(*drop, PERK, *words, env=env, status=None)
    said = done.stdout + done.stderr
    assert done.returncode and "CAP_SYS_ADMIN" in said and "or CAP_PERFMON" not in said
    assert "kernel.perf_event_paranoid=2" in said


@pytest.mark.parametrize(
    "name, event, places",
    [
        ("alder-lake", "both", {(4, 0x11, 0), (10, 0x22, 1)}),
        ("alder-lake", "atomic", {(10, 0x33, 1)}),
        ("alder-lake", "large::both", {(4, 0x11, 0)}),
        ("skylake-server", "imc0::reads", {(13, 0x44, 0)}),
        ("big-little", "large::both", {(8, 0x11, 0), (9, 0x11, 1)}),
        ("big-little", "large::odd", None),
    ],
)
def test_a_vendors_event_counts_where_its_pmu_does(work, name, event, places):
    need_library("libpfm4")
    unused = "strerror get_event_next get_event_info get_event_attr_info".split()
    aliases = (f"-Wl,--defsym=pfm_{call}=pfm_initialize" for call in unused)
    work.build("fake_pfm.c", "-shared", "-fPIC", *aliases, name="libpfm.so.4")
    model = Model(work, name)
    model.env["LD_LIBRARY_PATH"] = str(work.folder)

    if places is None:
        assert "armv8_cortex_a55/r155/" in model.error("stat", "-e", event, "true")
    else:
        model.perk(*(["stat"] if "imc" in event else ["record", "-c9999"]), "-e", event, "true")
        assert {(attr.type, attr.config, attr.cpu) for attr in model.attrs()} == places


def essence(attrs):
    """Without what the two choose differently on purpose: exclude_guest, and newer bits."""
    return {(a.type, a.config, a.config1, a.cpu, a.is_member, a.precise_ip) for a in attrs}


@pytest.mark.parametrize(
    "name, words",
    [
        *((name, "stat -e cycles,instructions,branch-misses,L1-dcache-loads") for name in X86),
        *((name, "record -e cycles,instructions") for name in X86),
        ("skylake-server", "record -e cycles:pp,cpu/mem-loads,ldlat=31/P -d"),
        ("sapphire-rapids", "stat -e {slots,topdown-retiring,topdown-bad-spec}"),
        ("neoverse", "stat -e cycles,armv8_pmuv3_0/inst_retired/,r11"),
    ],
)
def test_attrs_are_those_of_perf(work, name, words):
    model = Model(work, name, "6.1")
    command, *flags = words.split()
    model.perk(command, *flags, "-o", "out", "true")
    ours = essence(model.attrs())
    model.perf(command, *flags, "-o", "out", "true")
    assert ours and ours <= essence(model.attrs())  # perf also opens events to probe the kernel


@pytest.mark.parametrize("flags", ["--cputype atom", "--pmu-filter cpu_atom"])
def test_one_kind_of_core_is_chosen(work, two_cores, flags):
    model = Model(work, "alder-lake")
    rows = model.stat(*flags.split(), "-e", "task-clock,{cycles,instructions}", two_cores)
    assert list(rows) == ["task-clock", "cpu_atom/cycles/", "cpu_atom/instructions/"]
    assert 0.088e9 < int(rows["cpu_atom/cycles/"].count) < float(rows["task-clock"].count) * 1e6
    assert "no PMU 'cpu_tiny'" in model.error("stat", "--cputype", "tiny", "true")


@pytest.mark.parametrize("flag", ["--unit=cpu_atom", "--cputype=atom"])
def test_list_of_one_kind_of_core(work, flag):
    names = Model(work, "alder-lake").perk("list", "--raw-dump", flag, "pmu").stdout
    assert {name.split("/")[0] for name in names.split()} == {"cpu_atom"}
