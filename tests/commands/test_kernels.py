"""--kernel under JAX, and a Pallas kernel in each of the three ways to run one."""

import shutil
import sys

import pytest
from support.commands import Tpurr, run
from support.places import ROOT
from support.tables import meta

SOURCE = ROOT / "tests/simulator/kernels/custom/libraries/plain.c"

CALLS = """
    import jax, jax.numpy as jnp, numpy as np
    from jax import lax
    from jax.sharding import NamedSharding, PartitionSpec as P

    def call(target, *arguments, like=None, attributes={}, **options):
        like = arguments[0] if like is None else like
        like = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype), like)
        return jax.ffi.ffi_call(target, like, **options)(*arguments, **attributes)

    def show(name, function, *arguments):
        try:
            print(name, jax.tree.map(lambda a: a.tolist(), jax.jit(function)(*arguments)))
        except jax.errors.JaxRuntimeError as error:
            print(name, str(error).splitlines()[0])

    def describe(name, *arguments, **options):
        like = np.zeros(256, np.uint8)
        text = jax.jit(lambda *a: call("describe", *a, like=like, **options))(*arguments)
        print(name, np.asarray(text).tobytes().rstrip(b"\\0").decode())

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    types = [bool, np.int8, np.uint32, jnp.bfloat16, np.float16, np.complex64, jnp.float8_e4m3fn]
    describe("types", *[np.zeros((), t) for t in types], x, np.zeros((0, 2), np.float32))
    describe("attributes", attributes=dict(
        b=True, a=np.int32(-3), c=np.float32(1.5), d=0.25, e="two words",
        f=np.array([[1, 2]], np.int32), g=np.full(3, 7, np.int32)))
    describe("legacy", custom_call_api_version=2, legacy_backend_config="a=1")
    describe("strides", x, input_layouts=[(1, 0)])
    show("layout", lambda x: call("memory_order", x, input_layouts=[(1, 0)]), x)
    show("views", lambda x: call("add", x.ravel()[1:4], x.T[:, 1][::-1]), x)
    show("alias", lambda x: (x, call("increment", x * 0, x, like=(np.zeros(0), x),
                                     input_output_aliases={1: 1})[1]), x[0])
    show("loop", lambda x: lax.fori_loop(0, 4, lambda _, y: call("add", y, y), x), x[0])
    mesh = jax.sharding.Mesh(jax.devices(), ("d",))
    row = jax.device_put(np.arange(4, dtype=np.float32), NamedSharding(mesh, P("d")))
    body = lambda y: (call("add", y, y), call("device_number", like=y.astype(int)))
    show("shards", jax.shard_map(body, mesh=mesh, in_specs=P("d"), out_specs=P("d"),
                                 check_vma=False), row)
    show("sharded", lambda y: call("add", y, y[::-1]), row)
    show("failure", lambda code: call("refuse", code), np.int32(8))
    show("afterwards", lambda code: call("refuse", code), np.int32(0))
    show("missing", lambda x: call("foo", x), x)
"""

PALLAS = """
import jax, numpy as np
from jax.experimental import pallas as pl

def body(left, right, total):
    total[...] = left[...] + right[...]

@jax.jit
def step(x):
    return pl.pallas_call(body, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype), name="add")(
        x, x * 2) - 1

x = np.arange(8 * 128, dtype=np.float32).reshape(8, 128)
assert (np.asarray(step(x)) == 3 * x - 1).all()
"""

# Whatever loads this leaves a file behind.
TELLTALE = """
#include <stdio.h>
__attribute__((constructor)) static void tell(void) { fclose(fopen("loaded", "w")); }
"""


def compile_library(path, *sources):
    run("cc", "-shared", "-fPIC", f"-I{ROOT}", *sources, "-o", path)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """A folder with a library of kernels, whose name needs escaping in a URI."""
    tpurr = Tpurr(tmp_path_factory.mktemp("kernels 100%20 a&b=c?"))
    (tpurr.folder / "telltale.c").write_text(TELLTALE)
    compile_library(tpurr.folder / "lib:plain.so", SOURCE, tpurr.folder / "telltale.c")
    return tpurr


def flags(*names):
    return [f"--kernel={name}=lib:plain.so:{name}" for name in names]


@pytest.fixture(scope="module")
def printed(workshop):
    kernels = flags("add", "describe", "device_number", "increment", "memory_order", "refuse")
    script = workshop.python("\n    import os; os.chdir('/')" + CALLS)
    lines = workshop("run", "--on", "sim://v5e-4?threads=2", *kernels, *script).stdout.splitlines()
    return dict(line.split(" ", 1) for line in lines)


@pytest.mark.parametrize(
    "name, expected",
    [
        (
            "types",
            "describe 6:8 0:8 1:32 4:16 2:16 5:64 10:8 2:32[2/3][3/1] 2:32[0/2][2/1] config=",
        ),
        (
            "attributes",
            "describe a=-3 b=true c=1.5 d=0.25 e='two words' "
            "f=0:32[1/2][2/1] to 2 g=0:32[3/1] to 7 config=",
        ),
        ("legacy", "describe config=a=1"),
        ("strides", "describe 2:32[2/1][3/2] config="),
        ("layout", "[[0.0, 3.0, 1.0], [4.0, 2.0, 5.0]]"),
        ("views", "[6.0, 6.0, 6.0]"),
        ("alias", "([0.0, 1.0, 2.0], [1.0, 1.0, 2.0])"),
        ("loop", "[0.0, 16.0, 32.0]"),
        ("shards", "([0.0, 2.0, 4.0, 6.0], [0, 1, 2, 3])"),
        ("sharded", "[3.0, 3.0, 3.0, 3.0]"),
        ("afterwards", "0"),
    ],
)
def test_what_a_kernel_is_given(printed, name, expected):
    assert printed[name] == expected


