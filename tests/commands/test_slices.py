"""Whole slices as JAX sees them: meshes, HBM, and sizing without computing."""

import json


def test_mesh_builders_work_on_two_slices(tpurr):
    script = """
        import json, jax
        from jax.experimental import mesh_utils
        hybrid = mesh_utils.create_hybrid_device_mesh((4, 4), (2, 1))
        one = [d for d in jax.devices() if d.slice_index == 1]
        assert mesh_utils.create_device_mesh((4, 4), one).shape == (4, 4)
        assert jax.make_mesh((2, 8), ("x", "y"), devices=one).size == 16
        last = jax.devices()[-1]
        slices = [[d.slice_index for d in row] for row in hybrid]
        print(json.dumps([jax.device_count(), last.device_kind, last.coords, slices]))
    """
    result = tpurr("run", "--on", "sim://v4-32?slices=2", *tpurr.python(script))
    assert json.loads(result.stdout) == [32, "TPU v4", [1, 1, 3], [[0] * 4] * 4 + [[1] * 4] * 4]


FILL_HBM = """
    import jax, jax.numpy as jnp
    def attempt(function):
        try:
            function().block_until_ready()
            print("fits")
        except jax.errors.JaxRuntimeError as error:
            print(" ".join(str(error).split()))
    kept = jnp.ones((129, 129))
    attempt(lambda: jnp.ones((1024, 1024)))
    attempt(lambda: jax.jit(lambda x: jnp.sort(jnp.outer(x, x).ravel())[7])(jnp.ones(1000)))
"""


def test_arrays_fail_and_temporaries_warn_unless_strict(tpurr):
    result = tpurr("run", "--on", "sim://v5e-1?hbm=2M", *tpurr.python(FILL_HBM))
    array, temporaries = result.stdout.splitlines()
    assert array.startswith("RESOURCE_EXHAUSTED") and "Attempting to allocate 4.00M" in array
    assert "Shape: f32[129,129] Unpadded size: 65.0K Extra memory due to padding: 71.0K" in array
    assert temporaries == "fits" and "may not fit on a TPU" in result.stderr

    result = tpurr("run", "--on", "sim://v5e-1?hbm=2M&temporaries=strict", *tpurr.python(FILL_HBM))
    assert "Ran out of memory in memory space hbm" in result.stdout.splitlines()[1]


def test_a_model_is_sized_without_computing_it(tpurr):
    script = """
        import resource, jax, jax.numpy as jnp
        weights = jnp.ones((1 << 16, 1 << 16))
        loss = jax.jit(lambda w: (w @ w).sum())(weights)
        used = jax.devices()[0].memory_stats()["bytes_in_use"] >> 30
        print(used, float(loss), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20)
    """
    uri = "sim://v5p-8?compute=none"
    result = tpurr("record", "-o", "sized.trace", "--on", uri, *tpurr.python(script))
    assert result.stdout.split() == ["16", "nan", "0"]
    assert "never computed" in result.stderr
    replay = tpurr("replay", "sized.trace", "--on", uri, "--verify", status=3)
    assert "nothing" in (replay.stdout + replay.stderr).lower()
