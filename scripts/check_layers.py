#!/usr/bin/env python3
"""Holds src/ to the rules of docs/architecture.md.

An #include follows the layers, and leaves another layer's private headers alone. Only src/kernel
calls perf_event_open. No two types share a name.
"""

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
    "record": ["kernel", "profile"],
    "stat": ["record"],
    "views": ["profile"],
    "cli": ["stat", "views"],
}

# For their own layer alone. So is any header that includes one of them.
PRIVATE_HEADER = re.compile(
    r".*(_internal|[_/]state)\.h|session/(batch|deferred|dispatcher|feed|scanner)\.h"
)

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
SYSTEM_CALL = re.compile(r"\b(SYS|__NR)_perf_event_open\b|\bperf_event_open\s*\(")
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.DOTALL)
TYPE_DEFINITIONS = [
    re.compile(r"\b(?:struct|union|enum)\s+(?:__attribute__\S+\s+)?(\w+)\s*\{"),
    re.compile(r"\btypedef\b[^;{]*?(\w+)\)?(?:\([^;]*\)|\[[^;]*\])?;"),
]


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, USES[layer]))


def only_code(source: str) -> str:
    return COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), source)


def find_private_headers(sources: dict[str, str]) -> set[str]:
    includes = {name: INCLUDE.findall(text) for name, text in sources.items()}
    private = set(filter(PRIVATE_HEADER.fullmatch, sources))
    while more := {name for name in includes.keys() - private if private & set(includes[name])}:
        private |= more
    return private


def faults_in(source: str, layer: str, private: set[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.split("\n"), 1):
        if include := INCLUDE.match(line):
            folders = include[1].split("/")[:-1]
            if ".." in folders:
                yield number, "name the header from src/, without '..'"
            elif folders and folders[0] in USES.keys() - reachable(layer):
                yield number, f"{layer} may not use {folders[0]}"
            elif include[1] in private and folders[:1] != [layer]:
                yield number, f"{include[1]} is private to its layer, or includes a header that is"

    for number, line in enumerate(only_code(source).split("\n"), 1):
        if layer != "kernel" and SYSTEM_CALL.search(line):
            yield number, "only kernel may call perf_event_open"


def types_in(source: str) -> Iterator[tuple[int, str]]:
    code = only_code(source)
    for pattern in TYPE_DEFINITIONS:
        for match in pattern.finditer(code):
            yield code.count("\n", 0, match.start(1)) + 1, match[1]


def faults_under(root: Path) -> Iterator[str]:
    sources = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.[ch]")}
    private = find_private_headers(sources)
    type_places: dict[str, str] = {}

    for name, source in sorted(sources.items()):
        path, layer = root / name, name.split("/")[0]
        if layer in USES:
            yield from (f"{path}:{n}: {fault}" for n, fault in faults_in(source, layer, private))
        else:
            yield f"{path}: not in a known layer"
        for number, type_name in types_in(source):
            place = f"{path}:{number}"
            if (first := type_places.setdefault(type_name, place)) != place:
                yield f"{place}: {first} also has a type called {type_name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults_under(Path(sys.argv[1]))) or None)
