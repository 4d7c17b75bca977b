"""Probes record the values that a program is known to have, in -e and through `perk probe`."""

import os
import re
import shutil
from pathlib import Path
from platform import machine

import pytest

from support.tools import TESTS, as_root, need, need_library

pytestmark = as_root
DEFINITIONS = Path("/sys/kernel/tracing/dynamic_events")
SOURCE = (TESTS / "programs/probe_values.c").read_text().splitlines()
BUILDS = [
    "gcc -O0",
    "gcc -O2",
    "gcc -O2 -gdwarf-4",
    "gcc -O2 -gsplit-dwarf",
    "gcc -O2 -flto",
    "clang -O0",
    "clang -O2 -fno-unroll-loops",
]


def build(work, how="gcc -O2", source="probe_values.c"):
    work.need_perf_events()
    if not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip("this kernel has no uprobes")
    if machine() == "x86_64":
        need_library("Zydis")
    compiler, *flags = how.split()
    return work.build(source, "-g", *flags, compiler=compiler, name="values")


@pytest.fixture
def values(work):
    yield build(work)
    assert str(work.folder) not in DEFINITIONS.read_text()


@pytest.fixture
def group(work):
    name = f"test{os.getpid()}"
    yield name
    work.perk("probe", "-d", f"{name}:*", status=None)


def fields(work, events, *flags, reader="perf"):
    """What follows the address in each sample."""
    work.perk("record", "-e", events, *flags, "./values")
    return re.findall(r"\) (.*)", getattr(work, reader)("script", "-F", "trace").stdout)


def counts(work, events):
    said = work.perk("stat", "-x,", "-e", events, "./values").stderr
    return {name: int(count) for count, name in re.findall(r"^(\d+),,([^,]*)", said, re.M)}


@pytest.mark.parametrize("how", BUILDS)
def test_parameters_members_strings_and_results(work, how):
    build(work, how)
    members = "item->name:string item->next->tag:string item->next->high c=item->next->codes[1]"
    events = (
        f"uprobe:./values:visit count level {members},uretprobe:./values:visit $retval,"
        "uprobe:./values:many a f g h last,uretprobe:./values:name_of name=$retval:string"
    )
    expected = []
    for count in 1, 2, 3:
        expected += [f'count={count} level=-7 name="first" tag="two" high=17 c=4']
        expected += [f"retval={count - 100}"]
    assert fields(work, events) == [*expected, "a=1 f=6 g=7 h=8 last=-1", 'name="second"']


@pytest.mark.parametrize("how", [how for how in BUILDS if "lto" not in how])  # it only computes one
def test_each_inlined_copy_has_its_own_argument(work, how):
    build(work, how)
    assert fields(work, "uprobe:./values:scaled value") == [f"value={n}" for n in (10, 11, 12, 42)]


def test_inlined_copies_count_unless_they_are_left_out(work, values):
    event = "uprobe:./values:both_ways"
    assert list(counts(work, f"{event},{event}/no-inlines/,{event}+0").values()) == [2, 1, 1]
    assert '"count":1,' in work.perk("latency", "-j", "-e", event, values).stdout.replace(" ", "")


@pytest.mark.parametrize("how", ["g++ -O0", "g++ -O2", "clang++ -O2"])
def test_members_of_base_classes_and_references(work, how):
    build(work, how, "probe_members.cpp")
    events = "uprobe:./values:shop::Basket::add this->count this->serial amount s=other.serial"
    assert fields(work, events) == ["count=3 serial=77 amount=5 s=88"]
    assert list(counts(work, "uprobe:./values:shop::taxed").values()) == [1]


@pytest.mark.parametrize("how", ["g++ -O0 -rdynamic", "clang++ -O2"])
def test_names_in_namespaces(work, how):
    build(work, how, "probe_members.cpp")
    hidden = "uprobe:./values:(anonymous namespace)::hidden"
    events = f"{hidden} a=shop::level:s32 shop::cellar::level"
    events += ",uprobe:./values:(anonymous namespace)::Counter::operator() step"
    assert fields(work, events) == ["a=4 level=5", "step=6"]
    assert fields(work, "uprobe:./values:shop::pa? cents") == ["cents=1", "cents=2"]
    assert "several namespaces" in work.perk_error("stat", "-e", f"{hidden} level", "true")


