"""Boots one of Debian's kernels under QEMU's emulation, with perk in it and no network."""

import os
import re
import shlex
import socket
import stat
import subprocess
from collections import namedtuple
from pathlib import Path
from platform import machine

import pytest

from support.tools import BUILD, ROOT, TESTS, need

NAME = os.environ.get("PERK_GUEST", "arm64-6.1")
IS_ARM64 = NAME.startswith("arm64")
MACHINE = "aarch64" if IS_ARM64 else "x86_64"
FILES = BUILD / "guests" / NAME
GUEST_BUILD = BUILD if machine() == MACHINE else ROOT / f"build-{NAME.split('-')[0]}"
SYSROOT = Path("/") if machine() == MACHINE else GUEST_BUILD / "sysroot"
LOADER = "lib/ld-linux-aarch64.so.1" if IS_ARM64 else "lib64/ld-linux-x86-64.so.2"
# The guest's clock goes by its instructions, so a busy host changes nothing in it.
NS_PER_INSTRUCTION = 4
TIMEOUT_SECONDS = 300
USER = ("as_user",)
USER_WITH_PERFMON = ("as_user", "--perfmon")
CPU_FOLDER = "/sys/devices/system/cpu"

with_pmu = pytest.mark.guests("arm64-*")

# Six of the eight CPUs start offline. With that clock, QEMU cannot start a second x86 CPU.
BOARD = (
    "-M virt,gic-version=3 -cpu max,pmu=on,pauth=off,sve=off,sme=off,lpa2=off -smp 8"
    if IS_ARM64
    else "-M pc -cpu qemu64 -smp 1"
).split() + ["-icount", f"shift={NS_PER_INSTRUCTION.bit_length() - 1},sleep=off"]
KERNEL_FLAGS = (
    f"console={'ttyAMA0' if IS_ARM64 else 'ttyS0'} quiet panic=-1 maxcpus=2 mitigations=off "
    "cryptomgr.notests=1 kpti=0"
)


# `names` and `binaries` are those of the frames, from the leaf.
Sample = namedtuple("Sample", "comm cpu period event names binaries")
SAMPLE_FIELDS = "comm,period,event,ip,sym,dso"
SAMPLE_HEAD = re.compile(r"^ *(\S+) +(?:\[(\d+)\] +)?(\d+) +(\S+): ", re.M)


