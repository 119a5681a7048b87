"""TLS, mutual TLS and tokens, against the real server."""

import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

import doubler
import pytest
from conftest import HTTP, PROGRAMS, TIMEOUT_SECONDS
from doubler import image
from rest import ask, wait_until

import qconv

OPENSSL = Path(sys.base_prefix) / "bin/openssl"
COMMAND = PROGRAMS / "client/qconv"
PEMS = {"tls_ca": "server.pem", "tls_cert": "client.pem", "tls_key": "client.key"}


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    for name in ["server", "client"]:
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:qconv.test "
            f"-keyout {name}.key -out {name}.pem"
        )
        subprocess.run([OPENSSL, *request.split()], cwd=folder, check=True)
    for name in ["user", "admin"]:
        (folder / name).write_text(f"{name}-token\n")
    return folder


def secure_flags(folder):
    files = {
        "tls_cert": "server.pem",
        "tls_key": "server.key",
        "tls_client_ca": "client.pem",
        "token_file": "user",
        "admin_token_file": "admin",
    }
    return [f"--{flag}={folder / name}" for flag, name in files.items()]


@pytest.fixture(scope="module")
def connect(serve, secrets):
    """Makes clients of a server that asks for a certificate and a token."""
    right = {option: (secrets / name).read_text() for option, name in PEMS.items()}
    with serve("--noopencl", *secure_flags(secrets)) as address:
        yield lambda **options: qconv.Client(address, max_attempts=1, **right | options)


def test_http_takes_up_a_renewed_certificate(launch, secrets, tmp_path):
    def install(name):
        for suffix in ".pem", ".key":
            shutil.copy(secrets / f"{name}{suffix}", tmp_path / f"own{suffix}")

    def is_trusted(name):
        context = ssl.create_default_context(cafile=secrets / f"{name}.pem")
        with closing(HTTPSConnection(server.http, context=context)) as connection:
            try:
                return ask(connection, "/v2")[0] == 200
            except OSError:
                return False

    install("server")
    flags = [f"--tls_cert={tmp_path}/own.pem", f"--tls_key={tmp_path}/own.key"]
    with launch("--noopencl", HTTP, *flags) as server:
        assert is_trusted("server") and not is_trusted("client")
        install("client")
        wait_until(lambda: is_trusted("client"))
        assert not is_trusted("server")


def test_http_has_the_same_tls_and_tokens(launch, secrets):
    with launch("--noopencl", HTTP, *secure_flags(secrets)) as server:

        def ask_as(token, path, body=None, holder="client"):
            context = ssl.create_default_context(cafile=secrets / "server.pem")
            if holder:
                context.load_cert_chain(
                    secrets / f"{holder}.pem", secrets / f"{holder}.key"
                )
            with closing(HTTPSConnection(server.http, context=context)) as connection:
                return ask(connection, path, body, Authorization=f"Bearer {token}")[0]

        assert [ask_as(token, "/v2") for token in ("user-token", "wrong")] == [200, 401]
        assert ask_as("wrong", "/v2/health/live") == 200
        assert ask_as("wrong", "/v2/models/m/infer", bytes(20 << 20)) == 401
        load = "/v2/repository/models/m/load"
        # The admin gets as far as the missing --model_dir.
        assert [ask_as(f"{who}-token", load, {}) for who in ("user", "admin")] == [
            403,
            400,
        ]
        for holder in (None, "server"):
            with pytest.raises(OSError):
                ask_as("user-token", "/v2", holder=holder)


def test_files_that_windows_saved_work(serve, secrets, tmp_path):
    for path in secrets.iterdir():
        (tmp_path / path.name).write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    with serve("--noopencl", *secure_flags(tmp_path)) as address:
        pems = {option: (tmp_path / name).read_bytes() for option, name in PEMS.items()}
        with qconv.Client(address, token="user-token", **pems) as client:
            assert client.get_server_info().version
        files = PEMS | {"token_file": "user"}
        flags = [f"--{flag}={tmp_path / name}" for flag, name in files.items()]
        subprocess.run([COMMAND, "info", f"--target={address}", *flags], check=True)


@pytest.mark.parametrize(
    ("name", "conversion"),
    [
        ("DER", "x509 -outform der"),
        ("PKCS#12", "pkcs12 -export -passout pass: -inkey server.key"),
        ("UTF-16", "x509"),
    ],
)
def test_other_encodings_are_named(address, secrets, tmp_path, name, conversion):
    command = [OPENSSL, *conversion.split(), "-in", "server.pem"]
    data = subprocess.check_output(command, cwd=secrets)
    path = tmp_path / "file"
    path.write_bytes(data.decode().encode("utf-16") if name == "UTF-16" else data)
    with pytest.raises(ValueError, match=f"is {name}"):
        qconv.Client(address, tls_ca=path.read_bytes())
    server = [PROGRAMS / "server/qconv_server", "--noopencl", "--listen=127.0.0.1:0"]
    for command in [
        [COMMAND, "info", f"--target={address}", f"--tls_ca={path}"],
        [*server, f"--tls_cert={path}", f"--tls_key={secrets}/server.key"],
    ]:
        result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS)
        assert f"is {name}".encode() in result.stderr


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
