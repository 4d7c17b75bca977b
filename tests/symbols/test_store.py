"""Binaries that change or vanish: the right name, or none with the reason."""

import os
import platform
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.lookup import build_id
from support.tools import PERK, need

EVENT = ("-e", "cpu-clock:u")
with_and_without_id = pytest.mark.parametrize("link", ["sha1", "none"])
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


@pytest.fixture(scope="module")
def builds(shared_work):
    shared_work.need_perf_events()
    return {
        (hot, link): shared_work.build(
            "one_hot_function.c", "-g", f"-DHOT={hot}", f"-Wl,--build-id={link}", name=hot + link
        )
        for hot in ("first_build", "other_build")
        for link in ("sha1", "none")
    }


@pytest.fixture
def install(work, builds):
    def install(hot="first_build", link="sha1", name="program", in_place=False):
        if not in_place:
            (work / name).unlink(missing_ok=True)
        return Path(shutil.copy(builds[hot, link], work / name))

    return install


def record(work, *words, to_stream=False, tool=PERK, **options):
    if not to_stream:
        return work.run(tool, "record", "-o", "perf.data", *EVENT, *words, **options)
    with open(work / "perf.data", "wb") as stream:
        return work.run(tool, "record", "-o", "-", *EVENT, *words, stdout=stream, **options)


def script(work, name="perf.data", fields="ip,sym", **options):
    return work.perk("script", "-i", name, "-F", fields, **options)


def store(work):
    return work / ".cache/perk/store"


def listed(work, *words):
    return work.perk(*words, "buildid-cache", "--list").stdout


def in_namespaces(work, commands):
    words = (need("unshare"), "-rmpf", "sh", "-ec")
    if work.run(*words, "mount -t tmpfs none /tmp", status=None).returncode:
        pytest.skip("cannot make namespaces")
    return (*words, commands)


def test_unwinding_waits_for_the_copy_of_a_private_program(work, install):
    with open(install(), "ab") as program:
        program.truncate(150 << 20)  # so that the copy takes a while
    (work / "private").mkdir()
    commands = "mount -t tmpfs none private; cp program private; private/program"
    record(work, "--call-graph", "auto", *in_namespaces(work, commands))
    hot = [stack for stack in script(work).stdout.split("\n\n") if "first_build" in stack]
    shutil.rmtree(store(work))
    assert hot and all(" main" in stack for stack in hot)


@with_and_without_id
@pytest.mark.parametrize("in_place", [False, True])
def test_a_rebuilt_program_keeps_its_names(work, install, link, in_place):
    record(work, install(link=link), to_stream=in_place)
    install("other_build", link, in_place=in_place)
    names = script(work).stdout
    assert "first_build" in names and "other_build" not in names


@with_and_without_id
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("recorder", ["perk", "perf"])
def test_without_a_copy_a_rebuilt_program_has_no_names(work, install, link, in_place, recorder):
    flags = (PERK,) if recorder == "perk" else (need("perf"), "--no-bpf-event")
    record(work, "-N", *flags[1:], install(link=link), to_stream=True, tool=flags[0])
    assert "first_build" in script(work).stdout
    assert not store(work).exists()

    install("other_build", link, in_place=in_place)
    done = script(work)
    assert "_build" not in done.stdout
    assert "program is not the file that was recorded" in done.stderr


@with_and_without_id
@pytest.mark.parametrize("replace", ["mv next program", "cat next >program"])
def test_each_build_in_one_recording_has_its_own_names(work, install, link, replace):
    install(link=link), install("other_build", link, "next")
    record(work, "sh", "-c", f"./program; {replace}; ./program; rm program")
    pairs = set(re.findall(r"(\d+) .* (\w+_build)", script(work, fields="pid,ip,sym").stdout))
    assert sorted(name for _, name in pairs) == ["first_build", "other_build"]
    assert len(dict(pairs)) == 2


def test_the_id_that_perf_read_from_a_successor_is_not_trusted(work, install):
    install(), install("other_build", name="next")
    command = ("sh", "-c", "./program; mv next program")
    record(work, "--no-bpf-event", *command, tool=need("perf"))
    assert "_build" not in script(work).stdout


def test_perfs_cache_is_read_and_left_alone(work, install):
    record(work, "--no-bpf-event", install(), tool=need("perf"))
    install("other_build")
    before = set((work / ".debug").rglob("*"))
    work.perk("buildid-cache", "--purge-all")
    assert "first_build" in script(work).stdout
    assert set((work / ".debug").rglob("*")) == before


@with_and_without_id
def test_a_program_on_a_private_mount(work, install, link):
    install(link=link)
    commands = "mkdir own; mount -t tmpfs none own; mv program own; own/program"
    record(work, *in_namespaces(work, commands))
    assert "first_build" in script(work).stdout


@on_x86
@pytest.mark.parametrize("to_stream", [False, True])
def test_a_jit_map_can_be_deleted(work, install, to_stream):
    done = record(work, "-N", install(), "jit", to_stream=to_stream)
    os.remove(re.search(r"map: (.*)", done.stderr)[1])
    done = script(work)
    assert "generated loop" in done.stdout and "feature" not in done.stderr

    theirs = work.perf("script", "-i", "perf.data", "-F", "ip")
    assert len(theirs.stdout.splitlines()) == len(done.stdout.splitlines())


@on_x86
def test_a_jit_map_in_a_container(work, install):
    install()
    done = record(work, *in_namespaces(work, "mount -t tmpfs none /tmp; ./program jit; true"))
    assert re.search(r"/tmp/perf-\d\.map", done.stderr)
    assert "generated loop" in script(work).stdout


