"""tpurr extract, on recordings of JAX and of the legacy client."""

import json

import jax
import ml_dtypes
import numpy as np
import pytest
from conftest import SIM
from jax._src.lib import xla_client
from jax.extend.backend import get_backend
from support.commands import Tpurr
from support.places import REAL_PLUGIN, ROOT
from support.tables import column

X = np.linspace(-1, 2, 48, dtype=np.float32).reshape(4, 12)
LEGACY = ROOT / "traces/legacy-pmap.trace"


def runs_of(trace, name):
    """The ids of the launches of the programs whose descriptions hold `name`."""
    is_named = f"instr(response, CAST('{name}' AS BLOB))"
    compiles = f"SELECT seq FROM entries WHERE kind = 'compile' AND {is_named}"
    return column(
        trace, f"SELECT id FROM entries WHERE kind = 'launch' AND program IN ({compiles})"
    )


def extract(trace, entry, folder, uri, *flags):
    """Returns how many entries of each kind the new trace has, once it has been verified."""
    tpurr = Tpurr(folder)
    small = folder / "small.trace"
    tpurr("extract", trace, "--op", entry, "-o", small, "--force")
    tpurr("check", small)
    assert entry in column(small, "SELECT id FROM entries")
    report = tpurr("replay", small, "--on", uri, "--json", *flags).stdout
    assert json.loads(report)["findings"] == 0
    return json.loads(tpurr("info", small, "--json").stdout)["ops"]


EXACTLY = ("--verify", "--bit-for-bit")


def test_a_step_comes_with_the_steps_before_it_and_nothing_else(tapped, tmp_path):
    third = runs_of(tapped.trace, "jit_step")[2]
    ops = extract(tapped.trace, third, tmp_path, f"pjrt://{REAL_PLUGIN}", *EXACTLY)
    assert [ops[kind] for kind in ("compile", "launch", "transfer_to", "transfer_from")] == [
        1,
        3,
        4,
        1,
    ]


def test_recorded_bytes_stand_in_for_the_runs_that_made_them(simulated, tmp_path):
    (hypot,) = runs_of(simulated.trace, "jit_hypot")
    ops = extract(simulated.trace, hypot, tmp_path, SIM, *EXACTLY)
    assert (ops["launch"], ops["transfer_to"]) == (1, 2)


def test_a_launch_comes_with_its_host_exchanges(simulated, tmp_path):
    square = runs_of(simulated.trace, "jit_square")[1]
    ops = extract(simulated.trace, square, tmp_path, SIM, *EXACTLY)
    assert ops["launch"] == 2 and ops["host_exchange"] > 3


@pytest.mark.parametrize("kind", ["compile", "launch"])
def test_a_failure_is_reproduced(simulated, tmp_path, kind):
    failed = column(simulated.trace, f"SELECT id FROM entries WHERE status AND kind = '{kind}'")[0]
    extract(simulated.trace, failed, tmp_path, SIM)
    assert column(tmp_path / "small.trace", "SELECT id FROM entries WHERE status") == [failed]


@pytest.mark.parametrize("trace", ["simulated", LEGACY])
def test_the_last_entry_of_every_kind_can_be_extracted(request, tmp_path, trace):
    uri = SIM if trace == "simulated" else "sim://"
    trace = request.getfixturevalue(trace).trace if trace == "simulated" else trace
    for entry in column(trace, "SELECT max(id) FROM entries WHERE status = 0 GROUP BY kind"):
        extract(trace, entry, tmp_path, uri)


def test_replicas_come_together(tmp_path):
    last = column(LEGACY, "SELECT max(id) FROM entries WHERE kind = 'execute' AND core = 5")[0]
    ops = extract(LEGACY, last, tmp_path, "sim://", *EXACTLY)
    assert ops["execute"] > 8 and ops["execute"] % 8 == 0


def files(trace, entry, folder, *flags):
    Tpurr(folder.parent)("extract", trace, "--op", entry, "--files", folder, *flags)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert len(list(folder.iterdir())) <= len(manifest["inputs"] + manifest["outputs"]) + 3
    return manifest, {path.stem: np.load(path) for path in folder.glob("*.npy")}


