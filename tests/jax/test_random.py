"""Random numbers: bit for bit against JAX's CPU backend, or by their distribution."""

import jax
import numpy as np
import pytest
from jax import lax
from reference import check

pytestmark = pytest.mark.usefixtures("wide_types")

SHAPES = [(), (1,), (7,), (2000,), (3, 4, 5), (3, 7, 5), (5, 1, 5), (0, 3)]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("algorithm", ["RNG_DEFAULT", "RNG_THREE_FRY"])
def test_bit_generator(algorithm, dtype):
    def draw_each_shape(state):
        results = []
        for shape in SHAPES if dtype == "uint32" else SHAPES[2:6:3]:
            state, bits = lax.rng_bit_generator(state, shape, dtype, lax.RandomAlgorithm[algorithm])
            results += [state, bits]
        return results

    # The counter wraps around on the way.
    check(draw_each_shape, np.array([0x0123456789ABCDEF, 2**64 - 9], "uint64"))


@pytest.mark.parametrize("algorithm", ["RNG_PHILOX", "RNG_THREE_FRY"])
def test_bit_generator_on_several_threads(algorithm):
    def draw(state):
        return lax.rng_bit_generator(state, (301, 5, 99), algorithm=lax.RandomAlgorithm[algorithm])

    check(draw, np.array([1, 2, 3, 4], "uint32"))


@pytest.mark.parametrize("implementation", ["threefry2x32", "rbg"])
def test_keys_give_the_same_numbers(implementation):
    def draw(seed):
        first, second = jax.random.split(jax.random.key(seed, impl=implementation))
        return jax.random.uniform(first, (5, 9), "float32"), jax.random.permutation(second, 100)

    check(draw, np.uint32(7))


def test_stateful_uniform_differs_between_turns_and_runs():
    def turn(carry, _):
        return carry, lax.rng_uniform(np.float32(2), np.float32(4), (5000,))

    draw = jax.jit(lambda: lax.scan(turn, 0, length=2)[1])
    rows = np.concatenate([draw(), draw()])
    assert rows.min() >= 2 and rows.max() < 4
    np.testing.assert_allclose(rows.mean(axis=1), 3, atol=0.06)
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(4), atol=0.1)
