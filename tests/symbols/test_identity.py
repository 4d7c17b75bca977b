"""Which file a process had mapped: namesakes, twins, overwritten, deleted and contained ones."""

import itertools
import os
import re
import shutil
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.lookup import build_id, functions
from support.perfdata import PerfData, Record
from support.tools import AS_USER, PERK, need, need_library

EVENT = ("-e", "cpu-clock:u")
SHARED_ID = "-Wl,--build-id=0x" + "5a" * 20
NOBODY = 65534
PAGE = os.sysconf("SC_PAGESIZE")


@pytest.fixture(scope="module")
def host(shared_work):
    shared_work.need_perf_events()
    return shared_work.build("plugin_host.c")


def plugin(work, name, *flags):
    flags = ("-O1", "-g", "-shared", "-fPIC", f"-DHOT={name}_loop", *flags)
    return work.build("plugin_loop.c", *flags, name=name)


def program(work, name, *flags):
    work.need_perf_events()
    return work.build("one_hot_function.c", f"-DHOT={name}_loop", *flags, name=name)


def record(work, *words, name="perf.data", **options):
    return work.perk("record", "-o", name, *EVENT, *words, **options)


def loops(work, *flags, name="perf.data", **options):
    """The hot functions that are named, and the notes."""
    done = work.perk("script", "-i", name, "-F", "ip,sym", *flags, **options)
    return set(re.findall(r"(\w+)_loop", done.stdout)), done.stderr


def loops_by_thread_name(work):
    lines = work.perk("script", "-F", "comm,ip,sym").stdout
    return set(re.findall(r"(\w+) +\w+ (\w+)_loop", lines))


@pytest.mark.parametrize("how", ["overwrite", "backdate"])
@pytest.mark.parametrize("link", ["none", "sha1"])
def test_a_plugin_that_is_overwritten(work, host, how, link):
    for name in "alpha", "omega":
        plugin(work, name, f"-Wl,--build-id={link}")
    record(work, host, how, "alpha", 20, "omega", 100, "alpha", 20, "omega", 100)
    assert loops_by_thread_name(work) - {("alpha", "alpha")} == {("omega", "omega")}


def test_a_plugin_that_is_overwritten_under_perf(work, host):
    plugin(work, "alpha"), plugin(work, "omega")
    work.perf_record(*EVENT, "sh", "-c", f"{host} overwrite alpha 2000 omega 100")
    assert loops_by_thread_name(work) == {("omega", "omega")}
    assert "plugin.so was overwritten during the recording" in loops(work)[1]


def record_with_perf_cache(work, *words):
    work.perf("record", "-q", "--no-bpf-event", *AS_USER, *EVENT, "-o", "perf.data", *words)


@pytest.mark.parametrize("change", ["mv omega alpha", "rm alpha; cp omega alpha"])
def test_a_copy_of_perfs_recording_outlasts_a_rebuild(work, change):
    alpha, _ = program(work, "alpha"), program(work, "omega", "-O2")
    record_with_perf_cache(work, alpha)
    work.run("sh", "-c", f"{change}; cp perf.data copy")
    work.perk("inject", "-i", "perf.data", "-o", "injected")
    work.perk("archive")
    for name in "copy", "injected", "perf.data.bundle":
        assert loops(work, name=name) == ({"alpha"}, "")


def test_a_flag_that_was_meant_for_another_recorder(work):
    """The kernel leaves MISC_MMAP_BUILD_ID set once any event on the CPU has asked for ids."""
    path = work.perf_record(*EVENT, program(work, "alpha"))
    plain, flagged = (struct.pack("IH", 10, misc) for misc in (0x0002, 0x4002))
    assert plain in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(plain, flagged))
    assert loops(work) == ({"alpha"}, "")


def test_the_time_of_a_copy_is_not_the_end_of_its_recording(work):
    alpha = program(work, "alpha")
    work.perf_record(*EVENT, alpha)
    time.sleep(1.5 + time.monotonic() / 10000)  # what the recording's clock can be off by
    alpha.touch()
    time.sleep(0.05)
    shutil.copy(work / "perf.data", work / "copy")
    assert loops(work, name="copy") == ({"alpha"}, "")


