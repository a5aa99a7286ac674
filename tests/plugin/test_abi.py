"""Our declarations of the PJRT C API against the header that XLA's plugin ships."""

import re

from support.commands import run
from support.places import REAL_PLUGIN, ROOT

THEIRS = REAL_PLUGIN.with_name("include") / "pjrt_c_api.h"
OURS = ROOT / "driver/pjrt/abi/api.h"


def field_names(body):
    for declaration in re.sub(r"union\s*\{|\}", "", body).split(";"):
        name = re.search(r"\(\s*\*\s*(\w+)\s*\)\s*\(|(\w+)\s*$", declaration)
        if name:
            yield name[1] or name[2]


def facts_of(header):
    """C expressions for the offset and size of each field, and the value of each enumerator."""
    text = run("cc", "-E", "-P", "-x", "c", header).stdout
    body = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
    for tag, fields, alias in re.findall(rf"struct\s*(\w*)\s*{body}\s*(\w*)\s*;", text):
        struct = alias or tag
        for field in field_names(fields) if struct.startswith("PJRT_") else []:
            yield f"offsetof({struct}, {field})"
            yield f"sizeof((({struct} *)0)->{field})"
    for enumerators in re.findall(rf"typedef enum\s*{body}", text):
        yield from re.findall(r"PJRT_\w+", enumerators)


def evaluate(header, facts, folder):
    lines = "".join(f'printf("%lld\\n", (long long){fact});\n' for fact in facts)
    source = folder / "facts.c"
    source.write_text(f'#include <stdio.h>\n#include "{header}"\nint main(void) {{\n{lines}}}\n')
    run("cc", "-w", "-I", ROOT, source, "-o", folder / "facts")
    return dict(zip(facts, run(folder / "facts").stdout.split()))


def test_every_field_and_enumerator_is_where_the_packaged_header_has_it(tmp_path):
    facts = list(facts_of(THEIRS))
    assert {
        "offsetof(PJRT_Api, PJRT_LoadedExecutable_Execute)",
        "offsetof(PJRT_NamedValue, float_value)",
        "offsetof(PJRT_Chunk, deleter)",
        "PJRT_Buffer_Type_BF16",
    } <= set(facts)
    structs = set(re.findall(r"PJRT_DEFINE_STRUCT_TRAITS\(\s*(PJRT_\w+)", THEIRS.read_text()))
    assert structs <= set(re.findall(r"offsetof\((\w+)", " ".join(facts)))
    assert evaluate(OURS, facts, tmp_path) == evaluate(THEIRS, facts, tmp_path)
