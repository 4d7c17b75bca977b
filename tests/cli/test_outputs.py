"""Where each command's -o goes, and what becomes of a file that it replaces."""

import errno
import os
import socket
import stat
import struct

import pytest

from support.perfdata import PerfData
from support.tools import PERK, SANITIZERS, as_root, need

EXPORT = ("export", "--format", "folded")
FOLDED = b"demo;[unknown] 1\n"
NOBODY = 65534
ACCESS_ACL = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def recording(work):
    data = PerfData()
    event = data.add_event()
    data.comm(7, "demo")
    data.sample(event, 7, 0x1234)
    data.write(work / "perf.data")


def between_lines(work, *words, descriptor=1, mode=">"):
    """What a command leaves in a log that a shell writes to before and after."""
    script = f'{{ echo before >&{descriptor}; "$@"; echo after >&{descriptor}; }}'
    work.run("sh", "-ec", f"{script} {descriptor}{mode}log", "sh", PERK, *words)
    log = (work / "log").read_bytes()
    assert log.startswith(b"before\n") and log.endswith(b"after\n")
    return log.removeprefix(b"before\n").removesuffix(b"after\n")


@pytest.mark.parametrize("mode", [">", ">>"])
@pytest.mark.parametrize(
    "path, descriptor",
    [
        ("/dev/stdout", 1),
        ("/dev/stderr", 2),
        ("/dev/fd/7", 7),
        ("/dev//fd/./7", 7),
        ("/proc/self/fd/7", 7),
        ("/proc/thread-self/fd/7", 7),
        ("folder/link", 1),
        ("descriptors/7", 7),
    ],
)
def test_a_descriptor_is_written_in_place(work, path, descriptor, mode):
    (work / "folder").mkdir()
    (work / "folder/link").symlink_to("../hop")
    (work / "hop").symlink_to("/dev/stdout")
    (work / "descriptors").symlink_to("/dev/fd")
    written = between_lines(work, *EXPORT, "-q", "-o", path, descriptor=descriptor, mode=mode)
    assert written == FOLDED


@pytest.mark.parametrize(
    "words, start",
    [
        (("flamegraph",), b"<!doctype html"),
        (("flamegraph", "--format", "svg"), b"<?xml"),
        (("stat", "true"), b"# started on"),
        (("stat", "--append", "true"), b"# started on"),
    ],
)
def test_every_text_goes_to_a_descriptor(work, words, start):
    work.need_perf_events()
    written = between_lines(work, words[0], "-o", "/dev/stdout", *words[1:])
    assert written.lower().startswith(start)


@pytest.mark.parametrize("words", ["inject", "archive", "record echo noise", "stat record true"])
def test_a_recording_goes_to_a_descriptor_as_a_stream(work, words):
    work.need_perf_events()
    words = words.split()
    at = 2 if words[0] == "stat" else 1
    written = between_lines(work, *words[:at], "-o", "/dev/stdout", *words[at:])
    assert written.startswith(b"PERFILE2" + struct.pack("=Q", 16)) and b"noise\n" not in written
    assert not (work / "log.old").exists()
    work.perk("report", "--stats", "-i", "-", input=written, text=False)


def test_a_socket_can_be_standard_output(work):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        work.perk(*EXPORT, "-o", "/dev/stdout", stdout=theirs)
        assert ours.recv(100) == FOLDED


def test_the_log_of_another_process_is_appended_to(work):
    with open(work / "log", "wb", buffering=0) as log:
        log.write(b"before\n")
        work.perk(*EXPORT, "-o", f"/proc/{os.getpid()}/fd/{log.fileno()}")
    assert (work / "log").read_bytes() == b"before\n" + FOLDED


def test_a_descriptor_must_be_open_for_writing(work):
    (work / "notes").write_text("kept")
    for path in "/dev/stdin", "/dev/fd/99":
        done = work.run("sh", "-c", '"$@" <notes', "sh", PERK, *EXPORT, "-o", path, status=1)
        assert f"{path}: Bad file descriptor" in done.stderr
    assert (work / "notes").read_text() == "kept"


def test_a_number_is_an_ordinary_name_elsewhere(work):
    (work / "fd").mkdir()
    assert work.perk(*EXPORT, "-o", "fd/1").stdout == ""
    assert (work / "fd/1").read_bytes() == FOLDED


