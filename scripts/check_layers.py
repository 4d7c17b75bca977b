#!/usr/bin/env python3
"""Holds #includes to the layers of docs/architecture.md, and perf_event_open to src/kernel."""

import re
import sys
from pathlib import Path
from typing import Iterator

# A layer may also use what these use.
USES: dict[str, list[str]] = {
    "base": [],
    "format": ["base"],
    "symbols": ["base"],
    "decode": ["base"],
    "kernel": ["format", "symbols", "decode"],
    "machine": ["format", "symbols"],
    "session": ["machine", "decode"],
    "profile": ["session"],
    "record": ["kernel", "session"],
    "stat": ["record"],
    "views": ["profile"],
    "cli": ["stat", "views"],
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
SYSTEM_CALL = re.compile(r"\b(SYS|__NR)_perf_event_open\b|\bperf_event_open\s*\(")
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.DOTALL)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, USES[layer]))


def faults_in(source: str, layer: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.split("\n"), 1):
        if include := INCLUDE.match(line):
            folders = include[1].split("/")[:-1]
            if ".." in folders:
                yield number, "name the header from src/, without '..'"
            elif folders and folders[0] in USES.keys() - reachable(layer):
                yield number, f"{layer} may not use {folders[0]}"

    code = COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), source)
    for number, line in enumerate(code.split("\n"), 1):
        if layer != "kernel" and SYSTEM_CALL.search(line):
            yield number, "only kernel may call perf_event_open"


def faults_under(sources: Path) -> Iterator[str]:
    for path in sorted(sources.rglob("*.[ch]")):
        layer = path.relative_to(sources).parts[0]
        if layer in USES:
            yield from (f"{path}:{n}: {fault}" for n, fault in faults_in(path.read_text(), layer))
        else:
            yield f"{path}: not in a known layer"


if __name__ == "__main__":
    sys.exit("\n".join(faults_under(Path(sys.argv[1]))) or None)