@pytest.mark.parametrize("how", ["gcc -O0", "gcc -O2", "clang -O2"])
def test_a_source_picks_one_of_two_functions_with_a_name(work, how):
    twin = """static __attribute__((noinline)) int twin(int n)
    {
        __asm__ volatile("" : "+r"(n));
        return n + 1;
    }
    """
    (work / "one.c").write_text(twin + "int other(int n) { return twin(n + 10); }")
    (work / "two.c").write_text(twin + "int other(int); int main(int n) { other(twin(n)); }")
    build(work, f"{how} -w {work / 'one.c'}", work / "two.c")
    assert "add @SOURCE" in work.perk_error("stat", "-e", "uprobe:./values:twin", "true")
    events = "uprobe:./values:twin@one.c n,uretprobe:./values:twin@two.c $retval"
    assert fields(work, events) == ["retval=2", "n=12"]
    assert work.perk("probe", "-x", "./values", "-D", "twin@one.c:3").stdout.count("\n") == 1
    assert "two.c:0>" in work.perk("probe", "-x", "./values", "-L", "twin@two.c").stdout
    assert "no function" in work.perk_error("stat", "-e", "uprobe:./values:twin@e.c", "true")


def test_a_parameter_that_clang_drops_moves_no_other(work):
    (work / "drops.c").write_text(
        """static __attribute__((noinline)) void drops(int unused, long kept)
        { __asm__ volatile("" : : "r"(&kept) : "memory"); }
        int main(int n) { drops(n, n + 41); }"""
    )
    build(work, "clang -O2 -w", work / "drops.c")
    done = work.perk("record", "-e", "uprobe:./values:drops kept", "./values", status=None)
    assert "yet to store" in done.stderr or "kept=42" in work.perk("script").stdout


def test_a_stripped_program_has_numbered_arguments(work, values):
    work.run(need("strip"), "-g", values)
    events = "uprobe:./values:many $arg2:s64 $arg9:s64,uretprobe:./values:name_of $retval:string"
    # x86-64 passes the address for a large result first.
    passed = "arg2=1 arg9=8" if machine() == "x86_64" else "arg2=2 arg9="
    found = fields(work, events)
    assert found[0].startswith(passed) and found[1] == 'retval="second"'
    assert "build it with -g" in work.perk_error("stat", "-e", "uprobe:./values:many a", "true")


def test_fields_serve_filters_keys_and_weights_and_stay_text(work, values):
    event = "uprobe:./values:visit count text:string"
    assert fields(work, event, "--filter", 'count > 1 && text == "text"') == ['count=2 text="text"']
    assert fields(work, event, reader="perk")[2] == r'count=3 text="\x1b[31m"'
    report = work.perk("report", "--stdio", "-s", "text", "--weigh-by", "count").stdout
    assert re.search(r"50.00% +text\n", report)
    assert "uprobe:PATH:f n" in work.perk_error("record", "-e", event, "--filter", "x > 1", "true")


def test_a_glob_is_an_event_for_each_function_that_can_be_probed(work, values):
    assert counts(work, "uprobe:./values:*i*t") == {
        "uprobe:./values:visit": 3,
        "uprobe:./values:_init": 1,
    }
    done = work.perk("stat", "-x,", "-e", "uprobe:./values:ma* count", values)
    assert "leaving out many" in done.stderr and "1,,uprobe:./values:main," in done.stderr


def test_a_library_is_found_by_its_bare_name(work, values):
    for name in "libc", "libc.so", "libc.so.6":
        assert fields(work, f"uprobe:{name}:printf $arg2:s32") == ["arg2=0"]
    (work / "lib").mkdir()
    shutil.copy(values, work / "lib/libown.so.1")
    words = "probe", "-x", "libown", "-D", "visit"
    assert "lib/libown.so.1:" in work.perk(*words, env={"LD_LIBRARY_PATH": "lib"}).stdout
    assert "among libraries" in work.perk_error(*words)


@pytest.mark.parametrize("how", ["gcc -O0", "gcc -O2", "clang -O2"])
def test_markers_have_their_arguments_and_raise_their_semaphores(work, how):
    values = build(work, how)
    found = fields(work, "usdt:./values:plain arg1 name=arg2:string arg3")
    assert found == ['arg1=-1 name="first" arg3=-7', 'arg1=9 name="second" arg3=1']
    assert re.match(r"arg1=-1 arg2=0x\w+ arg3=-7$", fields(work, "usdt:./values:plain:u")[0])
    assert fields(work, "usdt:./values:sample:guarded arg1:string") == ['arg1="./values"']
    assert work.run(values).stdout == "0\n"
    names = "usdt:./values:sample:guarded", "usdt:./values:sample:plain"
    assert counts(work, "usdt:./values:*") == dict(zip(names, (1, 2)))
    assert tuple(work.perk("list", "--raw-dump", "usdt:./values").stdout.split()) == names


