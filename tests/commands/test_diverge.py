"""tpurr diverge on recordings of JAX, where a TPU's bf16 products differ from exact ones."""

import pytest
from support.commands import Tpurr
from support.places import TRACES

EXACT = "sim://v5e-4?numerics=exact"
TPU = "sim://v5e-4"

# Only the last row of `x` needs more bits than bf16 has, and only from the third step on.
PROGRAM = """
    import jax, jax.numpy as jnp, numpy as np
    from jax.sharding import NamedSharding, PartitionSpec as P

    def step(x, count):
        nudge = jnp.where((count >= 2) & (jnp.arange(4)[:, None] == 3), 2.0**-9, 0)
        return count + 1, (x + nudge) @ jnp.eye(8)

    mesh = jax.sharding.Mesh(jax.devices(), ("d",))
    rows = NamedSharding(mesh, P("d"))
    count = jax.device_put(np.int32(0), NamedSharding(mesh, P()))
    x = jax.device_put(np.ones((4, 8), np.float32), rows)
    step = jax.jit(step, donate_argnums=0, out_shardings=(count.sharding, rows))
    for _ in range(5):
        count, x = step(x, count)
    total = jax.jit(jnp.sum)(x)
    print(total)
"""

CALLBACK = """
    import jax, numpy as np

    @jax.jit
    def watched(x):
        return jax.pure_callback(np.zeros_like, x, x @ x)

    print(watched(np.eye(2, dtype=np.float32) * (1 + 2.0**-9)))
"""

# Only the last row, which the second process holds, needs more bits than bf16 has.
JOB = """
    import jax, jax.numpy as jnp, numpy as np
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P

    whole = np.ones((4, 8), np.float32)
    whole[3] += 2.0**-9
    rows = NamedSharding(Mesh(jax.devices(), ("d",)), P("d"))
    x = jax.make_array_from_callback(whole.shape, rows, whole.__getitem__)
    step = jax.jit(lambda x: x @ jnp.eye(8), out_shardings=rows)
    for _ in range(3):
        x = step(x)
    print([np.asarray(shard.data) for shard in x.addressable_shards])
"""


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    tpurr = Tpurr(tmp_path_factory.mktemp("diverge"))
    tpurr("record", "-o", "run.trace", "--on", EXACT, *tpurr.python(PROGRAM))
    return tpurr


def diverge(tpurr, base, new, *flags, status, trace="run.trace"):
    report = tpurr.json("diverge", trace, "--base", base, "--new", new, *flags, status=status)
    assert (report["diverged"], report["inconclusive"]) == (status == 1, status == 3)
    return report["traces"][0]


def test_it_names_the_step_whose_sharded_result_was_donated_unread(recorder):
    found = diverge(recorder, EXACT, TPU, status=1)["divergence"]
    assert (found["program"], found["run"]) == ("jit_step", 3)
    (result,) = found["results"]
    assert (result["output"], result["core"], result["shards"], result["differing"]) == (1, 3, 1, 8)
    assert result["max_absolute_error"] == 2.0**-9
    text = recorder("diverge", "run.trace", "--base", EXACT, "--new", TPU, status=1).stdout
    assert f"run 3 of jit_step (launch {found['id']})" in text and "0.00195" in text


def test_equal_back_ends_do_not_diverge(recorder):
    report = diverge(recorder, EXACT, EXACT + "&executor=sync", "--bit-for-bit", status=0)
    assert (report["runs"], report["compared"], report["unchecked"]) == (6, 5 * 8 + 4, 0)


def test_a_looser_tolerance_finds_a_later_step_and_notes_the_first(recorder):
    report = diverge(recorder, EXACT, TPU, "--rtol", "0.003", status=1)
    assert (report["divergence"]["run"], report["first_inexact"]["run"]) == (4, 3)


def test_the_recording_knows_only_what_was_downloaded(recorder):
    report = diverge(recorder, "trace://run.trace", TPU, status=1)
    assert report["divergence"]["program"] == "jit_sum"
    assert report["first_unchecked"]["program"] == "jit_step"
    assert diverge(recorder, "trace://run.trace", EXACT, status=0)["unchecked"] > 0


def test_a_run_that_fails_on_one_side_diverges(recorder):
    found = diverge(recorder, EXACT, "sim://v5e-1", status=1)["divergence"]
    assert found["run"] == 1 and found["new_failure"] and not found["base_failure"]


def test_without_values_it_is_inconclusive(recorder):
    report = diverge(recorder, EXACT, TPU + "?compute=none", status=3)
    assert "computes no values" in report["first_unchecked"]["reason"]


def test_it_compares_what_a_callback_is_given(tpurr):
    tpurr("record", "-o", "run.trace", "--on", EXACT, *tpurr.python(CALLBACK))
    found = diverge(tpurr, EXACT, TPU, status=1)["divergence"]
    assert found["program"] == "jit_watched" and found["results"][0]["output"] is None


def test_replicas_of_the_legacy_client(tpurr):
    trace = TRACES / "legacy-pmap.trace"
    found = diverge(tpurr, "sim://?numerics=exact", "sim://", status=1, trace=trace)["divergence"]
    assert found["kind"] == "execute" and found["program"].startswith("pmap_step")
    assert diverge(tpurr, "sim://", "sim://", "--bit-for-bit", status=0, trace=trace)["compared"]


@pytest.mark.parametrize(
    "words, message",
    [
        (["run.trace", "--base", TPU], "--new URI"),
        (["absent.trace", "--base", TPU, "--new", TPU], "absent.trace"),
        (["run.trace", "--base", TPU, "--new", "sim://v9"], "v9"),
        (["run.trace", "--base", TPU, "--new", TPU, "--rtol", "-1"], "--rtol"),
    ],
)
def test_bad_usage(recorder, words, message):
    assert message in recorder("diverge", *words, status=2).stderr


def test_a_job_is_replayed_whole(tpurr):
    tpurr("record", "-o", "job", "--on", EXACT, "--processes", "2", *tpurr.python(JOB))
    for base in EXACT, "trace://job":
        tpurr("diverge", "job", "--base", base, "--new", EXACT, "--bit-for-bit")
        report = tpurr.json("diverge", "job", "--base", base, "--new", TPU, status=1)
        first, second = report["traces"]
        assert first["divergence"] is None
        assert second["divergence"]["results"][0]["max_absolute_error"] == 2.0**-9
    lone = tpurr("diverge", "job/process-0.trace", "--base", EXACT, "--new", TPU, status=2)
    assert "give the folder" in lone.stderr


def test_the_flags_that_are_restored_or_dropped_are_printed(tpurr):
    kept, dropped = "--xla_cpu_enable_fast_math=false", "--xla_dump_to=/absent"
    source = TRACES / "legacy-mlp.trace"
    tpurr("replay", source, "-o", "run.trace", XLA_FLAGS=f"{kept} {dropped}")
    said = tpurr("diverge", "run.trace", "--base", "sim://", "--new", "sim://", "--json").stderr
    assert f"from the trace: XLA_FLAGS={kept}\n" in said and f"or a host: {dropped}\n" in said


def test_the_flags_of_compile_options_are_printed_too(tpurr):
    flags = "--xla_dump_to=dump --xla_disable_hlo_passes=cse"
    tpurr("record", "-o", "run.trace", "--on", EXACT, *tpurr.python(CALLBACK), XLA_FLAGS=flags)
    said = tpurr("diverge", "run.trace", "--base", EXACT, "--new", EXACT).stderr
    assert "options: xla_disable_hlo_passes=cse\n" in said and "host: xla_dump_to=dump\n" in said
