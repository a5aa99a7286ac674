"""Devices, arrays and executables, as JAX sees them through the plugin."""

import concurrent.futures

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.experimental import serialize_executable, topologies
from jax.sharding import make_single_device_sharding
from numpy.testing import assert_array_equal

MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)


def test_the_device_looks_like_a_tpu():
    device = jax.devices()[0]
    assert (device.platform, device.device_kind) == ("tpu", "TPU v5 lite")
    assert (device.coords, device.core_on_chip, device.num_cores) == ([0, 0, 0], 0, 1)
    assert str(device) == "TPU_0(process=0,(0,0,0,0))"
    kinds = [memory.kind for memory in device.addressable_memories()]
    assert kinds == ["device", "pinned_host", "unpinned_host"]


@pytest.mark.parametrize(
    "array",
    [
        MATRIX.T,
        MATRIX[::-1, ::-2],
        MATRIX[1:3, 2:5],
        MATRIX[:0],
        np.broadcast_to(MATRIX[0], (3, 6)),
        np.float32(7),
        MATRIX > 9,
        MATRIX.astype(np.complex64) * 1j,
        MATRIX.astype(ml_dtypes.bfloat16).T,
        MATRIX.astype(ml_dtypes.float8_e4m3fn),
        np.arange(-8, 8).astype(ml_dtypes.int4)[::-1],
        np.arange(1 << 18, dtype=np.int32),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_come_back_from_the_device(array):
    found = np.asarray(jax.jit(lambda x: x)(jax.device_put(array)))
    assert found.dtype == array.dtype
    assert_array_equal(found, array)


def test_an_upload_that_queues_is_safe_from_a_refill():
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, x: jnp.sin(x), x))
    batch = np.ones(1 << 16, np.float32)
    busy = slow(jnp.ones(1 << 16))
    uploaded = jax.device_put(batch)
    batch[:] = 2
    assert_array_equal(uploaded, np.ones_like(batch))
    busy.block_until_ready()


def test_arrays_move_between_memories_and_to_the_cpu():
    pinned = make_single_device_sharding(jax.devices()[0], memory_kind="pinned_host")
    parked = jax.device_put(jnp.asarray(MATRIX), pinned)
    assert parked.sharding.memory_kind == "pinned_host"
    back = jax.device_put(parked, pinned.with_memory_kind("device"))
    doubled = jax.jit(lambda x: x * 2, out_shardings=pinned)(back)
    assert doubled.sharding.memory_kind == "pinned_host"
    assert_array_equal(doubled, MATRIX * 2)
    assert_array_equal(jax.device_put(back, jax.devices("cpu")[0]), MATRIX)


def test_memory_statistics_follow_an_array():
    device = jax.devices()[0]
    data = np.zeros((1024, 1024), np.float32)
    array = jax.device_put(data).block_until_ready()
    before = device.memory_stats()["bytes_in_use"]
    array.delete()
    assert before - device.memory_stats()["bytes_in_use"] >= data.nbytes


def test_a_donated_argument_is_gone():
    add = jax.jit(lambda x, y: x + y, donate_argnums=0)
    x, y = jnp.asarray(MATRIX), jnp.ones_like(MATRIX)
    total = add(x, y)
    assert x.is_deleted() and not y.is_deleted()
    assert_array_equal(total, MATRIX + 1)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        add(x, y)
    with pytest.raises(ValueError, match="passed twice"):
        add(y, y)
    assert_array_equal(y, np.ones_like(MATRIX))


def test_running_out_of_hbm_is_an_exception():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.zeros((1 << 18, 1 << 18)).block_until_ready()
    assert jnp.add(1, 2) == 3


def test_more_arguments_than_jax_passes_untupled():
    arguments = [np.float32(i) for i in range(2001)]
    assert jax.jit(lambda xs: sum(xs))(arguments) == sum(range(2001))


def test_threads_compile_and_launch_at_once():
    def count(step):
        advance = jax.jit(lambda x: x + step, donate_argnums=0)
        x = jnp.zeros(64, jnp.int32)
        for _ in range(200):
            x = advance(x)
        return int(x[0])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [0, 200, 400, 600]


def test_a_compiled_program_describes_itself():
    compiled = jax.jit(lambda x: x @ x.T).lower(MATRIX).compile()
    assert " dot(" in compiled.as_text()
    assert compiled.cost_analysis()["flops"] == 2 * 4 * 4 * 6
    memory = compiled.memory_analysis()
    # Each is padded to one tile of 4 by 128.
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (2048, 2048)
    assert compiled.output_formats.layout.major_to_minor == (0, 1)


def test_a_serialised_program_loads_and_runs():
    compiled = jax.jit(lambda x: x * 3).lower(MATRIX).compile()
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
    )
    assert_array_equal(loaded(MATRIX), MATRIX * 3)


def test_a_program_compiles_for_a_slice_that_is_not_here():
    devices = topologies.get_topology_desc("v6e:2x2", "tpu").devices
    assert [device.device_kind for device in devices] == ["TPU v6 lite"] * 4
    x = jax.ShapeDtypeStruct((8, 8), np.float32, sharding=make_single_device_sharding(devices[0]))
    compiled = jax.jit(lambda x: x @ x).lower(x).compile()
    assert compiled.cost_analysis()["flops"] == 2 * 8**3
