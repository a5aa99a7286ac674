"""Programs that call back into Python."""

import threading

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax._src import dispatch
from jax.experimental import io_callback
from numpy.testing import assert_array_equal


def test_debug_print_prints_in_order(capsys):
    @jax.jit
    def count(n):
        jax.lax.fori_loop(0, n, lambda i, _: jax.debug.print("step {}", i, ordered=True), None)

    count(2)
    count(3)
    jax.effects_barrier()
    assert capsys.readouterr().out.split("\n") == [f"step {i}" for i in (0, 1, 0, 1, 2)] + [""]


@pytest.mark.parametrize("dtype", [np.float32, np.bool_, ml_dtypes.bfloat16, np.complex64])
def test_pure_callback_takes_and_returns_several_arrays(dtype):
    x = (np.arange(6).reshape(2, 3) % 4).astype(dtype)
    empty = np.zeros((2, 0), np.int32)

    @jax.jit
    def swap(x, empty):
        return jax.pure_callback(lambda x, e: (e, np.asarray(x).T), (empty, x.T), x, empty)

    found_empty, transposed = swap(x, empty)
    assert found_empty.shape == (2, 0)
    assert_array_equal(transposed, x.T)


def test_more_launches_than_may_be_pending_keep_their_order():
    seen = []

    def note(x):
        seen.append(int(x))
        return x + 1

    step = jax.jit(lambda x: io_callback(note, x, x, ordered=True))
    x = jnp.int32(0)
    for _ in range(100):
        x = step(x)
    assert x == 100
    assert seen == list(range(100))


def test_a_callback_may_read_another_array_on_the_device():
    offset = jnp.arange(3.0) * 2
    add = jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x) + np.asarray(offset), x, x))
    assert_array_equal(add(jnp.ones(3)), [1, 3, 5])


def test_the_caller_is_not_held_up_by_a_callback():
    release = threading.Event()
    earlier = jnp.ones(3).block_until_ready()
    held = jax.jit(lambda: io_callback(lambda: np.bool_(release.wait(60)), np.bool_(0)))()
    # JAX holds Python's lock during these.
    assert jax.devices()[0].memory_stats()["bytes_in_use"] > 0
    assert earlier.unsafe_buffer_pointer()
    jax.jit(lambda x: x * 5).lower(earlier).compile()
    release.set()
    assert held


def test_an_exception_reaches_the_caller_and_the_device_carries_on():
    def fail(x):
        raise ValueError("no such luck")

    with pytest.raises(jax.errors.JaxRuntimeError, match="no such luck"):
        np.asarray(jax.jit(lambda x: jax.pure_callback(fail, x, x))(1.0) + 1)
    # JAX keeps the failed launch's token, and would raise again at the next barrier.
    dispatch.runtime_tokens.clear()
    assert jnp.add(1, 2) == 3
