"""TLS with client certificates, against grpcio and between two tpurrs."""

import subprocess
from pathlib import Path

import grpc
import pytest
from peer import Client
from processes import PATIENCE, ROOT, Server, succeed, tpurr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As docs/grpc.md makes them, and again from a stranger's authority."""
    folder = tmp_path_factory.mktemp("with space")

    def certificate(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *key, *files, *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    certificate("ca")
    certificate("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate("client", *signed)
    certificate("stranger")
    return folder


def files(folder, name):
    return {"ca": folder / "ca.pem", "cert": folder / f"{name}.pem", "key": folder / f"{name}.key"}


def flags(paths):
    return [f"--tls-{role}={path}" for role, path in paths.items()]


def uri(server, paths, timeout):
    options = "".join(f"&tls_{role}={path}" for role, path in paths.items())
    return f"{server.uri}?connect_timeout={timeout}{options}"


def credentials(folder, name):
    ca, cert, key = (path.read_bytes() for path in files(folder, name).values())
    return grpc.ssl_channel_credentials(ca, key, cert)


@pytest.fixture(scope="module")
def server(folder):
    with Server("sim://", *flags(files(folder, "server"))) as server:
        yield server


def test_a_client_with_a_certificate_is_served(server, folder):
    with Client(server, credentials(folder, "client")) as client:
        assert client.stream().round_trip(b"private") == b"private"
        client.close()


@pytest.mark.parametrize("who", ["plain", "anonymous", "stranger"])
def test_no_one_else_is(server, folder, who):
    offered = {
        "plain": None,
        "anonymous": grpc.ssl_channel_credentials((folder / "ca.pem").read_bytes()),
        "stranger": credentials(folder, "stranger"),
    }
    with pytest.raises(grpc.RpcError) as raised:
        Client(server, offered[who])
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE


def test_a_reset_is_refused_while_others_have_clients(server, folder):
    with Client(server, credentials(folder, "client")) as bystander:
        with Client(server, credentials(folder, "client")) as client:
            with pytest.raises(grpc.RpcError) as raised:
                client.call("Reset")
            assert raised.value.code() == grpc.StatusCode.PERMISSION_DENIED
            client.close()
        assert bystander.stream().round_trip(b"untouched") == b"untouched"
        bystander.call("Reset")


def test_a_trace_replays_over_tls_with_files_in_the_home_folder(server, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    on = uri(server, files(Path("~"), "client"), PATIENCE)
    succeed("replay", ROOT / "traces/legacy-mlp.trace", "--on", on)


def test_the_back_end_says_what_a_server_may_want(server, folder):
    distrusting = {**files(folder, "stranger"), "ca": folder / "stranger.pem"}
    for paths, words in [
        ({}, "needs tls_ca, tls_cert and tls_key"),
        (files(folder, "stranger"), "accept this certificate"),
        (distrusting, "that tls_ca signed"),
    ]:
        result = tpurr("run", "--on", uri(server, paths, 0.5), "true")
        assert result.returncode == 2 and words in result.stderr


@pytest.mark.parametrize(
    "role, name, words",
    [
        ("ca", None, "the ca is missing"),
        ("cert", "gone.pem", "gone.pem: No such file"),
        ("cert", "server.key", "server.key is not a PEM certificate"),
        ("ca", ".", "is empty, or not a file"),
        ("key", "server.pem", "server.pem is not a PEM private key"),
        ("key", "client.key", "client.key is not the key of the certificate"),
    ],
)
def test_a_wrong_file_is_named(folder, role, name, words):
    paths = {**files(folder, "server"), role: name and folder / name}
    result = tpurr(
        "serve", "--listen", "127.0.0.1:0", *flags({r: p for r, p in paths.items() if p})
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
