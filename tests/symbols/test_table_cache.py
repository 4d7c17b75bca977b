"""The tables that are kept of large binaries change nothing but speed."""

import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.lookup import LOOKUP, ask, functions
from support.stacks import RECORD, stacks
from support.tools import need

COUNT = 4000
SETTLING_SECONDS = 3.1


class Demo:
    """A program with many functions. That on line N + 1 is called PREFIX_N."""

    def __init__(self, work, path):
        self.work = work
        self.path = path
        self.tables = work / ".cache/perk/tables"
        offsets = functions(work, path)
        self.numbers = range(0, COUNT, 97)
        self.offsets = [offsets[f"first_{number}"] for number in self.numbers]

    def places(self, *words, **options):
        done = ask(self.work, "sources", "file", self.path, self.offsets, *words, **options)
        assert not done.stderr
        return [
            line.split()[0] + " " + line.split(":")[-1].strip() for line in done.stdout.splitlines()
        ]

    def check(self, *words, prefix="first", **options):
        assert self.places(*words, **options) == [f"{prefix}_{n} {n + 1}" for n in self.numbers]

    def inodes(self):
        return {path.name: path.stat().st_ino for path in self.tables.glob("*")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    # The two differ only in their names, and even share a build-id.
    for prefix in "first", "other":
        lines = [f"int {prefix}_{n}(int a, int b) {{ return a * {n} + b; }}" for n in range(COUNT)]
        (folder / "demo.c").write_text("\n".join([*lines, "int main() {}"]))
        flags = ["-g", "-gz", "-Wl,--build-id=0x" + "ab" * 20]
        subprocess.run([need("gcc"), *flags, "demo.c", "-o", prefix], cwd=folder, check=True)
    time.sleep(SETTLING_SECONDS)
    return folder


@pytest.fixture
def demo(work, built):
    return Demo(work, built / "first")


def test_tables_are_private_and_reused(demo):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: demo.check(), range(6)))
    before = demo.inodes()
    kinds = {name.split(".", 1)[1].rstrip("0123456789") for name in before}
    assert kinds == {"symbols", "jumps", "s"}
    assert demo.tables.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in demo.tables.iterdir()} == {0o600}
    with open(next(demo.tables.glob("*.symbols"))):  # so that its inode is not used again
        demo.check()
        assert demo.inodes() == before