@pytest.mark.parametrize("recorder", ["perk", "perf"])
def test_a_jitdump_can_be_deleted(work, recorder):
    work.need_perf_events()
    source = "(function hotLoop() { let s = 0; for (let i = 0; i < 5e7; i++) s += i % 7 })()"
    command = ("-N", "-k", "mono", need("node"), "--perf-prof", "-e", source)
    if recorder == "perk":
        record(work, *command)
    else:
        record(work, "--no-bpf-event", *command, tool=need("perf"))
        work.perk("archive", "-o", "perf.data")
    (dump,) = work.folder.glob("jit-*.dump")
    dump.unlink()
    assert "hotLoop" in script(work).stdout


@with_and_without_id
@pytest.mark.parametrize("recorder", ["perk", "perf"])
def test_a_bundle_needs_nothing_else(work, install, link, recorder):
    flags = (PERK,) if recorder == "perk" else (need("perf"), "--no-bpf-event")
    record(work, "-N", *flags[1:], install(link=link), tool=flags[0])
    before = script(work).stdout
    work.perk("archive")
    install("other_build", link)
    assert "first_build" in before
    assert script(work, "perf.data.bundle", env={"HOME": "/nowhere"}).stdout == before
    assert work.perf("script", "-i", "perf.data.bundle", "-F", "ip").stdout


def test_a_bundle_takes_separate_debug_files(work, install):
    program = install()
    work.run(need("objcopy"), "--only-keep-debug", program, "program.debug")
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    record(work, "-N", program)
    work.perk("archive", "perf.data", "-o", "bundle")
    program.unlink(), (work / "program.debug").unlink()
    assert "first_build" in script(work, "bundle").stdout


def test_a_damaged_bundle_gives_no_wrong_name(work, install):
    record(work, "-N", install())
    work.perk("archive")
    name = build_id(work, install()).encode() + b"."
    install("other_build")
    bundle = bytearray((work / "perf.data.bundle").read_bytes())
    bundle[bundle.index(name) + 500] ^= 1
    (work / "damaged").write_bytes(bundle)
    assert "_build" not in script(work, "damaged").stdout


def test_kernel_and_vdso_names_outlast_the_kernel(work, install):
    work.perk("record", "-e", "cpu-clock", "-c", "30000", install(), "clock")
    before = script(work, fields="ip,sym,dso").stdout
    if not re.search(r"\w \(\[kernel.kallsyms", before):
        pytest.skip("kernel symbols are hidden")

    # As if it had been made under a kernel that is gone.
    recording = (work / "perf.data").read_bytes()
    for entry in [*store(work).glob("*.kallsyms"), *store(work).glob("*.vdso")]:
        real = bytes.fromhex(entry.stem)
        recording = recording.replace(real, real[::-1])
        entry.with_stem(real[::-1].hex()).write_bytes(entry.read_bytes().replace(real, real[::-1]))
        entry.unlink()
    (work / "perf.data").write_bytes(recording)
    assert script(work, fields="ip,sym,dso").stdout == before
    assert len(list(store(work).glob("*.vdso"))) == 1

    shutil.rmtree(store(work))
    assert not re.search(r"\w \(\[(kernel.kallsyms|vdso)", script(work, fields="ip,sym,dso").stdout)


def test_buildid_cache(work, install):
    program = install()
    line = f"{build_id(work, program)} {program}\n"
    record(work, "-N", program)
    assert line in work.perk("buildid-cache", "-M", "perf.data").stdout
    work.perk("buildid-cache", "--add", "program")
    assert listed(work) == line
    assert line not in work.perk("buildid-cache", "-M", "perf.data").stdout

    work.perk("buildid-cache", "--add", install("other_build"))
    assert "first_build" in script(work).stdout
    work.perk("buildid-cache", "--remove", program)
    assert listed(work) == line
    work.perk("buildid-cache", "--purge", program)
    assert listed(work) == ""
    assert "has no build-id" in work.perk_error("buildid-cache", "-a", install(link="none"))


def test_buildid_dir_moves_the_store(work, install):
    work.run(PERK, "--buildid-dir", "there", "record", "-o", "perf.data", *EVENT, install())
    (work / "program").unlink()
    assert "first_build" not in script(work).stdout
    assert "first_build" in work.perk("--buildid-dir=there", "script").stdout


def variants(work, program, count):
    contents, own = program.read_bytes(), bytes.fromhex(build_id(work, program))
    for number in range(count):
        (work / f"v{number}").write_bytes(contents.replace(own, bytes([number + 1]) * len(own)))
    return [f"v{number}" for number in range(count)]


def test_what_was_used_longest_ago_is_evicted(work, install):
    program = install()
    cap = {"PERK_STORE_SIZE": str(2 * program.stat().st_size)}
    first, second, third = variants(work, program, 3)
    work.perk("buildid-cache", "-a", f"{first},{second}", env=cap)
    for entry in store(work).glob("*.elf"):
        os.utime(entry, (1, 1))
    work.perk("buildid-cache", "-a", f"{first},{third}", env=cap)
    assert sorted(re.findall(r"/(v\d)$", listed(work), re.M)) == [first, third]


def test_concurrent_runs_leave_whole_files_within_the_cap(work, install):
    program = install()
    size = program.stat().st_size
    names = ",".join(variants(work, program, 20))
    cap = {"PERK_STORE_SIZE": str(5 * size)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: work.perk("buildid-cache", "-a", names, env=cap), range(4)))
    sizes = [entry.stat().st_size for entry in store(work).iterdir() if not entry.is_symlink()]
    assert set(sizes) == {size} and len(sizes) <= 5
