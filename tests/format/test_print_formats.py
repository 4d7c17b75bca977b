"""Print formats against the same text compiled as C: the running kernel's, and random ones."""

import contextlib
import glob
import random
import re
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from support.tools import TESTS, need
from support.tracepoints import format_text, printed

Field = namedtuple("Field", "type name brackets offset size is_signed")
FIELD = re.compile(r"field:(.*?)(\w+)(\[.*\])?;\toffset:(\d+);\tsize:(\d+);\tsigned:(\d)")
QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
TOKEN = re.compile(QUOTED + r"|->\s*\w+|__(?:get_|print_dyn)\w+\(\w+|\w+|[<>&|=!+]+|\S", re.S)
CONVERSION = re.compile(r"(%%|%[-+ #0-9*.]*[hlLzZtj]*(?:p[a-zA-Z0-9]*|.))")
HEADER = TESTS / "programs/print_formats.h"
KERNEL_STRINGS = {0xFFFFFFFF80000010: "in the kernel"}
UNDEFINED = "\2"
KEYWORDS = """REC sizeof typeof __auto_type void char short int long signed unsigned const bool true
    false if else uint size_t ssize_t loff_t pid_t dev_t gfp_t __kernel_rwf_t strlen"""
KNOWN = re.compile(
    r"__(builtin|print|get|UNIQUE_ID)_.*|(__)?([us]|[bl]e)\d+|u?int\d+_t|"
    + "|".join(KEYWORDS.split())
)
POINTERS = {
    "p": 'printf("%%p", (void *)(%s))',
    "pS": 'printf("0x%%lx", (long)(%s))',
    "ps": 'printf("0x%%lx", (long)(%s))',
    "pM": 'printf("%%s", hex(%s, 6, ":"))',
    "pI4": 'printf("%%s", ip(AF_INET, %s))',
    "pI6c": 'printf("%%s", ip(AF_INET6, %s))',
    "pISpc": "print_socket_address(%s)",
    "pU": "print_uuid(%s)",
    "*pbl": 'printf("%%s", bit_list(%s))',
}


def split_arguments(text):
    """Lists of tokens."""
    arguments, depth = [[]], 0
    for token in TOKEN.findall(text):
        depth += (token in "([{" or token.startswith("__") and "(" in token) - (token in ")]}")
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def is_known(word):
    return not re.match(r"[A-Za-z_]", word) or KNOWN.fullmatch(word)


def without_unknown_entries(tokens):
    """A value whose name has an enumerator that only the kernel knows is to show as a number."""
    kept, start = [], None
    for token in tokens:
        kept.append(token)
        if token == "{" and kept[-2] == ",":
            start = len(kept) - 2
        elif token == "}" and start:
            if not all(map(is_known, kept[start:])):
                del kept[start:]
            start = None
    return kept


class Format:
    def __init__(self, name, text):
        head, print_format = text.split("\nprint fmt: ", 1)
        self.name, self.text = name, text
        self.fields = [Field(*words[:3], *map(int, words[3:])) for words in FIELD.findall(head)]
        string, *arguments = split_arguments(print_format.replace("->ent.", "->common_"))
        whole = "".join(part[1:-1] for part in string).encode().decode("unicode_escape")
        self.texts, self.conversions = [""], []
        for index, part in enumerate(CONVERSION.split(whole)):
            if index % 2 == 0 or part == "%%":
                self.texts[-1] += part.replace("%%", "%")
            else:
                taken = [arguments.pop(0) for _ in range(1 + part.count("*"))]
                self.conversions.append((part, [without_unknown_entries(one) for one in taken]))
                self.texts.append("")
        self.constants = [int(n, 0) for n in re.findall(r"{ ?(0x[\da-fA-F]+|[1-9]\d*)", text)]
        self.counts = set(re.findall(r"__print_(?:hex|array)\w*\(.*?, REC->(\w+)", print_format))

    def members(self):
        for field in self.fields:
            name, kind = field.name, "%s%d" % ("us"[field.is_signed], 8 * field.size)
            if "__data_loc" in field.type:
                name, kind = "__data_loc_" + name, "u32"
            elif field.brackets:
                length = field.brackets[1:-1]
                size = field.size // int(length) if length.isdigit() else 1
                kind = "%s%d" % ("us"[field.is_signed], 8 * size if size in (2, 4, 8) else 8)
                name += f"[{field.size} / sizeof({kind})]"
            elif "*" in field.type:
                kind = "char *"
            elif field.size not in (1, 2, 4, 8):
                name, kind = f"{name}[{field.size}]", "u8"
            yield f"struct {{ char before_{field.name}[{field.offset}]; {kind} {name}; }};"

    def as_c(self, number):
        lines = [f"static void f{number}(void *record) {{"]
        lines.append("union { %s } *REC = record;" % " ".join(self.members()))
        for conversion, arguments in self.conversions:
            *amounts, value = [" ".join(tokens) for tokens in arguments]
            if obstacles(conversion, arguments):
                call = "on_trap(1)"
            elif "p" in conversion:
                call = POINTERS[conversion[1:]] % ", ".join([value, *amounts])
            else:
                value = f"string({value})" if conversion.endswith("s") else value
                call = 'printf("%s", %s)' % (conversion, ", ".join([*amounts, value]))
            lines.append(f"CONVERT({call})")
        return "\n".join(lines + ["}\n"])

    def make_values(self, generator):
        """Numbers, and bytes for arrays."""
        values = {}
        for field in self.fields:
            is_located = "__data_loc" in field.type
            size = 8 * generator.randint(1, 4) if is_located else field.size
            if is_located or field.brackets or size not in (1, 2, 4, 8):
                values[field.name] = make_array(generator, field, size)
            elif "*" in field.type and "char" in field.type:
                values[field.name] = next(iter(KERNEL_STRINGS))
            elif field.name in self.counts:
                values[field.name] = generator.randint(0, 4)
            else:
                values[field.name] = make_number(generator, 8 * size, self.constants)
        return values

    def pack(self, values, byte_order="little"):
        raw = bytearray(max([8] + [field.offset + field.size for field in self.fields]))
        for field in self.fields:
            value = values[field.name]
            if "__data_loc" in field.type:
                raw += value
                value = len(value) << 16 | len(raw) - len(value)
            if isinstance(value, int):
                value = value.to_bytes(field.size, byte_order)
            raw[field.offset : field.offset + field.size] = value
        return bytes(raw + bytes((4 - len(raw)) % 8))


