"""Sharded programs on sim://v5e-8, against JAX's CPU backend with 8 devices."""

import contextlib
import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import AxisType, Mesh, NamedSharding, make_single_device_sharding
from jax.sharding import PartitionSpec as P
from transformer import PLANS, make_batch, make_parameters, place, train_step

X = np.arange(8 * 16, dtype=np.float32).reshape(8, 16) / 16
constrain = lax.with_sharding_constraint
both_forms = pytest.mark.parametrize("form", ["shardy", "gspmd"])


@contextlib.contextmanager
def lowered_for(form):
    jax.config.update("jax_use_shardy_partitioner", form == "shardy")
    try:
        yield
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)


def mesh_on(platform="tpu", kind=AxisType.Auto):
    """A 2x4 mesh in the order of a v5e's ring, so that places and device ids differ."""
    devices = np.array(jax.devices(platform))[[0, 1, 2, 3, 7, 6, 5, 4]]
    return Mesh(devices.reshape(2, 4), ("x", "y"), axis_types=(kind, kind))


def shards_by_id(array):
    return sorted(array.addressable_shards, key=lambda shard: shard.device.id)


def assert_like_cpu(run, kind=AxisType.Auto):
    """Each device holds the same part of each result of run(mesh), with the same values."""
    results = []
    for platform in "tpu", "cpu":
        mesh = mesh_on(platform, kind)
        with jax.set_mesh(mesh):
            results.append(jax.tree.leaves_with_path(run(mesh)))
    assert results[0]
    for (path, actual), (_, expected) in zip(*results, strict=True):
        assert {device.platform for device in actual.devices()} == {"tpu"}
        for ours, theirs in zip(shards_by_id(actual), shards_by_id(expected), strict=True):
            assert ours.index == theirs.index, (path, actual.sharding, expected.sharding)
            np.testing.assert_allclose(ours.data, theirs.data, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("form", "plan"),
    [("shardy", plan) for plan in PLANS] + [("gspmd", "fully sharded")],
)
def test_transformer_trains_as_on_the_cpu(form, plan):
    def train(mesh):
        state, tokens = place(mesh, plan, make_parameters(width=16), make_batch())
        step = jax.jit(train_step, donate_argnums=0)
        for _ in range(2):
            state, loss = step(state, tokens)
        return state, loss

    with lowered_for(form):
        assert_like_cpu(train)


def grouped(x):
    """Nothing in JAX versions that have dropped shard_alike."""
    if not importlib.util.find_spec("jax.experimental.shard_alike"):
        return {}
    from jax.experimental.shard_alike import shard_alike

    return {"group": shard_alike(x, jnp.arange(128.0).reshape(8, 16))[1]}