def test_every_marker_of_postgres_is_read_as_readelf_shows_it(work):
    postgres = need("postgres")
    notes = work.run(need("readelf"), "-n", postgres).stdout
    sites = re.findall(r"Name: (\w+)\n.*\n *Arguments: (.*)", notes)
    lines = work.perk("probe", "-x", postgres, "-D", "%*").stdout.splitlines()
    found = [(re.search(r"/(\w+?)(_\d+)? ", line)[1], line.count("=")) for line in lines]
    assert sorted(found) == sorted((name, operands.count("@")) for name, operands in sites)


@pytest.mark.parametrize(
    "event, cause",
    [
        ("uprobe:./values:visit cuont", "no such variable"),
        ("uprobe:./values:visit item->nope", "no member 'nope'"),
        ("uprobe:./values:visit item[0]", "name a member"),
        ("uprobe:./values:visit item[", "[NUMBER]"),
        ("uprobe:./values:visit count:string", "an array or a pointer"),
        ("uprobe:./values:visit weight", "as floats are"),
        ("uprobe:./values:visit $retval", "a return"),
        ("uprobe:./values:visit $arg0", "count from 1"),
        ("uprobe:./values:visit n=", "[NAME=]VALUE"),
        ("uprobe:./values:visit count:nope", "error_log"),
        ("uprobe:./values:both_ways $arg1", "inlined"),
        ("uprobe:./values:zz*", "no function matches"),
        ("uretprobe:./values:visit count", "only $retval"),
        ("uretprobe:./values:many $retval", "one register"),
        ("uretprobe:./values:scaled", "inlined wherever"),
        ("usdt:./values:absent", "perk list usdt:"),
        ("usdt:./values:plain arg4", "no such argument"),
    ],
)
def test_a_refusal_gives_its_cause(work, values, event, cause):
    assert cause in work.perk_error("stat", "-e", event, "true")


@pytest.mark.parametrize("how", BUILDS[:-1])  # clang -O2 only computes `turn`
def test_a_line_has_its_variables(work, group, how):
    values = build(work, how)
    line = SOURCE.index("        KEEP(turn);") + 1
    for place in "loops:4", f"probe_values.c:{line}":
        work.perk("probe", "-x", values, f"{group}:turn={place}", "turn")
        assert fields(work, f"{group}:turn*") == [f"turn={turn}" for turn in range(3)]
        work.perk("probe", "-d", f"{group}:*")


def test_probes_are_added_listed_used_by_perf_and_removed(work, values, group):
    probes = "-a", f"{group}:v=visit count", "-a", f"{group}:v=visit%return r=$retval"
    assert f"-e {group}:v,{group}:v__return " in work.perk("probe", "-x", values, *probes).stderr
    assert work.perk("probe", "-l", f"{group}:*").stdout.split() == [
        *f"{group}:v (on visit in {values} with count)".split(),
        *f"{group}:v__return (on visit%return in {values} with r)".split(),
    ]
    work.perf_record("-e", f"{group}:*", values)
    found = re.findall(r"\w+=\S+", work.perf("script", "-F", "trace").stdout)
    assert found == "count=1 r=-99 count=2 r=-98 count=3 r=-97".split()

    assert "there already" in work.perk_error("probe", "-x", values, f"{group}:v=main")
    assert f"{group}:v_1" in work.perk("probe", "-fx", values, f"{group}:v=main").stderr
    work.perk_error("probe", "-x", values, "-a", f"{group}:w=main", "-a", "absent")
    assert f"{group}/w" not in DEFINITIONS.read_text()
    assert work.perk("probe", "-d", f"{group}:*").stderr.count("Removed") == 3
    assert "no probe matches" in work.perk_error("probe", "-d", f"{group}:*")


def test_a_dry_run_or_too_many_sites_change_nothing(work, values, group):
    work.perk("probe", "-x", values, f"{group}:kept=main")
    words = "-x", values, "-a", f"{group}:v=visit", "-a", f"{group}:w=loops"
    said = work.perk("probe", "-nv", "--max-probes=2", "-d", f"{group}:*", *words).stderr
    assert re.findall(rf"{group}:(\w+)", said) == ["kept", "v", "w"]
    assert work.perf("probe", "-x", values, "-D", f"{group}:v=visit").stdout in said
    assert "more sites" in work.perk_error("probe", "--max-probes=1", *words)
    assert re.findall(rf"{group}/(\w+)", DEFINITIONS.read_text()) == ["kept"]


