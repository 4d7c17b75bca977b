"""Names in the running kernel and its vdso, and the cache of them."""

import ctypes
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.lookup import LOOKUP, ask, functions, perf_script_symbols, symbols
from support.perfdata import MISC_KERNEL, PerfData
from support.tools import IS_EMULATED, need

KERNEL = "[kernel.kallsyms]"
OSRELEASE = 4


@pytest.fixture(scope="module")
def kallsyms():
    rows = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    addresses = {row[2]: int(row[0], 16) for row in rows}
    if not addresses.get("_text"):
        pytest.skip("the kernel hides its addresses")
    return addresses


@pytest.fixture
def name_schedule(work, kallsyms):
    def check(moved=0, **options):
        anchor = f"anchor={kallsyms['_text'] + moved:x}"
        done = ask(
            work, "symbols", "kernel", KERNEL, [kallsyms["schedule"] + moved + 4], anchor, **options
        )
        assert (done.stdout, done.stderr) == ("schedule+0x4\n", "")

    return check


def test_names_are_those_of_perf(work, kallsyms):
    start, end = kallsyms["_text"], kallsyms["_etext"]
    addresses = [
        address + 1 for address in kallsyms.values() if kallsyms["_stext"] <= address < end - 1
    ][::7]
    data = PerfData()
    event = data.add_event()
    data.mmap(-1, start, end - start, KERNEL + "_text", offset=start, misc=MISC_KERNEL)
    for address in addresses:
        data.sample(event, pid=0, ip=address, misc=MISC_KERNEL)
    expected = perf_script_symbols(work, data, "--kallsyms=/proc/kallsyms")
    for _ in ("cold", "cached"):
        ours = symbols(work, KERNEL, addresses, f"anchor={start:x}", kind="kernel")
        assert [pair for pair in zip(ours, expected, strict=True) if pair[0] != pair[1]] == []


def test_a_kernel_that_was_elsewhere_is_relocated(name_schedule):
    name_schedule(moved=0x1200000)
    name_schedule(moved=-0x400000)


def test_another_kernel_has_no_names(work, kallsyms):
    done = ask(work, "symbols", "kernel", KERNEL, [kallsyms["schedule"]] * 2, "id=" + "ab" * 20)
    assert done.stdout == "\n\n"
    assert done.stderr.count("another kernel") == 1


def test_a_stream_that_names_no_kernel_gets_no_names_from_this_one(work, kallsyms):
    start, end = kallsyms["_text"], kallsyms["_etext"]
    data = PerfData()
    event = data.add_event()
    data.mmap(-1, start, end - start, KERNEL + "_text", offset=start, misc=MISC_KERNEL)
    data.sample(event, pid=0, ip=kallsyms["schedule"], misc=MISC_KERNEL)
    (work / "stream").write_bytes(data.pipe_bytes())
    done = work.perk("script", "-F", "ip,sym", "-i", "stream")
    assert done.stdout.split()[1:] == ["[unknown]"]
    assert "does not say which" in done.stderr


@pytest.mark.parametrize("moved, longer", [(0, 0), (0x200000, 0), (0, -7)])
def test_a_file_without_a_header_must_have_this_kernels_place(work, kallsyms, moved, longer):
    start, size = kallsyms["_text"] + moved, kallsyms["_etext"] - kallsyms["_text"] + longer
    data = PerfData()
    event = data.add_event()
    data.mmap(-1, start, size, KERNEL + "_text", offset=start, misc=MISC_KERNEL)
    data.sample(event, pid=0, ip=kallsyms["schedule"] + moved, misc=MISC_KERNEL)
    done = work.perk("script", "-F", "ip,sym", "-i", data.write(work / "perf.data"))
    assert done.stdout.split()[1:] == ["[unknown]" if moved or longer else "schedule"]
    assert ("does not say which" in done.stderr) == bool(moved or longer)


def test_a_recording_that_hides_where_the_kernel_was(work, kallsyms):
    data = PerfData()
    event = data.add_event()
    data.features[OSRELEASE] = data.string(os.uname().release)
    data.mmap(-1, 0, 0, KERNEL + "_text", offset=0, misc=MISC_KERNEL)
    data.sample(event, pid=0, ip=kallsyms["schedule"], misc=MISC_KERNEL)
    script = ("script", "-F", "ip,sym", "-i", data.write(work / "perf.data"))
    done = work.perk(*script)
    assert done.stdout.split()[1:] == ["[unknown]"] and "another kernel or boot" in done.stderr
    assert work.perk(*script, "--kallsyms=/proc/kallsyms").stdout.split()[1:] == ["schedule"]


