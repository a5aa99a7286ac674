"""Small programs that ask for vast resources, sent by JAX to a server under a memory cap."""

import json
import re
import resource
from pathlib import Path

import pytest
from support.commands import Tpurr

MEMORY_CAP = 1 << 30
MOST_RESIDENT = 300 << 20  # So a refusal came from a limit, and not from the cap.

SCALAR = "tensor<f32>"
VAST = "tensor<1048576x1048576xf32>"
SHARDED = "mhlo.num_partitions = 2 : i32"


def module(body, result=SCALAR, rest="", attributes=""):
    """`body` turns the scalar %x into %r."""
    return f"""module attributes {{{attributes}}} {{ {rest}
        func.func @main(%x: {SCALAR}) -> {result} {{ {body}\n return %r : {result} }} }}"""


def call(result, callee, operand):
    return f"{result} = func.call @{callee}({operand}) : ({SCALAR}) -> {SCALAR}\n"


def function(name, body):
    return (
        f"func.func private @{name}(%x: {SCALAR}) -> {SCALAR} {{ {body} return %r : {SCALAR} }}\n"
    )


def doubling_calls(attributes=""):
    functions = function("f0", f"%r = stablehlo.sine %x : {SCALAR}\n") + "".join(
        function(f"f{i + 1}", call("%y", f"f{i}", "%x") + call("%r", f"f{i}", "%y"))
        for i in range(60)
    )
    return module(call("%r", "f60", "%x"), rest=functions, attributes=attributes)


def nested_cases(depth):
    body, value = "", "%x"
    for level in range(depth):
        region = f"{body}\n stablehlo.return {value} : {SCALAR}"
        value = f"%v{level}"
        body = f'{value} = "stablehlo.case"(%i) ({{ {region} }}) : (tensor<i32>) -> {SCALAR}'
    index = "%i = stablehlo.constant dense<0> : tensor<i32>"
    return module(f"{index}\n {body}\n %r = stablehlo.negate {value} : {SCALAR}")


def shared_tuples():
    """Each tuple holds the one before it twice, and 40 ops each give the largest."""
    aliases = f"!t0 = {SCALAR}\n" + "".join(f"!t{i + 1} = tuple<!t{i}, !t{i}>\n" for i in range(15))
    calls = "".join(
        f"%c{i} = stablehlo.custom_call @f() {{has_side_effect = true}} : () -> !t15\n"
        for i in range(40)
    )
    return aliases + module(f"{calls} %r = stablehlo.negate %x : {SCALAR}")


def broadcast(shape):
    shape = f"tensor<{'x'.join(map(str, shape))}xf32>"
    body = f"%r = stablehlo.broadcast_in_dim %x, dims = [] : ({SCALAR}) -> {shape}"
    return module(body, shape)


def many_shards():
    results = ", ".join([SCALAR] * 3000)
    return f"""module attributes {{mhlo.num_partitions = 65536 : i32}} {{
        func.func @main(%x: {SCALAR}) -> ({results}) {{
            return {", ".join(["%x"] * 3000)} : {results} }} }}"""


def corner_of(definition):
    """A few elements of a vast array %v, which a planner might be tempted to fold."""
    body = f"""{definition}
        %w = stablehlo.add %v, %v : {VAST}
        %r = stablehlo.slice %w [5:6, 3:4] : ({VAST}) -> tensor<1x1xf32>"""
    return module(body, "tensor<1x1xf32>")


SPLAT = f"stablehlo.constant dense<1.5> : {VAST}"
IOTA = f"stablehlo.iota dim = 0 : {VAST}"
NO_MEMORY = "RESOURCE_EXHAUSTED"

# Each program, and a pattern for its error or its result.
CASES = {
    "rank_64": (broadcast([1] * 64), r"^\[3.0\]"),
    "rank_65": (broadcast([1] * 65), "INVALID_ARGUMENT.*64"),
    "elements": (broadcast([1 << 25, 1 << 25]), "INVALID_ARGUMENT.*elements"),
    "nesting_199": (nested_cases(199), r"^\[-3.0\]"),
    "nesting_300": (nested_cases(300), "INVALID_ARGUMENT.*more than 200 deep"),
    "doubling_calls": (doubling_calls(), "RESOURCE_EXHAUSTED.*4194304 ops"),
    "doubling_sharded_calls": (doubling_calls(SHARDED), "RESOURCE_EXHAUSTED.*4194304 ops"),
    "shared_tuples": (shared_tuples(), "INVALID_ARGUMENT.*unfolded"),
    "many_shards": (many_shards(), "RESOURCE_EXHAUSTED.*134217728 shards"),
    "vast_broadcast": (broadcast([1 << 20, 1 << 20]), NO_MEMORY),
    "vast_splat": (module(f"%r = {SPLAT}", VAST), NO_MEMORY),
    "vast_iota": (module(f"%r = {IOTA}", VAST), NO_MEMORY),
    "corner_of_a_splat": (corner_of(f"%v = {SPLAT}"), rf"^\[3.0\]|{NO_MEMORY}"),
    "corner_of_an_iota": (corner_of(f"%v = {IOTA}"), rf"^\[10.0\]|{NO_MEMORY}"),
}

CLIENT = """
    import json, sys
    import jax, jax.extend.backend, numpy as np

    client = jax.extend.backend.get_backend()
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    three = jax.device_put(np.float32(3))
    outcomes = {}
    for name, text in json.load(sys.stdin).items():
        try:
            program = client.compile_and_load(text, client.local_devices()[:1], options)
            result = program.execute([three])[0].block_until_ready()
            outcomes[name] = str(np.asarray(result).ravel().tolist())
        except jax.errors.JaxRuntimeError as error:
            outcomes[name] = str(error)
        assert three + three == 6, name
    json.dump(outcomes, sys.stdout)
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The command, the outcome of each case, and the most memory that the server held."""
    tpurr = Tpurr(tmp_path_factory.mktemp("limits"))
    with tpurr.serving("--on", "sim://v5e-4?threads=2", "--record", "t.trace") as server:
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        programs = json.dumps({name: text for name, (text, _) in CASES.items()})
        result = tpurr("run", "--on", server.uri, *tpurr.python(CLIENT), stdin=programs)
        status = Path(f"/proc/{server.pid}/status").read_text()
    return tpurr, json.loads(result.stdout), int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


@pytest.mark.parametrize("name", CASES)
def test_a_program_runs_or_is_refused_and_the_client_goes_on(served, name):
    assert re.search(CASES[name][1], served[1][name], re.DOTALL), served[1][name]


def test_refusals_take_little_memory(served):
    assert served[2] < MOST_RESIDENT


def test_the_trace_is_whole_and_its_replay_is_refused_alike(served):
    tpurr = served[0]
    tpurr("check", "t.trace")
    assert tpurr.info("t.trace")["complete"]
    tpurr("replay", "t.trace", "--on", "sim://v5e-4", "--verify")