@pytest.mark.parametrize("change, names", [("cp -p omega alpha", set()), ("ln alpha a", {"alpha"})])
@pytest.mark.parametrize("first", ["alpha", "omega"])
def test_an_old_time_does_not_hide_an_overwrite_from_perfs_stream(work, first, change, names):
    for name in sorted(["alpha", "omega"], key=first.__ne__):
        program(work, name)
    with open(work / "perf.data", "wb") as stream:
        work.perf("record", "-q", "--no-bpf-event", *EVENT, "-o", "-", "./alpha", stdout=stream)
    time.sleep(0.05)
    work.run("sh", "-c", change)
    found, notes = loops(work)
    assert found == names and ("alpha was written to" in notes) == (not names)


def test_a_plugin_that_is_backdated_under_perf(work, host):
    plugin(work, "alpha"), plugin(work, "omega")
    work.perf_record(*EVENT, host, "backdate", "alpha", 2000, "omega", 100)
    assert loops_by_thread_name(work) == {("omega", "omega")}


@pytest.mark.parametrize("unloads", [False, True])
def test_after_a_loss_only_what_can_have_been_unloaded_has_no_names(work, unloads):
    linked, loaded = plugin(work, "linked"), plugin(work, "loaded")
    source = "int dlclose(void *);" if unloads else "int dlclose(void *p) { return 0; }"
    source += "void own_loop(void) {} int main(void) { return dlclose(0); }"
    words = ("-xc", "-", "-o", "own", "-L.", "-Wl,--no-as-needed", "-l:linked")
    work.run(need("gcc"), *words, input=source)

    data = PerfData()
    event = data.add_event()
    data.comm(pid=7, name="before")
    addresses = []
    for index, path in enumerate([work / "own", linked, loaded], 1):
        data.mmap2(pid=7, start=index << 32, size=1 << 20, path=path)
        addresses.append((index << 32) + functions(work, path)[f"{path.name}_loop"])
    for name in "before", "after", "again":
        data.comm(pid=7, name=name)
        if name == "after":
            data.side_band(Record.LOST, data.words(event.id, 5), 7, 7, None)
        if name == "again":
            data.mmap2(pid=7, start=3 << 32, size=1 << 20, path=loaded)
        for address in addresses:
            data.sample(event, pid=7, ip=address)
    data.write(work / "perf.data")

    every = set(itertools.product(["before", "after", "again"], ["own", "linked", "loaded"]))
    assert every - loops_by_thread_name(work) == ({("after", "loaded")} if unloads else set())
    assert ("may have been unloaded" in loops(work)[1]) == unloads


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("full", ["debuglink", "folder"])
def test_local_names_come_back_after_strip_x(work, full, when):
    hot = program(work, "hot", "-g")
    (work / "copies").mkdir()
    shutil.copy(hot, work / "copies")
    work.run(need("objcopy"), "--only-keep-debug", hot, "hot.debug")
    link = ["--add-gnu-debuglink=hot.debug"] if full == "debuglink" else []
    if when == "before":
        work.run("objcopy", "-x", *link, hot)
    record(work, "-N", hot)
    if when == "after":
        work.run("objcopy", "-x", *link, hot)
    assert loops(work, *([] if link else ["--symbol-dir=copies"])) == ({"hot"}, "")
    if not link:
        hot.unlink()
        assert loops(work, "--symbol-dir=copies") == ({"hot"}, "")


def test_global_names_stay_after_strip_x(work):
    hot = program(work, "hot", "-Dstatic=")
    record(work, "-N", hot)
    work.run(need("strip"), "-x", hot)
    assert loops(work) == ({"hot"}, "")


def test_a_program_that_is_renamed_as_it_starts(work):
    program(work, "hot", "-Wl,--build-id=none")
    wait = "until [ /proc/$!/exe -ef hot ]; do :; done; sleep 0.02"
    record(work, "sh", "-c", f"sleep 0.3; ./hot & {wait}; mv hot other; wait")
    assert loops(work) == ({"hot"}, "")


