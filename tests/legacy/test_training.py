"""JAX 0.2.27 trains real models through a recording proxy, and the recordings replay."""

import numpy as np
import pytest
from processes import ROOT, Server, query, succeed, tpurr, train

MODELS = ["mlp", "convnet", "transformer", "pmap"]
EXACT = "sim://?numerics=exact"


@pytest.fixture(scope="module")
def expected():
    return train(None, *MODELS)


@pytest.fixture(scope="module", params=[EXACT, "sim://"])
def recording(request, tmp_path_factory):
    """The back end's URI, the losses of every model on it, and their trace."""
    trace = tmp_path_factory.mktemp("training") / "models.trace"
    with Server(request.param) as host, Server(host.uri, "--record", trace) as proxy:
        return request.param, train(proxy, *MODELS), trace


def assert_replays(trace, uri):
    with Server(uri) as server:
        for target in [uri, server.uri]:
            succeed("replay", trace, "--verify", "--on", target)


@pytest.mark.parametrize("model", MODELS)
def test_losses_match_the_cpu_backend(expected, recording, model):
    uri, losses, _ = recording
    # A TPU multiplies matrices in bf16, which has 8 bits of precision.
    np.testing.assert_allclose(losses[model], expected[model], rtol=2e-5 if uri == EXACT else 2e-2)
    assert losses[model][-1] < 0.9 * losses[model][0]


def test_the_recording_is_sound_and_replays(recording):
    uri, _, trace = recording
    succeed("check", trace)
    cores = query(trace, "SELECT DISTINCT core FROM entries WHERE kind = 'execute' ORDER BY core")
    assert cores == [(core,) for core in range(8)]
    assert_replays(trace, uri)


@pytest.mark.parametrize("model", MODELS)
def test_a_shipped_trace_replays(model):
    assert_replays(ROOT / f"traces/legacy-{model}.trace", "sim://")


def test_the_wrong_arithmetic_fails_verification_at_a_tight_tolerance():
    trace = ROOT / "traces/legacy-mlp.trace"
    result = tpurr("replay", trace, "--verify", "--on", EXACT, "--rtol=1e-6", "--atol=0")
    assert result.returncode == 1, result.stdout + result.stderr