@pytest.mark.parametrize(
    "probe",
    ["visit count text:string item->next->id item->tag[1]", "loops:4 turn", "loops+0"],
)
def test_definitions_are_those_of_perf(work, values, probe):
    ours, theirs = (
        run("probe", "-x", values, "-D", f"g:e={probe}").stdout for run in (work.perk, work.perf)
    )
    assert ours == theirs


def test_functions_lines_and_variables_are_listed(work, values):
    def listed(*words):
        return work.perk("probe", "-x", values, *words).stdout.splitlines()

    assert listed("-F", "ma*") == ["main", "many"]
    assert "visit" in listed("-F") and "_start" not in listed("-F")
    start = SOURCE.index("KEPT int loops(int turns)")
    lines = listed("-L", "loops:2-5")
    assert [line[9:] for line in lines[1:]] == SOURCE[start + 2 : start + 6]
    assert [line[:7].strip() for line in lines[1:]] == ["2", "3", "4", "5"]
    assert listed("-L", "scaled:2+1")[1].split() == ["2", "KEEP(value);"]
    assert listed("-V", "visit")[1:] == [
        "\t@<visit+0>",
        "\t\tchar*\ttext",
        "\t\tint\tcount",
        "\t\tstruct item*\titem",
    ]
    assert "has no code" in work.perk_error("probe", "-x", values, "-D", "probe_values.c:3")
    assert "another function" in work.perk_error("probe", "-x", values, "-D", "visit:9")


def test_a_kernel_is_placed_by_its_symbols(work):
    """A program that has _stext stands in for a vmlinux."""
    vmlinux = build(work, "gcc -O2 -no-pie -Wl,--defsym=_stext=_init")
    listing = work.run(need("nm"), vmlinux).stdout
    symbols = {name: int(at, 16) for at, name in re.findall(r"(\w+) \w (\w+)", listing)}
    lines = work.perk(
        "probe", "-k", vmlinux, "-D", "name_of item->id level", "-D", "loops:4"
    ).stdout
    first = "%di" if machine() == "x86_64" else "%x0"
    level = f"level=@_stext+{symbols['level'] - symbols['_stext']}:s32"
    assert lines.startswith(f"p:probe/name_of name_of id=+0({first}):s64 {level}\n")
    distance = int(re.search(r"loops_L4 _stext\+(\d+)", lines)[1])
    assert 0 < symbols["_stext"] + distance - symbols["loops"] < 100


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
def test_a_module_has_the_places_and_values_that_it_would_have_if_linked(work, compiler):
    flags = "-g", "-O2", "-fno-pic", "-fno-asynchronous-unwind-tables", "-ffunction-sections"
    module = work.build("probe_values.c", *flags, "-c", compiler=compiler, name="my-values.ko")
    work.run(compiler, "-no-pie", module, "-o", "linked")
    places = "-V", "loops:4", "-V", "scaled", "-V", "visit"
    listed = work.perk("probe", "-x", "./linked", *places).stdout
    assert work.perk("probe", "-m", module, *places).stdout == listed
    probe = "-D", "loops:4 turn"
    value = work.perf("probe", "-x", "./linked", *probe).stdout.split()[2]
    place = re.search("@<(.*)>", listed)[1]
    line = work.perk("probe", "-m", module, *probe).stdout.splitlines()[0]
    assert line == f"p:probe/loops_L4 my_values:{place} {value}"
    assert "not what the kernel runs" in work.perk_error("probe", "-m", module, "visit")


def test_sources_are_found_in_a_folder(work):
    build(work, f"gcc -O2 -fdebug-prefix-map={TESTS}=/absent/tree")
    words = "probe", "-x", "./values", "-L", "loops:4+1"
    assert "with -s" in work.perk_error(*words)
    assert "KEEP(turn);" in work.perk(*words, "-s", TESTS).stdout


def test_registers_of_another_machine(work):
    program = work.build("probe_values.c", "-g", compiler="aarch64-linux-gnu-gcc")
    text = work.perk("probe", "-x", program, "-D", "many a h last", "-D", "%plain").stdout
    assert " a=%x0:s64 h=%x7:s64 last=+0(%sp):s32\n" in text
    assert re.search(r"arg1=\\0x9:s32 arg2=%x\d+:x64 arg3=\+\d+\(%sp\):s32\n", text)