@pytest.mark.parametrize("flags", [(), ("-O2",)], ids=["only names differ", "code differs"])
def test_two_programs_with_one_build_id(work, flags):
    alpha, omega = program(work, "alpha", SHARED_ID), program(work, "omega", SHARED_ID, *flags)
    record(work, alpha, name="alpha.data")
    record(work, omega)
    work.perf_record(*EVENT, omega, name="theirs.data")
    omega.unlink()
    assert loops(work)[0] == {"omega"}
    assert loops(work, name="theirs.data")[0] == set()

    alpha.rename(omega)
    assert (loops(work, name="alpha.data")[0], loops(work)[0]) == ({"alpha"}, {"omega"})
    work.perk("buildid-cache", "--purge", omega)
    names, notes = loops(work, "--symbol-dir=.")
    assert not names and "another program with the build-id" in notes


def test_two_programs_with_one_size_and_time(work):
    alpha, omega = (program(work, name, "-Wl,--build-id=none") for name in ("alpha", "omega"))
    os.utime(alpha, (1, 1)), os.utime(omega, (1, 1))
    assert alpha.stat().st_size == omega.stat().st_size
    record(work, "-N", alpha)
    omega.rename(alpha)
    assert loops(work)[0] == set()


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
def test_a_stripped_twin_does_not_keep_the_full_program_out(work, strip):
    full = program(work, "full", "-g")
    work.run(need("strip"), strip, full, "-o", "twin")
    record(work, work / "twin", name="twin.data")
    record(work, full)
    (work / "twin").rename(full)
    lines = work.perk("script", "-F", "ip,sym,srcline").stdout
    assert "full_loop" in lines and "one_hot_function.c:" in lines


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_program_can_be_split_after_its_recording(work, linker):
    need(f"ld.{linker}")
    full = program(work, "full", "-g", f"-fuse-ld={linker}", "-Wl,--build-id")
    record(work, "-N", full)
    work.run(need("objcopy"), "--only-keep-debug", full, "full.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=full.debug", full)
    assert loops(work) == ({"full"}, "")