def obstacles(conversion, arguments):
    """Why C outside the kernel cannot tell a conversion."""
    found = {word for tokens in arguments for word in tokens if not is_known(word)}
    return found | ({conversion} if "p" in conversion and conversion[1:] not in POINTERS else set())


def make_number(generator, bits, constants):
    choices = [
        generator.randint(0, 12),
        -generator.randint(1, 40),
        generator.getrandbits(bits),
        generator.getrandbits(bits) & generator.getrandbits(16),
        1 << generator.randrange(bits),
        generator.choice(constants or [0]),
    ]
    return generator.choice(choices) % (1 << bits)


def make_array(generator, field, size):
    if "char" in field.type and "unsigned" not in field.type:
        text = "".join(generator.choices('ab%/ "', k=generator.randrange(size or 8)))
        return text.encode().ljust(size or 8, b"\0")
    family = struct.pack("<H", generator.choice([2, 10])) if size == 28 else b""
    return family + generator.randbytes(size - len(family))


def run_as_c(work, formats, samples):
    """The conversions of each sample."""
    source = [f'#include "{HEADER}"\n#pragma pack(1)\n']
    source += [one.as_c(number) for number, one in enumerate(formats)]
    names = ", ".join(f"f{number}" for number in range(len(formats)))
    (work / "formats.c").write_text(
        "".join(source) + f"void (*const formats[])(void *) = {{{names}}};"
    )
    traps = [
        "-fsanitize=shift-exponent,integer-divide-by-zero",
        "-fsanitize-undefined-trap-on-error",
    ]
    work.run(need("gcc"), "-w", "-fwrapv", "-funsigned-char", *traps, "formats.c", "-o", "formats")
    given = b"".join(struct.pack("<II", number, len(raw)) + raw for number, raw in samples)
    output = subprocess.run([work / "formats"], input=given, stdout=subprocess.PIPE, check=True)
    return [line.split("\1")[:-1] for line in output.stdout.decode().split("\3")[:-1]]


def stand_in(one, values, conversion, arguments):
    """A pattern for a conversion that C cannot tell: true values of its fields, and no other."""
    tokens = [token for argument in arguments for token in argument]
    shown = []
    for field in one.fields:
        value = values[field.name]
        if not any(re.fullmatch(rf"(->\s*|__\w+\(){field.name}", token) for token in tokens):
            continue
        if isinstance(value, int):
            signed = value - (value >> (8 * field.size - 1) << 8 * field.size)
            shown.append(f"{field.name}=({value:#x}|{signed if field.is_signed else value})")
        else:
            text = re.escape(value.rstrip(b"\0").decode("latin-1"))
            shown.append(rf"{field.name}=({text}|\[[-\w,]*\])")
    forms = [r"\?", r"\{( ?(%s))+\}" % "|".join(shown)]
    if "?" in tokens:  # the side that is chosen may be a constant
        forms += [r"\(nil\)", "0"] + [re.escape(word[1:-1]) for word in tokens if word[0] == '"']
    return "(%s)" % "|".join(forms)


def compare(work, formats, sample_count, byte_orders=("little",)):
    generator = random.Random(10)
    chosen = [
        (number, one.make_values(generator))
        for number, one in enumerate(formats)
        for _ in range(sample_count)
    ]
    expected = run_as_c(work, formats, [(n, formats[n].pack(values)) for n, values in chosen])
    wrong = {}
    for order in byte_orders:
        samples = [(number, formats[number].pack(values, order)) for number, values in chosen]
        texts = [one.text for one in formats]
        shown = printed(work, texts, samples, byte_order=order, strings=KERNEL_STRINGS)
        for (number, values), parts, text in zip(chosen, expected, shown, strict=True):
            one = formats[number]
            whole = one.texts[0] + "".join(map(str.__add__, parts, one.texts[1:]))
            if text != whole and not re.fullmatch(pattern_of(one, values, parts), text, re.S):
                wrong[one.name] = f"{order}: {values}\n  C:    {whole!r}\n  perk: {text!r}"
    assert not wrong, "\n".join(f"{name} {text}" for name, text in list(wrong.items())[:20])
    return expected


