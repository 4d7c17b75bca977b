"""`archive --unpack`, on bundles and on tar files laid out as perf's `archive` makes them."""

import bz2
import io
import random
import tarfile

import pytest

from support.perfdata import PerfData
from support.tools import need_library

LONG = "usr/" + "long-name/" * 12 + "abcd"
CACHE = {
    ".build-id/ab/cd": (tarfile.SYMTYPE, f"../../{LONG}"),
    LONG: (tarfile.DIRTYPE, ""),
    f"{LONG}/elf": bytes(range(256)) * 700,
    f"{LONG}/probes": b"",
    f"{LONG}/debug": (tarfile.LNKTYPE, f"{LONG}/elf"),
}


def tar(members, format=tarfile.GNU_FORMAT):
    """A member is its contents, or its type and target."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=format) as archive:
        for name, value in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(value, bytes):
                member.size = len(value)
            else:
                member.type, member.linkname = value
            archive.addfile(member, io.BytesIO(value) if member.size else None)
    return output.getvalue()


def files(work):
    found = (path for path in work.folder.rglob("*") if path.is_file() and path.suffix != ".bz2")
    return {str(path.relative_to(work.folder)): path.read_bytes() for path in found}


def assert_cache_is_there(work):
    for name in "elf", "debug":
        assert (work / ".debug/.build-id/ab/cd" / name).read_bytes() == CACHE[f"{LONG}/elf"]
    assert not list(work.folder.rglob(".unpacking-*"))


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_perfs_archive(work, format):
    need_library("libbz2")
    plain = tar(CACHE, format)
    (work / "perf.data.tar.bz2").write_bytes(bz2.compress(plain[:999]) + bz2.compress(plain[999:]))
    for _ in range(2):
        work.perk("archive", "--unpack")
        assert_cache_is_there(work)


def test_perfs_archive_with_its_recording(work):
    need_library("libbz2")
    members = {"perf.data": b"new", "perf.symbols.tar.bz2": bz2.compress(tar(CACHE))}
    (work / "perf.all-host-1.tar.bz2").write_bytes(bz2.compress(tar(members)))
    (work / "perf.data").write_bytes(b"old")
    assert "-f replaces" in work.perk_error("archive", "--unpack")
    assert files(work) == {"perf.data": b"old"}
    work.perk("archive", "--unpack", "-f")
    assert (work / "perf.data").read_bytes() == b"new"
    assert_cache_is_there(work)


@pytest.mark.parametrize(
    "members",
    [
        {"../outside": b"x"},
        {"a/../../outside": b"x"},
        {"{work}/outside": b"x"},
        {"a/link": (tarfile.SYMTYPE, "../../outside")},
        {"link": (tarfile.SYMTYPE, "{work}")},
        {"a/up": (tarfile.SYMTYPE, "../"), "link": (tarfile.SYMTYPE, "a/up/..")},
        {"link": (tarfile.SYMTYPE, "a"), "link/b": b"x"},
        {"link": (tarfile.LNKTYPE, "../outside")},
        {"a/up": (tarfile.SYMTYPE, "../outside"), "link": (tarfile.LNKTYPE, "a/up")},
        {"planted/outside": b"x"},
        {"fifo": (tarfile.FIFOTYPE, "")},
    ],
    ids=str,
)
def test_nothing_leaves_the_folder_and_a_failure_replaces_nothing(work, members):
    need_library("libbz2")
    (work / ".debug").mkdir()
    (work / ".debug/kept").write_bytes(b"old")
    (work / ".debug/planted").symlink_to("..")
    members = {
        name.format(work=work.folder): (
            value if isinstance(value, bytes) else (value[0], value[1].format(work=work.folder))
        )
        for name, value in members.items()
    }
    (work / "a.tar.bz2").write_bytes(bz2.compress(tar({"kept": b"new"} | members)))
    work.perk_error("archive", "--unpack", "a.tar.bz2")
    assert files(work) == {".debug/kept": b"old"} and not (work / ".debug/link").is_symlink()


@pytest.mark.parametrize("name", ["a.tar.bz2", "perf.all.tar.bz2"])
def test_a_file_that_cannot_fit_is_refused_before_it_is_written(work, name):
    member = tarfile.TarInfo("perf.symbols.tar.bz2")
    member.size = 2**62
    (work / name).write_bytes(bz2.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20)))
    assert "larger than the free space" in work.perk_error("archive", "--unpack", name)


def test_damage_replaces_nothing(work):
    need_library("libbz2")
    chance = random.Random(1)
    whole = bz2.compress(tar(CACHE))
    for _ in range(20):
        at = chance.randrange(4, len(whole) - 1)
        flipped = whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]
        (work / "a.tar.bz2").write_bytes(chance.choice([whole[:at], flipped]))
        assert "a.tar.bz2: " in work.perk_error("archive", "--unpack", "a.tar.bz2")
        assert not files(work)


def test_stock_perf_finds_the_binaries_of_a_bundle(work):
    work.need_perf_events()
    program = work.build("touch_pages.c", "-O1", "-g")
    work.perf_record("-e", "page-faults:u", "-c", 1, program, 5)
    script = ("script", "-F", "ip,sym", "-i", "perf.data.bundle")
    work.perk("archive")
    expected = work.perf(*script).stdout
    program.unlink()
    assert " touch" in expected and " touch" not in work.perf(*script).stdout
    work.perk("archive", "--unpack")
    assert work.perf(*script).stdout == expected


def test_what_cannot_be_unpacked(work):
    assert "name the file" in work.perk_error("archive", "--unpack")
    data = PerfData()
    data.add_event()
    assert "no binary" in work.perk_error("archive", "--unpack", data.write(work / "plain"))