@pytest.mark.parametrize(
    "how, flags",
    [
        ("memfd", ""),
        ("memfd", "-Wl,--build-id=none"),
        ("delete", ""),
        ("delete", "-Wl,--build-id=none,--hash-style=sysv"),
        ("delete", "-fuse-ld=lld"),
    ],
)
def test_a_library_without_a_path_for_an_ordinary_user(work, host, how, flags):
    if "lld" in flags:
        need("ld.lld")
    plugin(work, "hidden", "-fomit-frame-pointer", *flags.split())
    shutil.copy(host, work / "host"), shutil.copy(PERK, work / "perk")
    as_user = ()
    if os.geteuid() == 0:
        os.chown(work.folder, NOBODY, NOBODY)
        as_user = (need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    # The folders above may be closed to that user.
    home = {"HOME": "/proc/self/cwd"}
    command = ("--call-graph", "dwarf,1024", "-F500", "./host", how, "hidden", 100)
    work.run(*as_user, "./perk", "record", "-o", "perf.data", *EVENT, *command, env=home)
    (work / "hidden").unlink()
    stacks = work.run(*as_user, "./perk", "script", "-F", "ip,sym", env=home).stdout
    assert re.search(r" hidden_loop\n\s+\w+ run\n", stacks)


def contain(work, start, names):
    """Puts libraries into one file, each on a page, and returns the words that run them."""
    contents, words = bytearray(start), []
    for name in names:
        library = plugin(work, name)
        contents += bytes(-len(contents) % PAGE)
        offsets = [len(contents) + functions(work, library)[f] for f in (f"{name}_loop", "run")]
        words += [f"pack:{min(offsets) // PAGE * PAGE}:{offsets[1]}", 100]
        contents += library.read_bytes()
        library.unlink()
    (work / "pack").write_bytes(contents + bytes(2 * PAGE))
    return words


def test_libraries_inside_another_file(work, host):
    words = contain(work, b"PK\3\4", ["alpha", "omega"])
    record(work, "--call-graph", "dwarf,1024", "-F500", host, "inside", *words)
    work.perf_record(*EVENT, host, "inside", *words, name="theirs.data")
    assert loops(work, name="theirs.data")[0] == {"alpha", "omega"}
    stacks = work.perk("script", "-F", "ip,sym").stdout
    assert re.search(r" omega_loop\n\s+\w+ run\n", stacks)
    assert stacks.rindex("alpha_loop") < stacks.index("omega_loop")

    (work / "pack").unlink()
    work.perk("archive")
    work.perk("buildid-cache", "--purge-all")
    lines = work.perk("script", "-i", "perf.data.bundle", "-F", "ip,sym,srcline").stdout
    assert re.search(r"omega_loop\n\s+plugin_loop.c:1[0-2]\b", lines)


def test_annotating_a_library_inside_another_file(work, host):
    need_library("capstone")
    record(work, host, "inside", *contain(work, b"PK\3\4", ["alpha"]))
    assert "volatile int i" in work.perk("annotate", "--stdio", "alpha_loop").stdout


def test_perf_lists_the_binaries(work):
    hot = program(work, "hot")
    record(work, hot)
    assert f"{build_id(work, hot)} {hot}\n" in work.perf("buildid-list").stdout


def test_a_listed_id_does_not_go_to_a_successor_without_one(work):
    program(work, "alpha"), program(work, "omega", "-Wl,--build-id=none")
    record(work, "sh", "-c", "mv alpha run; ./run; mv omega run; ./run")
    assert loops(work)[0] == {"alpha", "omega"}


@pytest.mark.parametrize(
    "setting, cause",
    [({"PERK_STORE_SIZE": "1K"}, "raise PERK_STORE_SIZE"), ({"XDG_CACHE_HOME": "/proc/x"}, "XDG")],
)
def test_a_store_that_keeps_nothing_says_so(work, setting, cause):
    notes = record(work, program(work, "hot"), env=setting).stderr
    assert notes.count("is not kept") == 1 and cause in notes


@pytest.mark.parametrize("apart", ["debuglink", "dwz", "dwo", "dwp"])
def test_a_bundle_has_the_debug_information(work, apart):
    work.need_perf_events()
    flags = {"debuglink": ["-Wl,--build-id=none"], "dwz": []}.get(apart, ["-gsplit-dwarf"])
    (work / "build").mkdir()
    (work / "hot.c").write_text(
        "#include <time.h>\n"
        "static inline void inner_loop(void) { for (volatile int i = 0; i < 999999; i++); }\n"
        "int main(void) { while (clock() < 100000) inner_loop(); }\n"
    )
    work.run(need("gcc"), "-O2", "-gdwarf-4", *flags, "hot.c", "-o", "build/hot")
    if apart == "debuglink":
        work.run(need("objcopy"), "--only-keep-debug", "build/hot", "build/hot.debug")
        work.run("objcopy", "--strip-all", "--add-gnu-debuglink=build/hot.debug", "build/hot")
    elif apart == "dwz":
        shutil.copy(work / "build/hot", work / "build/twin")
        work.run(need("dwz"), "-m", work / "build/shared", "build/hot", "build/twin")
    elif apart == "dwp":
        work.run(need("llvm-dwp"), "-e", "build/hot", "-o", "build/hot.dwp")
        next(work.folder.rglob("*.dwo")).unlink()
    record(work, "-N", "-g", "build/hot")
    work.perk("archive")
    shutil.rmtree(work / "build")
    assert loops(work, "--inline", name="perf.data.bundle")[0] == {"inner"}


def test_text_that_was_moved_before_the_recording(work):
    work.need_perf_events()
    (work / "stopped_clock.c").write_text("long clock(void) { return 0; }")
    moved = work.build("moved_text.c", "-O2", "stopped_clock.c")
    with subprocess.Popen([moved], env={}) as process:
        try:
            maps = Path(f"/proc/{process.pid}/maps")
            while not re.search(r"r-xp 0+ 00:00 0 *\n", maps.read_text()):
                time.sleep(0.01)
            record(work, "-p", process.pid, "sleep", "0.3")
        finally:
            process.kill()
    names = Counter(work.perk("script", "-Fip,sym").stdout.split()[1::2])
    assert names["moved_loop"] > 0.8 * names.total()