def propagated(x, w, rows):
    """x is P("x", "y"), w is P(None, "y") and rows is P("x")."""
    image = x.reshape(8, 4, 4, 1)
    return {
        "elementwise": x * 3,
        "constant": jnp.ones((8, 16)),
        "transpose": x.T,
        "split": x.reshape(2, 4, 8, 2),
        "part of an axis": x.reshape(8, 2, 8),
        "merge": x.reshape(-1),
        "sum": x.sum(0),
        "dot": x @ w,
        "conflict": x + x.reshape(16, 8).T,
        "indivisible": x[:3, :6],
        "pad": jnp.pad(x, 4),
        "concatenate": jnp.concatenate([x, x]),
        "sort": jnp.sort(x, axis=0),
        "cumulative": jnp.cumsum(x, axis=1),
        "gather": w[rows],
        "scatter": jnp.zeros((16, 16)).at[rows].add(x),
        "dynamic slice": lax.dynamic_slice(x, (rows[0], 0), (4, 16)),
        "convolution": lax.conv_general_dilated(
            image, jnp.ones((1, 1, 1, 4)), (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
        ),
        "loop": lax.fori_loop(0, 3, lambda _, total: total + x, jnp.zeros((8, 16))),
        "branch": lax.cond(rows[0] > 0, lambda: x, lambda: jnp.zeros((8, 16))),
        "constraint": constrain(x + 1, P("y", None)) * 2,
        "open constraint": constrain(x - 1, P(None, P.UNCONSTRAINED)),
    } | grouped(x)


def test_results_are_sharded_as_xla_shards_them():
    def run(_):
        arrays = X, np.eye(16, dtype=np.float32), np.arange(8)[::-1]
        specs = P("x", "y"), P(None, "y"), P("x")
        return jax.jit(propagated)(*jax.device_put(arrays, specs))

    assert_like_cpu(run)


@both_forms
def test_an_uncommitted_argument_is_sharded_like_its_partner(form):
    sharding = NamedSharding(mesh_on(), P("y", "x"))
    with lowered_for(form):
        compiled = jax.jit(jnp.add).lower(jax.device_put(X, sharding), X).compile()
    assert compiled.input_shardings[0][1].is_equivalent_to(sharding, 2)
    np.testing.assert_array_equal(compiled(jax.device_put(X, sharding), X), 2 * X)


def test_explicit_meshes():
    def run(_):
        x = jax.device_put(X, P("x", "y"))
        product = jnp.einsum("ab,cb->ac", x, jax.reshard(x, P(None, "y")), out_sharding=P("y"))
        return product, jax.jit(jax.grad(lambda x: jnp.tanh(x).sum()))(x)

    assert_like_cpu(run, AxisType.Explicit)


def collectives(x):
    ring = [(i, (i + 1) % 4) for i in range(3)]
    return (
        lax.psum(x, "y"),
        lax.psum(x.reshape(2, 8).T, "y"),
        lax.psum(x[::-1, ::2], "x"),
        lax.pmax(x, ("y", "x")),
        lax.psum(x, "y", axis_index_groups=[[0, 3], [1, 2]]),
        lax.all_gather(x, "x", axis=1, tiled=True),
        lax.all_gather(x, ("y", "x"), axis=1, tiled=True),
        lax.psum_scatter(x, "y", scatter_dimension=1, tiled=True),
        lax.all_to_all(x, "y", 0, 1, tiled=True),
        lax.ppermute(x, "y", ring),
        x + lax.axis_index("y") + 10 * lax.axis_index("x"),
        lax.fori_loop(0, 2, lambda _, x: lax.ppermute(x, "x", [(0, 1), (1, 0)]) + x, x),
    )


@both_forms
def test_collectives(form):
    mapped = jax.shard_map(in_specs=P("x", "y"), out_specs=P("y", "x"), check_vma=False)
    with lowered_for(form):
        assert_like_cpu(lambda _: jax.jit(mapped(collectives))(X))


@both_forms
def test_nested_and_partly_manual_bodies(form):
    inner = jax.shard_map(in_specs=P(None, "y"), out_specs=P(None, "y"), axis_names={"y"})
    outer = jax.shard_map(in_specs=P("x"), out_specs=P("x"), axis_names={"x"})

    def body(x):
        return inner(lambda x: x * lax.psum(x, "y"))(x) + lax.psum(x, "x"), x * 2

    with lowered_for(form):
        assert_like_cpu(lambda _: jax.jit(outer(body))(jax.device_put(X, P("x", "y"))))


def test_pmap():
    centred = jax.pmap(lambda x: x - lax.pmean(x, "i"), "i")(X)
    assert len(centred.devices()) == 8
    np.testing.assert_allclose(centred, X - X.mean(0), rtol=1e-6)


def test_a_mesh_of_six_devices_and_two_meshes_in_one_program():
    devices = np.array(jax.devices()[:6])
    x = np.arange(36.0).reshape(6, 6)
    grid = NamedSharding(Mesh(devices.reshape(3, 2), ("a", "b")), P("b", "a"))
    line = NamedSharding(Mesh(devices, "c"), P("c"))
    total = jax.jit(jnp.add, out_shardings=line)(jax.device_put(x, grid), jax.device_put(x, line))
    for shard in total.addressable_shards:
        np.testing.assert_array_equal(shard.data, 2 * x[shard.index])
    assert (jax.device_put(x, grid) * 2).sharding.is_equivalent_to(grid, 2)


def ragged(sizes, received=None, first_row=0):
    """Device i of four sends sizes[i][j] of its 8 rows to device j, which packs them."""
    sizes = np.array(sizes, np.int32)
    lists = (
        np.cumsum(sizes, 1) - sizes + first_row,
        sizes,
        np.cumsum(sizes, 0) - sizes,
        sizes.T if received is None else np.array(received, np.int32),
    )
    exchange = jax.shard_map(
        lambda *arrays: lax.ragged_all_to_all(*arrays, axis_name="y"),
        mesh=mesh_on(),
        in_specs=P("y"),
        out_specs=P("y"),
    )
    rows = np.arange(64.0).reshape(32, 2)
    return rows, np.asarray(jax.jit(exchange)(rows, -np.ones((40, 2)), *map(np.ravel, lists)))


def test_ragged_all_to_all():
    sizes = np.array([[1, 0, 3, 2], [2, 2, 2, 2], [0, 0, 0, 5], [4, 1, 0, 0]])
    rows, result = ragged(sizes)
    slices = [np.split(mine, np.cumsum(sizes[i])) for i, mine in enumerate(np.split(rows, 4))]
    for j, received in enumerate(np.split(result, 4)):
        expected = np.concatenate([sent[j] for sent in slices])
        np.testing.assert_array_equal(received[: len(expected)], expected)
        assert (received[len(expected) :] == -1).all()


def test_ragged_all_to_all_refuses_what_would_hang_or_overrun():
    with pytest.raises(Exception, match="sends 1 rows to device 0, which expects 2"):
        ragged(np.ones((4, 4)), received=np.full((4, 4), 2))
    with pytest.raises(Exception, match="sends 2 rows from row 7"):
        ragged(np.full((4, 4), 2), first_row=1)


def test_a_collective_that_a_device_never_joins_is_an_error():
    @jax.shard_map(mesh=mesh_on(), in_specs=P("x"), out_specs=P("x"), check_vma=False)
    def diverge(x):
        return lax.cond(lax.axis_index("x") == 0, lambda: lax.psum(x, "x"), lambda: x)

    with pytest.raises(Exception, match=r"all_reduce at .*test_sharding.py.* never joins"):
        jax.jit(diverge)(X).block_until_ready()


@pytest.mark.parametrize("term", [lambda x: x, jnp.sum])
def test_unreduced_arrays_keep_their_terms(term):
    with jax.set_mesh(mesh_on(kind=AxisType.Explicit)):
        unreduced = P(unreduced={"y"})
        cast = jax.shard_map(
            lambda x: lax.pcast(term(x), "y", to="unreduced"), in_specs=P("y"), out_specs=unreduced
        )
        terms = jax.jit(cast)(jax.device_put(X, P("y")))
        expected = [np.asarray(term(part)) for part in np.split(X, 4)]
        for i, shard in enumerate(terms.addressable_shards):
            np.testing.assert_array_equal(shard.data, expected[i % 4])
        add_up = jax.shard_map(lambda x: lax.psum(x, "y"), in_specs=unreduced, out_specs=P())
        np.testing.assert_array_equal(jax.jit(add_up)(terms), sum(expected))
        np.testing.assert_array_equal(jax.reshard(terms + terms, P()), 2 * sum(expected))


@both_forms
def test_a_donated_array_becomes_the_result(form):
    x = jax.device_put(X, NamedSharding(mesh_on(), P("x", "y")))
    with lowered_for(form):
        step = jax.jit(lambda x: x[::-1] + 1, donate_argnums=0).lower(x).compile()
    assert step.memory_analysis().alias_size_in_bytes > 0
    np.testing.assert_array_equal(step(x), X[::-1] + 1)
    assert x.is_deleted()


def test_a_donated_array_that_no_result_can_use_fares_as_on_the_cpu():
    """It stays its owner's, until JAX 0.12.2, which deletes it on every backend."""

    def after_donation(platform):
        x = jax.device_put(X, NamedSharding(mesh_on(platform), P("x")))
        jax.jit(lambda x: x @ x.T, donate_argnums=0)(x).block_until_ready()
        return None if x.is_deleted() else x.tolist()

    assert after_donation("tpu") == after_donation("cpu")


def test_temporaries_are_estimated_for_one_device():
    def temporary_bytes(spec):
        x = jax.ShapeDtypeStruct((512, 512), np.float32, sharding=NamedSharding(mesh_on(), spec))
        w = jax.ShapeDtypeStruct((512, 512), np.float32, sharding=NamedSharding(mesh_on(), P()))
        compiled = jax.jit(lambda x, w: jnp.tanh(x @ w) @ w).lower(x, w).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert temporary_bytes(P()) == 8 * temporary_bytes(P(("x", "y"))) > 0


def test_a_program_with_shardy_ops_has_no_compiled_text():
    sharding = NamedSharding(mesh_on(), P("x"))
    assert jax.jit(lambda x: constrain(x, sharding)).lower(X).compile().as_text() is None


def test_host_memory():
    on_host = NamedSharding(mesh_on(), P("y"), memory_kind="pinned_host")
    fetch = jax.jit(lambda x: jax.device_put(x, jax.memory.Space.Device) * 2, out_shardings=on_host)
    result = fetch(jax.device_put(X, on_host))
    assert result.sharding == on_host
    np.testing.assert_array_equal(result, 2 * X)


@both_forms
def test_callbacks_see_whole_arrays_outside_shard_map_and_shards_inside(form):
    mesh = mesh_on()
    wholes, shards = [], {}

    def note_shard(place, x):
        shards[int(place)] = np.asarray(x)
        return x * np.float32(place)

    @jax.shard_map(mesh=mesh, in_specs=P(("x", "y")), out_specs=P(("x", "y")))
    def body(x):
        return io_callback(note_shard, x, lax.axis_index(("x", "y")), x)

    @jax.jit
    def run(x):
        io_callback(
            wholes.append, None, x, sharding=make_single_device_sharding(mesh.devices[1, 2])
        )
        return body(x)

    with lowered_for(form):
        result = run(jax.device_put(X, NamedSharding(mesh, P("x", "y"))))
    np.testing.assert_array_equal(result, X * np.arange(8)[:, None])
    jax.effects_barrier()
    np.testing.assert_array_equal(wholes, [X])
    np.testing.assert_array_equal([shards[i][0] for i in range(8)], X)