def parse_samples(text):
    parts = iter(SAMPLE_HEAD.split(text)[1:])
    samples = []
    for comm, cpu, period, event, rest in zip(*[parts] * 5):
        frames = re.findall(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", rest, re.M)
        names, binaries = zip(*frames) if frames else ((), ())
        samples.append(Sample(comm, cpu and int(cpu), int(period), event, names, binaries))
    return samples


def counts(text):
    """The numbers in the output of `stat -x,`."""
    return [float(count) for count in re.findall(r"^(?:CPU\d+,)?([\d.]+),", text, re.M)]


def cpio_entry(name, mode, contents=b""):
    fields = (0, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
    head = ("070701" + "".join(f"{field:08x}" for field in fields) + f"{name}\0").encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (head, contents))


def write_archive(path, files):
    """`files` maps names in the guest to paths here."""
    folders = sorted({folder for name in files for folder in Path(name).parents})
    with path.open("wb") as archive:
        for folder in folders:
            archive.write(cpio_entry(str(folder), stat.S_IFDIR | 0o755))
        for name, source in files.items():
            archive.write(cpio_entry(name, stat.S_IFREG | 0o755, source.read_bytes()))
        archive.write(cpio_entry("TRAILER!!!", 0))


def find_library(name):
    for folder in (f"lib/{MACHINE}-linux-gnu", f"usr/lib/{MACHINE}-linux-gnu"):
        if (SYSROOT / folder / name).exists():
            return SYSROOT / folder / name
    return None


class Guest:
    """Runs commands as a Workspace does, as root in the folder /tmp/work of the guest."""

    def __init__(self, host):
        if not (FILES / "contents").exists():
            pytest.skip(f"the kernel of {NAME} could not be had; see scripts/unpack-guests")
        if not (GUEST_BUILD / "perk").exists():
            pytest.skip(f"there is no perk for {MACHINE}")
        self.host = host
        write_archive(host / "initrd", self._gather_files())
        self.socket, far_end = socket.socketpair()
        with far_end:
            self.qemu = subprocess.Popen(
                [need(f"qemu-system-{MACHINE}"), *BOARD, "-accel", "tcg", "-m", "1G"]
                + ["-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
                + ["-kernel", FILES / "vmlinuz", "-initrd", host / "initrd"]
                + ["-append", KERNEL_FLAGS, "-serial", f"file:{host / 'console'}"]
                + ["-chardev", f"socket,id=host,fd={far_end.fileno()}"]
                + ["-device", "virtio-serial-pci", "-device", "virtserialport,chardev=host"],
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
            )
        self.socket.settimeout(TIMEOUT_SECONDS)
        self.answers = self.socket.makefile("rb")

    def _gather_files(self):
        root = FILES / "root"
        files = {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}
        files |= {"init": TESTS / "kernels/init", LOADER: find_library(Path(LOADER).name)}
        (self.host / "bin").mkdir()
        for name in ("as_user", "known_work"):
            program = self._compile(f"{name}.c", "-O1", "-momit-leaf-frame-pointer")
            files[f"bin/{name}"] = program.rename(self.host / "bin" / name)
        for program in (GUEST_BUILD / "perk", GUEST_BUILD / "tests/use_meter"):
            files[f"bin/{program.name}"] = self.host / program.name
            self.host.run(need(f"{MACHINE}-linux-gnu-strip"), "-go", program.name, program)

        wanted = ["libcapstone.so.4", "libgcc_s.so.1"] + self._needs(files["bin/perk"])
        for name in wanted:
            if f"lib/{name}" not in files and (library := find_library(name)):
                files[f"lib/{name}"] = library
                wanted += self._needs(library)
        return files

    def _needs(self, path):
        return re.findall(r"NEEDED.*\[(.*)\]", self.host.run(need("readelf"), "-d", path).stdout)

    def _compile(self, source, *flags):
        compiler = f"{MACHINE}-linux-gnu-gcc"
        return self.host.build(source, "-fno-omit-frame-pointer", *flags, compiler=compiler)

    def _read_line(self):
        try:
            line = self.answers.readline()
        except OSError:
            line = b""
        if not line:
            self.qemu.kill()
            pytest.fail(f"the guest is dead:\n{(self.host / 'console').read_text()[-4000:]}")
        return line

    def await_boot(self):
        assert self._read_line() == b"ready\n"

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()
        self.answers.close()
        self.socket.close()

    def shell(self, script, status=0, input=b"", text=True):
        """Runs a script to its end and asserts its exit status, unless that is None."""
        # Root's table of kernel symbols is slow to make, so it outlasts the tests.
        request = f"export HOME=/tmp/work XDG_CACHE_HOME=/run; cd\n{script}\n".encode()
        self.socket.sendall(f"{len(request)} {len(input)}\n".encode() + request + input)
        code, *sizes = map(int, self._read_line().split())
        output, errors = (self.answers.read(size) for size in sizes)
        done = subprocess.CompletedProcess(
            script, code, output.decode() if text else output, errors.decode()
        )
        assert status is None or code == status, f"{script}: {done.stderr}"
        return done

    def run(self, *words, **options):
        return self.shell(shlex.join(map(str, words)), **options)

    def perk(self, *words, user=(), **options):
        """`user` is USER or USER_WITH_PERFMON, or else it is root."""
        return self.run(*user, "perk", *words, **options)

    def perk_error(self, *words, **options):
        done = self.perk(*words, status=None, **options)
        assert done.returncode in (1, 129), done.stderr
        return done.stderr

    def build(self, source, *flags):
        """Compiles a file of tests/programs, and returns the program's path in the guest."""
        program = self._compile(source, *flags)
        self.shell(f"cat >{program.name}; chmod +x {program.name}", input=program.read_bytes())
        return f"./{program.name}"

    def fetch(self, path):
        """Copies a file to the host's workspace."""
        copy = self.host / Path(path).name
        copy.write_bytes(self.run("cat", path, text=False).stdout)
        return copy

    def samples(self, *flags, cpu=False, **options):
        fields = SAMPLE_FIELDS + ",cpu" * cpu
        return parse_samples(self.perk("script", "-F", fields, *flags, **options).stdout)

    def perfs_samples(self, path="perf.data"):
        """As stock perf reads them on the host, with the guest's programs and kernel symbols."""
        if not (self.host / "kallsyms").exists():
            self.shell("dd if=/proc/kallsyms of=kallsyms bs=4k")
            self.fetch("kallsyms")
        flags = ("--kallsyms", "kallsyms", "--symfs", self.host.folder)
        done = self.host.perf("script", "-F", SAMPLE_FIELDS, "-i", self.fetch(path), *flags)
        return parse_samples(done.stdout)

    def stat(self, events, *words, **options):
        return counts(self.perk("stat", "-x,", "-e", events, *words, **options).stderr)

    def set(self, **settings):
        """Changes sysctls of kernel.* until the end of the test."""
        self.run("sysctl", "-w", *(f"kernel.{name}={value}" for name, value in settings.items()))