def earlier_file(work, mode, owner=(-1, -1)):
    path = work / "out.svg"
    path.write_text("earlier")
    os.chown(path, *owner)
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, pytest.param(0o400, marks=as_root)])
@pytest.mark.parametrize("words", [EXPORT, ("flamegraph",)])
def test_a_replaced_file_keeps_its_mode(work, words, mode):
    path = earlier_file(work, mode)
    work.perk(*words, "-o", path, umask=0o022)
    assert mode_of(path) == mode and "demo" in path.read_text()


def test_a_recording_is_private_whatever_it_replaces(work):
    path = earlier_file(work, 0o644)
    work.perk("inject", "-o", path)
    assert mode_of(path) == 0o600


@as_root
def test_a_replaced_file_keeps_its_owner_and_group(work):
    path = earlier_file(work, 0o640, (NOBODY, 4321))
    work.perk(*EXPORT, "-o", path)
    assert (path.stat().st_uid, path.stat().st_gid, mode_of(path)) == (NOBODY, 4321, 0o640)


@as_root
@pytest.mark.parametrize("before, after", [(0o640, 0o600), (0o604, 0o600), (0o664, 0o644)])
def test_a_group_that_cannot_be_kept_adds_no_readers(work, before, after):
    path = earlier_file(work, before, (0, 4321))
    work.run(need("setpriv"), "--bounding-set=-chown", PERK, *EXPORT, "-o", path)
    assert (path.stat().st_gid, mode_of(path)) == (os.getegid(), after)


def set_acl(path, name):
    """Lets the owner and one other user read, and not the group. See acl(5)."""
    unused = 2**32 - 1
    entries = (1, 6, unused), (2, 4, NOBODY), (4, 0, unused), (0x10, 4, unused), (0x20, 0, unused)
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(path, name, acl)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        pytest.skip("the file system has no ACLs")
    return acl


def test_a_replaced_file_keeps_its_acl(work):
    path = earlier_file(work, 0o600)
    acl = set_acl(path, ACCESS_ACL)
    work.perk(*EXPORT, "-o", path)
    assert os.getxattr(path, ACCESS_ACL) == acl and path.read_bytes() == FOLDED


def test_a_folder_hands_no_acl_down_to_a_replacement(work):
    path = earlier_file(work, 0o640)
    set_acl(work.folder, "system.posix_acl_default")
    work.perk(*EXPORT, "-o", path)
    assert ACCESS_ACL not in os.listxattr(path) and mode_of(path) == 0o640


def calls_that_replace(work, *words):
    calls = "trace=fsync,fdatasync,?rename,renameat,renameat2,?unlink,unlinkat"
    work.run(need("strace"), "-fqq", "-o", "calls", "-e", calls, PERK, *words, "-o", "out")
    lines = (work / "calls").read_text().splitlines()
    return [line.split()[1].split("(")[0] for line in lines if "sync(" in line or "out" in line]


@pytest.mark.skipif(bool(SANITIZERS), reason="sanitizers do not work under strace")
@pytest.mark.parametrize("command", ["inject", "archive"])
def test_only_what_displaces_a_recording_waits_for_the_disk(work, command):
    assert "fsync" not in calls_that_replace(work, command)
    assert calls_that_replace(work, command)[0] == "fsync"
    assert "fsync" not in calls_that_replace(work, *EXPORT)


def test_a_dangling_link_gets_its_target_made(work):
    (work / "folder").mkdir()
    (work / "folder/link").symlink_to("next")
    (work / "folder/next").symlink_to("../made")
    work.perk(*EXPORT, "-o", "folder/link")
    assert (work / "folder/link").is_symlink() and (work / "made").read_bytes() == FOLDED


@pytest.mark.parametrize(
    "file_mode, folder_mode, words", [(0o444, 0o755, "read-only"), (0o644, 0o555, "its folder")]
)
def test_a_protected_file_stays(work, file_mode, folder_mode, words):
    (work / "folder").mkdir()
    (work / "folder/out").write_text("earlier")
    (work / "folder/out").chmod(file_mode)
    (work / "folder").chmod(folder_mode)
    plain = (need("setpriv"), "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    done = work.run(*plain, PERK, *EXPORT, "-o", "folder/out", status=1)
    (work / "folder").chmod(0o755)
    assert words in done.stderr and (work / "folder/out").read_text() == "earlier"
