"""TLS, mutual TLS and tokens, against the real server."""

import socket
import subprocess
import sys
from pathlib import Path

import doubler
import pytest
from doubler import image

import qconv


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    for name in ["server", "client"]:
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:qconv.test "
            f"-keyout {name}.key -out {name}.pem"
        )
        openssl = Path(sys.base_prefix) / "bin/openssl"
        subprocess.run([openssl, *request.split()], cwd=folder, check=True)
    for name in ["user", "admin"]:
        (folder / name).write_text(f"{name}-token\n")
    return folder


@pytest.fixture(scope="module")
def connect(serve, secrets):
    """Makes clients of a server that asks for a certificate and a token."""
    files = {
        "tls_cert": "server.pem",
        "tls_key": "server.key",
        "tls_client_ca": "client.pem",
        "token_file": "user",
        "admin_token_file": "admin",
    }
    flags = [f"--{flag}={secrets / name}" for flag, name in files.items()]
    pems = {"tls_ca": "server.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
    right = {option: (secrets / name).read_text() for option, name in pems.items()}
    with serve("--noopencl", *flags) as address:
        yield lambda **options: qconv.Client(address, max_attempts=1, **right | options)


def test_tokens_have_their_rights(connect):
    with connect(token="admin-token") as admin, connect(token="user-token") as user:
        model = admin.create_model(doubler.model())
        assert user.run(model, image(2)).output.item() == 4
        with user.stream() as stream:
            assert stream.run(model, image(3)).result().output.item() == 6
        with pytest.raises(qconv.Error, match="PERMISSION_DENIED"):
            user.delete_model(model)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "UNAUTHENTICATED"),
        ({"token": "another"}, "UNAUTHENTICATED"),
        ({"token": "user-token", "tls_cert": "", "tls_key": ""}, "UNAVAILABLE"),
        ({"token": "user-token", "tls_ca": ""}, "UNAVAILABLE"),
    ],
)
def test_wrong_credentials_fail(connect, options, code):
    with connect(**options) as client, pytest.raises(qconv.Error, match=code):
        client.get_server_info(timeout=30)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        # With a scheme, the client does not take a target for a local one.
        ("dns:///{0}", {"token": "secret"}, "clear text"),
        ("{0},dns:///{0}", {"token": "secret"}, "clear text"),
        ("{0}", {"token": "secret\n"}, "token: expected printable"),
        ("{0}", {"tls_key": "secret"}, "both or neither"),
        ("{0}", {"tls_ca": "ca.pem"}, "tls_ca: expected a CERTIFICATE"),
        ("{0}", {"max_attempts": 0}, "max_attempts: got 0"),
        ("{0},", {}, "target: got an empty one"),
    ],
)
def test_unusable_options_are_refused(address, target, options, message):
    with pytest.raises(ValueError, match=message) as caught:
        qconv.Client(target.format(address), **options)
    assert "secret" not in str(caught.value)


def test_each_address_of_a_name_is_checked_against_the_name(
    serve, secrets, monkeypatch
):
    found = [(0, 0, 0, "", (host, 0)) for host in ["127.0.0.11", "127.0.0.12"]]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    flags = [f"--tls_cert={secrets}/server.pem", f"--tls_key={secrets}/server.key"]
    options = {"tls_ca": (secrets / "server.pem").read_text(), "max_attempts": 1}
    with serve("--noopencl", "--listen=127.0.0.11:0", *flags) as first:
        port = first.rpartition(":")[2]
        with serve("--noopencl", f"--listen=127.0.0.12:{port}", *flags):
            with qconv.Client(f"qconv.test:{port}", **options) as client:
                assert client.create_model(doubler.model("m")).info.names == ["m"]
            with (
                qconv.Client(f"other.test:{port}", **options) as client,
                pytest.raises(qconv.Error, match="reached no replica"),
            ):
                client.create_model(doubler.model("m"))


def test_a_local_target_takes_a_token_and_no_proxy(serve, secrets, monkeypatch):
    with serve("--noopencl", f"--token_file={secrets / 'user'}") as address:
        # The server is no proxy, so a call through it would fail.
        monkeypatch.setenv("grpc_proxy", f"http://{address}")
        monkeypatch.setenv("no_grpc_proxy", "")
        with qconv.Client(address, token="user-token") as client:
            assert client.run(doubler.model(), image(1)).output.item() == 2