def test_the_kallsyms_that_perf_saved_is_used(work):
    folder = work / ".debug/.build-id/ab" / ("ab" * 19)
    folder.mkdir(parents=True)
    (folder / "kallsyms").write_text("1000 T _text\n1100 t saved\n1200 T _etext\n")
    words = ["id=" + "ab" * 20, "anchor=5000"]
    assert symbols(work, KERNEL, [0x5108], *words, kind="kernel") == ["saved+0x8"]

    (folder / "kallsyms").write_text("0000 T _text\n0000 t saved\n")
    assert "kptr_restrict" in ask(work, "symbols", "kernel", KERNEL, [0x5108], *words).stderr


def test_the_cache_is_private_and_reused(work, name_schedule):
    with ThreadPoolExecutor() as pool:
        list(pool.map(name_schedule, [0] * 3))
    [cache] = (work / ".cache/perk").iterdir()
    before = cache.stat()
    assert before.st_mode & 0o777 == 0o600
    name_schedule()
    assert cache.stat().st_mtime_ns == before.st_mtime_ns


def test_a_damaged_or_stale_cache_is_replaced(work, name_schedule):
    name_schedule()
    [cache] = (work / ".cache/perk").iterdir()
    whole = cache.read_bytes()
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    for damaged in [
        b"",
        whole[: len(whole) // 2],
        whole.replace(b"\0schedule\0", b"\0schedulX\0"),
        whole.replace(boot, boot[::-1]),
        whole[:16] + random.Random(1).randbytes(16) + whole[32:],
    ]:
        cache.write_bytes(damaged)
        name_schedule()
        assert cache.read_bytes() == whole


def test_the_cache_follows_xdg_and_may_be_unwritable(work, name_schedule):
    name_schedule(env={"XDG_CACHE_HOME": str(work / "a/b")})
    [cache] = (work / "a/b/perk").iterdir()
    name_schedule(env={"XDG_CACHE_HOME": str(cache)})


def test_modules_in_a_made_up_proc(work):
    unshare = [need("unshare"), "-rm", "sh", "-ec"]
    if work.run(*unshare, "mount --rbind /proc /proc", status=None).returncode:
        pytest.skip("mount namespaces are not permitted here")
    (work / "real").mkdir()
    (work / "proc/sys/kernel/random").mkdir(parents=True)
    (work / "proc/sys/kernel/random/boot_id").write_text("one boot\n")
    # Sanitizers read the folder of their own process.
    script = """mount --rbind /proc real; ln -sfn $PWD/real/$$ proc/self; ln -s self proc/$$
                mount --bind proc /proc; exec "$0" symbols module "$1"
             """

    def name_in(module):
        return work.run(*unshare, script, LOOKUP, module, input="44\n").stdout.strip()

    for base, function in [(0xC0100000, "before"), (0xC0500000, "reloaded")]:
        (work / "proc/modules").write_text(
            f"first 4096 0 - Live 0xc0000000 (OE)\nmy_fs 8192 1 first, Live {base:#x}\n"
        )
        (work / "proc/kallsyms").write_text(
            f"1000 T _text\nc0000000 t other\t[first]\n{base + 0x40:x} t {function}\t[my_fs]\n"
        )
        assert name_in("[my-fs]") == f"{function}+0x4"
        assert name_in("[first]") == "other+0x44"
        assert name_in("[unloaded]") == ""


@pytest.mark.skipif(IS_EMULATED, reason="an emulated perk lacks this machine's vdso")
def test_the_vdso(work):
    [row] = [row for row in Path("/proc/self/maps").read_text().splitlines() if "[vdso]" in row]
    start, end = (int(field, 16) for field in row.split()[0].split("-"))
    (work / "vdso").write_bytes(ctypes.string_at(start, end - start))
    [offset] = {
        at for name, at in functions(work, work / "vdso", "-D").items() if "gettimeofday" in name
    }
    here = "release=" + os.uname().release
    assert symbols(work, "[vdso]", [offset], here, kind="vdso")[0].endswith("gettimeofday+0x0")
    assert symbols(work, "[vdso]", [offset], here, "id=" + "ab" * 20, kind="vdso") == [""]
    assert symbols(work, "[vdso]", [offset], "release=2.6.32", kind="vdso") == [""]
    assert symbols(work, "[vdso]", [offset], kind="vdso") == [""]
