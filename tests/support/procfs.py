"""A made-up kernel with two modules, in a /proc that stands in a mount namespace of its own."""

import struct
from pathlib import Path

import pytest

from support.ptbuild import Code
from support.tools import need

KERNEL, MODULE, OTHER_MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFFC0100000, 0xFFFFFFFFC0200000
PAGE = 0x1000
SECRET = b"not code" * (PAGE // 8)
# Sanitizers read the folder of their own process.
ENTER = """mount --rbind /proc real; ln -sfn $PWD/real/$$ proc/$$; ln -sfn $$ proc/self
           mount --bind proc /proc; exec "$@"
        """


def core_file(parts):
    """An ELF core of x86-64 with a segment for each {address: bytes}."""
    header = b"\x7fELF\2\1\1".ljust(16, b"\0")
    header += struct.pack("<HHIQQQIHHH6x", 4, 62, 1, 0, 64, 0, 0, 64, 56, len(parts))
    offset = PAGE
    for address, contents in parts.items():
        header += struct.pack("<II6Q", 1, 7, offset, address, 0, *[len(contents)] * 2, PAGE)
        offset += len(contents)
    return header.ljust(PAGE, b"\0") + b"".join(parts.values())


class MadeUpProc:
    """`kernel` and `module` are pt_labels.S. Each page of code has data on both sides."""

    def __init__(self, work):
        self.folder = work / "proc"
        self.prefix = (need("unshare"), "-rm", "sh", "-ec", ENTER, "sh")
        if work.run(*self.prefix[:4], "mount --rbind /proc /proc", status=None).returncode:
            pytest.skip("mount namespaces are not permitted here")
        (work / "real").mkdir()
        self.folder.mkdir()
        for entry in Path("/proc").iterdir():
            if entry.name not in ("kcore", "kallsyms", "modules"):
                (self.folder / entry.name).symlink_to(work / "real" / entry.name)

        self.kernel, self.module = (Code(work, base=at - PAGE) for at in (KERNEL, MODULE))
        for code in self.kernel, self.module:
            code.labels = {name: at for name, at in code.labels.items() if name[0] != "_"}
        self.pages = {
            code.start: code.path.read_bytes()[PAGE:][:PAGE].ljust(PAGE, b"\0")
            for code in (self.kernel, self.module)
        }
        self.pages[OTHER_MODULE] = b"\xcc" * PAGE
        memory = {at - PAGE: SECRET + page + SECRET for at, page in self.pages.items()}
        (self.folder / "kcore").write_bytes(core_file(memory))
        (self.folder / "modules").write_text(
            f"made_up 8192 0 - Live {MODULE:#x}\nother 8192 0 - Live {OTHER_MODULE:#x}\n"
        )
        lines = [f"{KERNEL:x} T _text", f"{KERNEL:x} T _stext"]
        lines += [f"{at:x} t k_{name}" for name, at in self.kernel.labels.items()]
        lines += [f"{KERNEL + PAGE - 8:x} T _etext", f"{KERNEL + PAGE:x} t freed_after_boot"]
        lines += [f"{at:x} t m_{name}\t[made_up]" for name, at in self.module.labels.items()]
        lines += [f"{MODULE + PAGE:x} d key\t[made_up]", f"{OTHER_MODULE + PAGE:x} b key\t[other]"]
        lines += [f"{OTHER_MODULE:x} T entry\t[other]"]
        (self.folder / "kallsyms").write_text("".join(line + "\n" for line in lines))