def test_damage_is_repaired(demo):
    demo.check()
    whole = {path: path.read_bytes() for path in demo.tables.iterdir()}
    chance = random.Random(1)

    def flip(data):
        at = chance.randrange(len(data))
        return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]

    for damage in [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[: len(data) // 2],
        lambda data: data + b"\0",
        lambda data: data[:16] + chance.randbytes(16) + data[32:],
        lambda data: next(other for other in whole.values() if other != data),
        *[flip] * 8,
    ]:
        for path, data in whole.items():
            path.write_bytes(damage(data))
        demo.check()
        assert {path: path.read_bytes() for path in demo.tables.iterdir()} == whole


@pytest.mark.parametrize("how", ["writable", "foreign", "fifo"])
def test_a_file_that_others_control_is_replaced(demo, how):
    demo.check()
    [path] = demo.tables.glob("*.symbols")
    if how == "writable":
        path.chmod(0o666)
    elif how == "fifo":
        path.unlink()
        os.mkfifo(path)
    else:
        try:
            os.chown(path, os.geteuid() + 1, -1)
        except OSError:
            pytest.skip("needs root")
    demo.check()
    assert (path.stat().st_uid, path.stat().st_mode) == (os.geteuid(), 0o100600)


def test_a_file_that_is_overwritten_has_its_new_names(work, built, demo):
    demo.path = work / "demo"
    programs = [(built / name).read_bytes() for name in ("first", "other")]
    size = max(map(len, programs))
    demo.path.write_bytes(programs[0].ljust(size))
    times = demo.path.stat()
    demo.check()
    assert not demo.inodes(), "a second write could still get the same time"
    time.sleep(SETTLING_SECONDS)
    demo.check()
    assert demo.inodes()
    demo.path.write_bytes(programs[1].ljust(size))
    os.utime(demo.path, ns=(times.st_atime_ns, times.st_mtime_ns))
    demo.check(prefix="other")


def test_a_debug_file_that_comes_or_goes_is_noticed(work, demo):
    """The exports alone make a table that is worth keeping."""
    exports = "".join(f"int export_{n}() {{ return {n}; }}\n" for n in range(COUNT // 2))
    (work / "lib.c").write_text(exports + "static int hidden() { return -1; }")
    work.run(need("gcc"), "-shared", "-Wl,--build-id", "lib.c", "-o", "lib.so")
    offset = functions(work, work / "lib.so")["hidden"]
    work.run(need("objcopy"), "--only-keep-debug", "lib.so", "debug")
    work.run("objcopy", "--strip-all", "lib.so")
    (work / "found").mkdir()
    time.sleep(SETTLING_SECONDS)

    def name():
        return ask(work, "symbols", "file", work / "lib.so", [offset], "symbol-dir=found").stdout

    assert name() == "\n" and demo.inodes()
    shutil.copy(work / "debug", work / "found/lib.so.debug")
    assert name() == "hidden+0x0\n"
    (work / "found/lib.so.debug").unlink()
    assert name() == "\n"


def test_unwind_rules_are_kept_and_added_to(work, demo):
    """Each argument runs half of the functions, whose frames differ in size."""
    body = "volatile char room[%d]; room[0] = 1; spin(); return room[0];"
    lines = ["__attribute__((noinline)) void spin() { for (volatile int i = 0; i < 400000; i++); }"]
    lines += [f"int f_{n}() {{ {body % (8 + n % 50 * 16)} }}" for n in range(1600)]
    lines += ["int (*all[])() = {" + ",".join(f"f_{n}" for n in range(1600)) + "};"]
    lines += ["int main(int n, char **w) { for (n = *w[1] - '0'; n < 1600; n += 2) all[n](); }"]
    (work / "wide.c").write_text("\n".join(lines))
    work.run(need("gcc"), "-O1", "wide.c", "-o", "wide")
    time.sleep(SETTLING_SECONDS)

    sizes = []
    for half in 0, 1:
        recording = work.perf_record(*RECORD, "-F", "10000", "--", "./wide", str(half))
        cold = stacks(work.perk, recording)
        [rules] = demo.tables.glob("*.rules")
        sizes.append(rules.stat().st_size)
        assert stacks(work.perk, recording) == cold
        assert rules.stat().st_size == sizes[-1]
        spinning = [[frame.name for frame in s] for s in cold if s and s[0].name == "spin"]
        assert len(spinning) > 500
        assert all(int(names[1][2:]) % 2 == half and names[2] == "main" for names in spinning)
    assert sizes[1] > sizes[0]


def test_the_least_used_go_first(demo):
    demo.check(env={"PERK_CACHE_SIZE": "0"})
    assert not demo.tables.exists()
    demo.tables.mkdir(parents=True)
    old = [demo.tables / f"{age:040x}.symbols" for age in range(4)]
    for age, path in enumerate(old):
        path.write_bytes(bytes(1 << 20))
        os.utime(path, (1000 - age, 1000 - age))
    demo.check(env={"PERK_CACHE_SIZE": "3M"})
    assert [path.exists() for path in old] == [True, True, False, False]
    assert sum(path.stat().st_size for path in demo.tables.iterdir()) <= 3 << 20


def test_without_room_nothing_changes(work, demo):
    (work / "file").touch()
    demo.check(env={"XDG_CACHE_HOME": str(work / "file")})
    script = 'ulimit -f 8; exec "$0" symbols file "$1"'
    done = work.run("sh", "-c", script, LOOKUP, demo.path, input=f"{demo.offsets[0]:x}\n")
    assert done.stdout == "first_0+0x0\n"
    assert not list(demo.tables.glob("*.symbols"))


@pytest.mark.parametrize("option", ["ro", "size=16k"])
def test_a_disk_that_is_read_only_or_full(work, demo, option):
    (work / "disk").mkdir()
    unshare = [need("unshare"), "-rm", "sh", "-ec"]
    mount = f"mount -t tmpfs -o {option} none disk"
    if work.run(*unshare, mount, status=None).returncode:
        pytest.skip("mount namespaces are not permitted here")
    script = f"""{mount}; XDG_CACHE_HOME=$PWD/disk "$0" symbols file "$1"
                 find disk -name '*.symbols*'
              """
    done = work.run(*unshare, script, LOOKUP, demo.path, input=f"{demo.offsets[0]:x}\n")
    assert (done.stdout, done.stderr) == ("first_0+0x0\n", "")
