"""sim://?stop= names the op and the line of the first NaN or infinity, and nothing else."""

import re

import pytest
from support.commands import Tpurr

PROGRAM = """\
import jax, jax.numpy as jnp, numpy as np
from jax import lax, nn, random
from jax.scipy import special
from jax.sharding import PartitionSpec as P

def hidden(x):
    y = x * 100
    y = jnp.exp(y)  # hidden
    return 1 / y

def cleaned(x):
    y = jnp.log(x)  # cleaned
    return jnp.nan_to_num(y * 2).sum()

def late(x):
    def turn(y, _):
        return jnp.sqrt(y) - 0.5, None  # late
    return lax.scan(turn, x * x + 1, length=9)[0]

def product(x):
    big = x * 1e30
    return jnp.tanh(big @ big)  # product

def expanded(x):
    return jnp.sinh(x * 100)  # expanded

def library(x):
    return nn.standardize(x, variance=-x, epsilon=0)  # library

def sharded(x):
    def body(y):
        return y / (lax.axis_index("d") - 2)  # sharded
    mesh = jax.sharding.Mesh(jax.devices(), ("d",))
    return jax.shard_map(body, mesh=mesh, in_specs=P("d"), out_specs=P("d"))(x)

def sound(x):
    square = jnp.outer(x, x)
    def total(m):
        masked = nn.softmax(jnp.where(jnp.tri(4, dtype=bool), m, -jnp.inf))
        pooled = lax.reduce_window(m, -np.inf, lax.max, (3, 3), (2, 2), "SAME")
        return masked[1].var() + pooled.max() + nn.logsumexp(nn.gelu(m, approximate=False))
    untaken = lax.cond(x[0] > 0, jnp.log, jnp.abs, x)
    return (jax.grad(total)(square), untaken, special.erfc(x), special.gammaln(x + 2),
            jnp.sinh(x * 30), random.normal(random.key(0), (64,)), jnp.median(x))

for function in hidden, cleaned, late, product, expanded, library, sharded, sound:
    try:
        jax.block_until_ready(jax.jit(function)(np.array([-1, 0, 1, 2], np.float32)))
        print(function.__name__, "ran")
    except jax.errors.JaxRuntimeError as error:
        print(function.__name__, str(error).splitlines()[0])
"""


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    tpurr = Tpurr(tmp_path_factory.mktemp("stop"))
    result = tpurr("run", "--on", "sim://v5e-4?stop=nonfinite", *tpurr.python(PROGRAM))
    return dict(line.split(" ", 1) for line in result.stdout.splitlines())


@pytest.mark.parametrize(
    "name, op, fault",
    [
        ("hidden", "exponential", "infinity in [2] of f32[4] on device 0, from 100"),
        ("cleaned", "log", "NaN in [0] of f32[4] on device 0, from -1"),
        ("late", "sqrt", "NaN in [1] of f32[4]"),
        ("product", "dot_general", "infinity in f32[]"),
        ("expanded", "sinh", "-infinity in [0] of f32[4] on device 0, from -100"),
        ("library", "rsqrt", "infinity in [1] of f32[4]"),
        ("sharded", "divide", "infinity in [0] of f32[1] on device 2, from 1 and 0"),
    ],
)
def test_it_stops_at_the_op_that_is_at_fault(printed, name, op, fault):
    line = 1 + PROGRAM[: PROGRAM.index(f"# {name}\n")].count("\n")
    pattern = rf"{op} at \S*script.py:{line}: stopped at -?{re.escape(fault)}"
    assert re.search(pattern, printed[name]), printed[name]


def test_masks_initial_values_and_library_formulas_are_no_faults(printed):
    assert printed["sound"] == "ran"
