#!/usr/bin/env python3
"""usage: interface.py BUILD_FOLDER

Adds what is new in the C API and in the commands' flags to the records in tests/compatibility.
A record has a line "NAME: WHAT IT IS" for each thing that programs may rely on.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parents[1]
RECORDS = ROOT / "tests/compatibility"

Interface = dict[str, str]

# Those that start with their size may grow too, unless they have reserved room instead.
MADE_BY_THE_LIBRARY = {"perk_frame", "perk_record"}
# Flags whose values come from a table of names.
LISTS = [("script", "--fields"), ("report", "--sort")]
VALUE_KINDS = {"": "switch", " ": "value", "[=": "attached value", " [": "optional value"}


def output(*words: str | Path, given: str = "") -> str:
    command = [str(word) for word in words]
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def declarations(include: Path) -> Iterator[Any]:
    words = ("-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=perk_")
    rest = output("clang", *words, "-I", include, include / "perk/perk.h")
    while rest := rest.lstrip():
        declaration, end = json.JSONDecoder().raw_decode(rest)
        rest = rest[end:]
        yield declaration


def children(declaration: Any, kind: str) -> list[Any]:
    return [child for child in declaration.get("inner", []) if child["kind"] == kind]


def struct_rows(name: str, members: list[Any]) -> Iterator[tuple[str, str, str]]:
    names = [member["name"] for member in members]
    may_grow = name in MADE_BY_THE_LIBRARY or (names[0] == "size" and "reserved" not in names)
    yield f"struct {name}", "%lld bytes" + " or more" * may_grow, f"sizeof(struct {name})"
    for member in members:
        if member["name"] != "reserved":
            place = f"offsetof(struct {name}, {member['name']})"
            yield f"{name}.{member['name']}", f"at %lld, {member['type']['qualType']}", place


def rows(include: Path, versions: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """A name, a format for printf, and the C expression of its number."""
    for declaration in declarations(include):
        kind, name = declaration["kind"], declaration["name"]
        if kind == "FunctionDecl":
            version = versions.get(name, "not exported")
            yield f"{name}()", f"{version}, {declaration['type']['qualType']}", "0"
        elif kind == "TypedefDecl":
            yield name, declaration["type"]["qualType"], "0"
        elif members := children(declaration, "FieldDecl"):
            yield from struct_rows(name, members)
        elif constants := children(declaration, "EnumConstantDecl"):
            yield f"enum {name}", "%lld bytes", f"sizeof(enum {name})"
            yield from ((constant["name"], "%lld", constant["name"]) for constant in constants)

    macros = output("clang", "-dM", "-E", "-I", include, include / "perk/perk.h")
    for name in sorted(re.findall(r"^#define (PERK_\w+) [-(\dU]", macros, re.M)):
        yield name, "defined" if name.startswith("PERK_VERSION_") else "%lld", name


def exported_versions(library: Path) -> dict[str, str]:
    return dict(re.findall(r" (\w+)@@(\S+)", output("nm", "-D", "--defined-only", library)))


def describe_abi(include: Path, versions: dict[str, str], compiler: str = "gcc") -> Interface:
    """Clang lists the declarations, and a program built by `compiler` measures them."""
    prints = "".join(
        f'printf("{name}: {form}\\n", (long long){number});\n'
        for name, form, number in rows(include, versions)
    )
    source = f"#include <perk/perk.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "measure")
        output(compiler, "-w", "-I", include, "-x", "c", "-", "-o", program, given=source)
        return parse(output(program))


def flags_in_help(command: str, text: str) -> Interface:
    flags = {}
    row = r"^(?:  (-\w)(?:, )?| {6}(?=--))(--[\w-]+)?(\[=| \[| (?=\S))?"
    for letter, name, value in re.findall(row, text, re.M):
        flags[f"{command} {name or letter}"] = VALUE_KINDS[value]
        if letter and name:
            flags[f"{command} {letter}"] = name
    return flags


def describe_flags(perk: Path) -> Interface:
    flags = {}
    for command in re.findall(r"^  ([\w-]+) ", output(perk, "help"), re.M):
        flags[command] = "command"
        flags |= flags_in_help(command, output(perk, "help", command))
    for command, flag in LISTS:
        offers = output(perk, "--complete", command, flag, "")
        flags |= {f"{command} {flag} {name}": "name" for name in re.findall(r"(.+)\t", offers)}
    return flags


def parse(text: str) -> Interface:
    return dict(re.findall(r"^([^#\n].*?): (.*)$", text, re.M))


def number_in(description: str) -> int:
    return int(re.findall(r"\d+", description)[0])


def keeps(name: str, promised: str, today: Interface) -> bool:
    found = today.get(name, "")
    if promised.endswith(" or more") and found.endswith(" or more"):
        return number_in(found) >= number_in(promised)
    # A letter may gain a long name.
    return promised in (found, today.get(f"{name.split()[0]} {found}"))


def breaks(record: Interface, today: Interface) -> dict[str, str]:
    """What would stop a program that relies on the record."""
    found = {
        name: f"was {promised}; is {today.get(name, 'gone')}"
        for name, promised in record.items()
        if not keeps(name, promised, today)
    }
    for name in today.keys() - record.keys():
        size = record.get("struct " + name.partition(".")[0], "")
        if size.endswith(" or more") and number_in(today[name]) < number_in(size):
            found[name] = "is new, but lies within the struct that older programs fill"
    return found


def update(path: Path, today: Interface) -> bool:
    text = path.read_text()
    broken = breaks(parse(text), today)
    for name, how in broken.items():
        print(f"{path.name}: {name}: {how}", file=sys.stderr)
    if not broken:
        lines = re.findall(r"^#.*", text, re.M) + [": ".join(row) for row in today.items()]
        path.write_text("\n".join(lines) + "\n")
    return not broken


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    abi = describe_abi(ROOT / "include", exported_versions(build / "libperk.so"))
    results = [
        update(RECORDS / "abi.txt", abi),
        update(RECORDS / "flags.txt", describe_flags(build / "perk")),
    ]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