def run_with_xla(module, arrays):
    backend = get_backend("cpu")
    executable = backend.compile_and_load(module, backend.local_devices()[:1])
    inputs = [jax.device_put(array, backend.local_devices()[0]) for array in arrays]
    return [np.asarray(result) for result in executable.execute(inputs)]


def test_xla_runs_a_step_on_inputs_that_were_never_on_the_host(tapped, tmp_path):
    last = runs_of(tapped.trace, "jit_step")[-1]
    manifest, arrays = files(tapped.trace, last, tmp_path / "a b", "--on", f"pjrt://{REAL_PLUGIN}")
    assert [item["source"] for item in manifest["inputs"]] == ["computed", "recorded"]
    np.testing.assert_array_equal(arrays["input-1"], X + np.float32(4))
    assert arrays["output-0"].tobytes().hex() == tapped.outcomes["training"][-1]
    program = (tmp_path / "a b" / manifest["program"]).read_bytes()
    weights, loss = run_with_xla(program, [arrays["input-0"], arrays["input-1"]])
    np.testing.assert_allclose(weights, arrays["output-0"], rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(loss, arrays["output-1"], rtol=1e-5)
    options = (tmp_path / "a b/compile_options.pb").read_bytes()
    assert xla_client.CompileOptions.ParseFromString(options).num_partitions == 1


def test_shards_are_joined_and_narrow_types_keep_their_bits(tapped, tmp_path):
    launches = runs_of(tapped.trace, "jit__lambda")
    _, arrays = files(tapped.trace, launches[1], tmp_path / "sharded")
    np.testing.assert_array_equal(arrays["input-0"], X)
    np.testing.assert_allclose(arrays["output-0"], np.exp(X), rtol=1e-6)
    np.testing.assert_allclose(arrays["output-2"], X.sum(0), rtol=1e-5, atol=1e-6)
    manifest, arrays = files(tapped.trace, launches[2], tmp_path / "narrow")
    assert manifest["outputs"][0]["type"] == "s4"
    np.testing.assert_array_equal(arrays["output-0"].view(ml_dtypes.int4), X.astype(ml_dtypes.int4))


def test_xla_reads_a_legacy_program_and_numpy_its_inputs(tmp_path):
    trace = ROOT / "traces/legacy-mlp.trace"
    last = column(trace, "SELECT max(id) FROM entries WHERE kind = 'execute'")[0]
    manifest, arrays = files(trace, last, tmp_path)
    computation = xla_client.XlaComputation((tmp_path / manifest["program"]).read_bytes())
    shapes = computation.program_shape().parameter_shapes()
    inputs = [arrays[f"input-{index}"] for index in range(len(shapes))]
    assert [array.shape for array in inputs] == [shape.dimensions() for shape in shapes]
    assert "computed" in {item["source"] for item in manifest["inputs"]}
    results = run_with_xla(xla_client._xla.mlir.xla_computation_to_mlir_module(computation), inputs)
    assert manifest["outputs"]
    for item in manifest["outputs"]:
        # It was recorded with a TPU's products, whose operands have 8 bits of precision.
        np.testing.assert_allclose(
            results[item["index"]], np.load(tmp_path / item["file"]), atol=1e-2
        )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "out"], "--op ID"),
        (["--op", "12x", "-o", "out"], "--op ID"),
        (["--op", "17592186044417"], "either -o TRACE or --files FOLDER"),
        (["--op", "5", "-o", "out"], "has no entry 5"),
        (["--op", "17592186044417", "-o", LEGACY, "--force"], "also the output"),
        (["--op", "17592186044428", "--files", "out"], "it has no program"),
    ],
)
def test_bad_usage_is_explained_and_leaves_nothing(tpurr, tmp_path, arguments, words):
    copy = tmp_path / "copy.trace"
    copy.write_bytes(LEGACY.read_bytes())
    arguments = [copy if argument == LEGACY else argument for argument in arguments]
    assert words in tpurr("extract", copy, *arguments, status=2).stderr
    assert list(tmp_path.iterdir()) == [copy]
