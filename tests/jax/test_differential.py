"""Runs random programs on the simulator and on JAX's CPU backend, and expects the same results.

TPURR_SEEDS picks the programs: `500` is seeds 0 to 499, and `37:38` is seed 37 alone.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from program_writer import SMALL
from random_programs import generate

SEEDS = range(*map(int, os.environ.get("TPURR_SEEDS", "16").split(":")))


def random_arguments(generator, parameters):
    def draw(parameter):
        least, most = (0, 1) if parameter.dtype == "bool" else (-SMALL, SMALL)
        numbers = generator.integers(least, most, parameter.shape, endpoint=True)
        return np.asarray(numbers).astype(jnp.dtype(parameter.dtype))

    return [draw(parameter) for parameter in parameters]


def assert_same(actual, expected, what):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), what)


def run_on_cpu(main, compiled, arguments, actual):
    """XLA:CPU miscompiles about one of these programs in a hundred, so where it disagrees with
    `actual`, the reference is the same backend run one op at a time."""
    cpu = jax.devices("cpu")[0]
    expected = compiled(*jax.device_put(arguments, cpu))
    if all(map(np.array_equal, actual, expected)):
        return expected
    with jax.disable_jit(), jax.default_device(cpu):
        return main(*jax.device_put(arguments, cpu))


@pytest.mark.filterwarnings("ignore:Some donated buffers were not usable")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed):
    program = generate(seed)
    print(f"# seed {seed}, donating {program.donated}: {program.parameters}\n{program.source}")
    module = {}
    exec(program.source, module)
    reference = jax.jit(module["main"], compiler_options={"xla_backend_optimization_level": 0})
    simulated = jax.jit(module["main"], donate_argnums=program.donated)
    generator = np.random.default_rng(seed)
    with jax.enable_x64():
        # The second run finds whatever the first left in memory.
        for _ in range(2):
            arguments = random_arguments(generator, program.parameters)
            buffers = jax.device_put([np.copy(array) for array in arguments], jax.devices("tpu")[0])
            results = simulated(*buffers)
            expected = run_on_cpu(module["main"], reference, arguments, results)
            for index, actual in enumerate(results):
                assert_same(actual, expected[index], f"seed {seed}, result {index}")
            for index, buffer in enumerate(buffers):
                if index not in program.donated:
                    assert_same(buffer, arguments[index], f"seed {seed}, argument {index}")


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_division_by_constants(dtype):
    """Each has its own shortcut, for scalars as well as for arrays."""
    limits = np.iinfo(dtype)
    divisors = [1, 2, 3, 7, 64, 1000, 2**30, 2**30 + 1, 2**31 - 1] + [-1, -4] * (limits.min < 0)
    edges = [limits.min, limits.min + 1, 0, 1, 2**30, 2**31 - 2, limits.max]
    drawn = np.random.default_rng(0).integers(limits.min, limits.max, 200)
    x = np.concatenate([edges, drawn, drawn // 21000 * 21000]).astype(dtype)
    divide = jax.jit(lambda x: [(x // divisor, x % divisor) for divisor in divisors])
    for dividend in x, *x[:9]:
        wide = dividend.astype(np.int64)
        expected = np.array([divmod(wide, divisor) for divisor in divisors]).astype(dtype)
        np.testing.assert_array_equal(divide(dividend), expected)
