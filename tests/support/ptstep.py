"""Intel PT recordings of real programs, made by the tools in tests/pt."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.tools import BUILD


@dataclass
class Stepped:
    path: Path
    instructions: int
    branches: list  # as `script -F flags,ip,addr` has them, with single spaces


def tool(name):
    if not (BUILD / name).exists():
        pytest.skip(f"{name} needs x86-64, libzydis-dev and libipt-dev")
    return BUILD / name


def step(work, name, *command):
    """Runs the command, at some 50,000 instructions a second, and returns its flow file."""
    work.run(tool("pt_step"), f"{name}.flow", *command)
    return work / f"{name}.flow"


def encode(work, flow, *options):
    path, truth = flow.with_suffix(".data"), flow.with_suffix(".truth")
    counts = work.run(tool("pt_encode"), *options, f"--truth={truth}", flow, path).stdout
    rows = [" => ".join(row.rsplit(" ", 1)) for row in truth.read_text().splitlines()]
    return Stepped(path, int(counts.split()[0]), rows)
