"""The folder that holds programs and recordings, and the clean environment that commands run in."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

Command = Sequence[str | Path]

PROGRAMS = Path(__file__).resolve().parent / "programs"


class BenchmarkError(Exception):
    """Ends a case, with a message for the user."""


@dataclass(frozen=True)
class Perf:
    path: Path
    version: str  # such as "6.1"

    @property
    def release(self) -> list[int]:
        return [int(number) for number in self.version.split(".")]


@dataclass(frozen=True)
class Workbench:
    perk: Path
    perfs: Sequence[Perf]
    folder: Path  # programs and recordings, which a later run may reuse
    home: Path  # empty at the start of each run
    scale: float
    runs: int

    @property
    def perf(self) -> Path:
        """The one that makes the recordings, and whose output is compared with perk's."""
        return self.perfs[0].path

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def environment(self) -> dict[str, str]:
        """Recordings hold the workload's memory, so none of the caller's variables get in."""
        return {"PATH": os.defpath, "HOME": str(self.home), "XDG_CACHE_HOME": str(self.cache)}

    def start(
        self, command: Command, stdout: int, stderr: int = subprocess.DEVNULL
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            cwd=self.home,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )

    def run(self, command: Command, stdout: int = subprocess.PIPE) -> str:
        """Runs a command, which must succeed, and returns its output."""
        with self.start(command, stdout, subprocess.PIPE) as process:
            output, complaint = process.communicate()
        if process.returncode != 0:
            words = " ".join(map(str, command))
            raise BenchmarkError(f"{words} failed:\n{complaint.decode(errors='replace')}")
        return (output or b"").decode(errors="replace")

    def program(self, source: str, *flags: str) -> Path:
        """Compiles a file of bench/programs, unless recordings may already refer to a build."""
        program = self.folder / Path(source).stem
        if not program.exists():
            compiler = "g++" if source.endswith(".cpp") else "gcc"
            self.run([compiler, "-O2", "-g", "-pthread", PROGRAMS / source, "-o", program, *flags])
        return program