def pattern_of(one, values, parts):
    pattern = re.escape(one.texts[0])
    for part, conversion, text in zip(parts, one.conversions, one.texts[1:], strict=True):
        pattern += stand_in(one, values, *conversion) if part == UNDEFINED else re.escape(part)
        pattern += re.escape(text)
    return pattern


def test_every_format_of_the_running_kernel(work):
    work.perk("list", "tracepoint")  # which mounts tracefs
    texts = {}
    for path in sorted(glob.glob("/sys/kernel/tracing/events/*/*/format")):
        with contextlib.suppress(OSError):  # a probe may be gone by now
            texts[Path(path).read_text().split("\n", 2)[2]] = Path(path).parent.name
    if not texts:
        pytest.skip("tracefs is not readable")

    # Events of one class share their text.
    formats = [Format(name, text) for text, name in texts.items()]
    compare(work, formats, sample_count=8)
    partial = [one for one in formats if any(obstacles(*each) for each in one.conversions)]
    assert len(partial) < len(formats) / 10


TYPES = ["u8", "s8", "u16", "s16", "u32", "int", "unsigned long", "s64"]
SIZES = [1, 1, 2, 2, 4, 4, 8, 8]
CONSTANTS = "0 1 7 31 1U 3L 2UL 5LL 010 'x' 0x80000000 2147483648 0xffffffff 0xffffffffffffffff"
OPERATORS = "+ - * & | ^ == != < <= > >= && ||"
SHAPES = [
    "{a} {operator} {b}",
    "({a} {operator} {b})",
    "{a} {operator} {b} {other} {c}",
    "(({a}) {shift} (({b}) & 31))",
    "(({a}) {division} ((({b}) & ~2) ?: 5))",
    "({a} ? {b} : {c})",
    "{sign} {a}",
    "({type}){a}",
    "(bool)({a})",
    "sizeof({a})",
    "(typeof({a}))({b})",
    "__builtin_bswap16({a})",
    "__builtin_bswap32({a})",
    "REC->bytes[({a}) & 3]",
    "({{ {type} {x} = {a}; {x} {operator} {b}; }})",
    "({{ __auto_type {x} = ({a}) + 0; if ({b}) {x} += {c}; else {{ {x} = ~{x}; }} {x}; }})",
]


def make_expression(generator, depth):
    pick = generator.choice
    if not depth:
        return pick([f"REC->f{generator.randrange(8)}"] * 2 + [pick(CONSTANTS.split())])
    return pick(SHAPES).format(
        **{name: make_expression(generator, generator.randrange(depth)) for name in "abc"},
        operator=pick(OPERATORS.split()),
        other=pick(OPERATORS.split()),
        shift=pick(["<<", ">>"]),
        division=pick("/%"),
        sign=pick("-+~!"),
        type=pick(TYPES + ["short", "signed char", "long long unsigned int"]),
        x=f"__UNIQUE_ID_{depth}",
    )


def make_conversion(generator):
    flags = "".join(generator.sample("-+ #0", generator.randint(0, 2)))
    amounts = generator.choice(["", "", "1", "9", "24"]) + generator.choice(["", "", ".0", ".7"])
    return (
        "%" + flags + amounts + generator.choice(["hh", "h", "", "l"]) + generator.choice("diuxXo")
    )


def test_random_expressions_and_conversions(work):
    generator = random.Random(13)
    fields = [(f"{TYPES[n]} f{n}", 8 + 8 * n, SIZES[n], n % 2) for n in range(8)]
    fields.append(("s8 bytes[4]", 72, 4, 1))
    formats = []
    for _ in range(500):
        value, conversion = make_expression(generator, 4), make_conversion(generator)
        print_format = f'"%lld {conversion}", (long long)({value}), (long)REC->f7'
        formats.append(Format(print_format, format_text(fields, print_format)))
    expected = compare(work, formats, sample_count=6, byte_orders=("little", "big"))
    assert not any(UNDEFINED in parts for parts in expected)


def test_an_array_of_strings_is_exported_whole(work):
    fields = [("__data_loc char[][2] v", 4, 8, 1)]
    raw = struct.pack("<4x4H", 12, 4, 16, 4) + b"one\0two\0"
    formats = [format_text(fields, '"v={%s,%s}", __get_str(v[0]), __get_str(v[1])')]
    assert printed(work, formats, [(0, raw)]) == ["v={one,two}"]
    assert '"v":["one","two"]' in work.perk("export", "--format", "jsonl").stdout
    work.perk("export", "--format", "perfetto", "-o", "out")
    assert b"two" in (work / "out").read_bytes()
