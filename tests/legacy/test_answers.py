"""JAX 0.2.27 trains on a server that answers from a trace."""

import re

import pytest
from processes import ROOT, Server, train


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    trace = tmp_path_factory.mktemp("answers") / "run.trace"
    with Server("sim://", "--record", trace) as server:
        return trace, train(server, "mlp", "pmap")


def test_the_models_train_bit_for_bit_in_the_other_order(recording):
    trace, losses = recording
    with Server(f"trace://{trace}") as server:
        assert train(server, "pmap", "mlp") == losses


def test_a_shipped_trace_answers_one_model_and_the_simulator_the_other(recording, capfd):
    _, losses = recording
    with Server(f"trace://{ROOT}/traces/legacy-mlp.trace?miss=sim") as server:
        served = train(server, "mlp", "pmap")
    assert served["pmap"] == losses["pmap"]
    assert served["mlp"] == pytest.approx(losses["mlp"], rel=1e-3)
    runs = re.search(r"runs: (\d+) from the trace, (\d+) simulated", capfd.readouterr().err)
    assert int(runs[1]) > 0 and int(runs[2]) > 0
