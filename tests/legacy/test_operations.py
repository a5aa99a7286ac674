"""Runs operations.py in a process of its own, since JAX connects once and for good."""

from pathlib import Path

from processes import Server, run_client, succeed


def test_operations_match_the_cpu_backend_and_replay(tmp_path):
    uri, trace = "sim://?numerics=exact", tmp_path / "operations.trace"
    cases = Path(__file__).with_name("operations.py")
    with Server(uri, "--record", trace) as server:
        run_client(server, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", cases)
    succeed("replay", trace, "--verify", "--on", uri)