def test_errors_name_the_call(printed):
    assert printed["failure"].startswith("RESOURCE_EXHAUSTED")
    assert 'script.py:10: kernel "refuse" failed: it returned 8' in printed["failure"]
    assert printed["missing"].endswith(
        'custom call "foo" has no kernel; supply one with --kernel foo=LIB:SYMBOL'
    )


@pytest.fixture(scope="module")
def recorded(workshop):
    """A Pallas program that ran with a stand-in."""
    workshop(
        "record", "-o", "p.trace", "--on", "sim://v5e-1", *flags("add"), *workshop.python(PALLAS)
    )
    return workshop.folder / "p.trace"


def test_pallas_is_interpreted(tpurr):
    tpurr("run", "--interpret-pallas", *tpurr.python(PALLAS))


def test_shapes_alone_need_no_kernel(tpurr, recorded):
    tpurr("replay", recorded, "--on", "sim://v5e-1?compute=none")


def test_pallas_is_served_from_the_trace_after_its_source_has_moved(tpurr, recorded):
    shutil.copy(recorded, tpurr.folder / "p.trace")
    moved = tpurr.folder / "another" / "place.py"
    moved.parent.mkdir()
    moved.write_text("\n\n" + PALLAS.replace("total):\n", "total):\n\n    # Moved.\n"))
    tpurr("run", "--on", "trace://p.trace", "--", sys.executable, moved)
    moved.write_text(PALLAS.replace("left[...] + right", "left[...] - right"))
    changed = tpurr("run", "--on", "trace://p.trace", "--", sys.executable, moved, status=1)
    assert "jit_step" in changed.stderr
    assert not (tpurr.folder / "loaded").exists()


def test_a_trace_never_loads_its_kernels(tpurr, recorded, workshop):
    assert "kernel.add=/" in meta(recorded)["back_end"]
    trace = shutil.copy(recorded, tpurr.folder / "p.trace")
    replayed = tpurr("replay", trace, status=1).stdout
    assert "--kernel add=LIB:SYMBOL" in replayed and "--interpret-pallas" in replayed
    tpurr("replay", trace, "--verify", "--on", "trace://p.trace?miss=sim")
    tpurr("diverge", trace, "--base", "sim://", "--new", "sim://", status=3)
    tpurr("info", trace)
    tpurr("check", trace)
    assert not (tpurr.folder / "loaded").exists()
    kernel = "--kernel=add=~/lib:plain.so:add"
    tpurr("replay", trace, "--verify", kernel, HOME=str(workshop.folder))
    assert (tpurr.folder / "loaded").exists()


def test_a_wrong_stand_in_diverges_from_the_recording(workshop, recorded):
    sides = "diverge", "p.trace", "--base", "trace://p.trace", "--new", "sim://"
    workshop(*sides, *flags("add"))
    wrong = workshop(*sides, "--kernel=add=lib:plain.so:memory_order", status=1)
    assert "run 1 of jit_step" in wrong.stdout and "largest error is 2.05e+03" in wrong.stdout


@pytest.mark.parametrize(
    "verb",
    [
        ("run", "--", "touch", "ran"),
        ("record", "-o", "never.trace", "--on", "sim://", "--", "touch", "ran"),
        ("serve", "--listen", "127.0.0.1:0"),
        ("replay", "p.trace"),
        ("bench", "p.trace", "--base", "sim://", "--new", "sim://"),
        ("diverge", "p.trace", "--base", "sim://", "--new", "sim://"),
    ],
    ids=lambda verb: verb[0],
)
def test_a_bad_kernel_is_refused_at_the_start(workshop, recorded, verb):
    for kernel, words in [
        ("add", "expected TARGET=LIB:SYMBOL"),
        ("add=nowhere.so:add", "nowhere.so: cannot open"),
        ("add=telltale.c:add", "telltale.c: invalid ELF header"),
        ("add=lib:plain.so:subtract", 'no function "subtract"'),
    ]:
        assert words in workshop(verb[0], "--kernel", kernel, *verb[1:], status=2).stderr
    assert not (workshop.folder / "ran").exists()


def test_only_a_simulator_takes_kernels(workshop):
    result = workshop("record", "-o", "never.trace", *flags("add"), "--", "true", status=2)
    assert "--kernel needs a back end that simulates" in result.stderr


def test_the_example(tpurr):
    header = ROOT / "simulator/kernels/custom"
    compile_library(tpurr.folder / "libscale.so", f"-I{header}", ROOT / "examples/scale_kernel.c")
    command = "--", sys.executable, ROOT / "examples/scale.py"
    assert tpurr("run", "--kernel", "scale=libscale.so:scale", *command).stdout == "[6. 6. 6. 6.]\n"
