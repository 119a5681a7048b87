"""The Compose files and Kubernetes manifests, judged by their own tools."""

import json
import secrets
import subprocess
import time
from contextlib import ExitStack

import pytest
from conftest import PROGRAMS, ROOT
from serving import TIMEOUT_SECONDS, free_ports, output_of

TOOLS = ROOT / ".pixi/envs/deploy/bin"
DOCKER = ROOT / "docker"
GRPC_LOOKUP_SECONDS = 30


def assert_are_server_flags(variables):
    """The server ignores a misspelt variable."""
    command = [PROGRAMS / "server/qconv_server", "--helpfull"]
    usage = subprocess.run(command, capture_output=True, text=True).stdout
    for name in variables:
        if name.startswith("QCONV_"):
            assert f"--{name.removeprefix('QCONV_').lower()} " in usage


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """The command for an API server of our own, on loopback and with no nodes."""
    folder = tmp_path_factory.mktemp("cluster")
    client_port, peer_port, port = free_ports(3)
    store = f"http://127.0.0.1:{client_port}"
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    (folder / "kubeconfig").touch()
    key = folder / "key.pem"
    output_of(TOOLS / "openssl", "genrsa", "-out", key, "2048")
    etcd = [
        TOOLS / "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
    ]
    api_server = [
        TOOLS / "kube-apiserver",
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens.csv",
        f"--service-account-issuer=https://127.0.0.1:{port}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    command = [
        TOOLS / "kubectl",
        f"--kubeconfig={folder}/kubeconfig",
        f"--cache-dir={folder}/cache",
        f"--server=https://127.0.0.1:{port}",
        f"--certificate-authority={folder}/apiserver.crt",
        f"--token={token}",
    ]
    log = folder / "log"
    with ExitStack() as stack:
        stream = stack.enter_context(log.open("w"))
        servers = []
        for program in [etcd, api_server]:
            servers.append(subprocess.Popen(program, stdout=stream, stderr=stream))
            stack.enter_context(servers[-1])
            stack.callback(servers[-1].kill)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        ready = [*command, "get", "--raw=/readyz"]
        while subprocess.run(ready, capture_output=True).returncode != 0:
            alive = all(server.poll() is None for server in servers)
            assert alive and time.monotonic() < deadline, log.read_text()
            time.sleep(1)
        # A pod that breaks the strictest security standard then draws a warning.
        output_of(*command, "create", "namespace", "test")
        label = "pod-security.kubernetes.io/warn=restricted"
        output_of(*command, "label", "namespace", "test", label)
        yield [*command, "--namespace=test", "--warnings-as-errors"]


@pytest.mark.parametrize("overlay", ["base", "gpu"])
def test_api_server_accepts(kubectl, overlay, tmp_path):
    manifests = tmp_path / "manifests.yaml"
    source = DOCKER / "kubernetes" / overlay
    output_of(TOOLS / "kustomize", "build", source, "--output", manifests)
    dry_run = ["apply", "--dry-run=server", "--validate=strict", "--output=json"]
    items = json.loads(output_of(*kubectl, *dry_run, "-f", manifests))["items"]
    specs = {item["kind"]: item["spec"] for item in items}

    pod = specs["Deployment"]["template"]
    assert specs["Service"]["clusterIP"] == "None"
    assert specs["Service"]["selector"] == pod["metadata"]["labels"]
    budget = specs["PodDisruptionBudget"]
    assert budget["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert ("HorizontalPodAutoscaler" in specs) == (overlay == "base")
    [container] = pod["spec"]["containers"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert_are_server_flags(variables)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert variables["QCONV_HTTP_LISTEN"].endswith(f":{ports['http']}")
    assert {port["targetPort"] for port in specs["Service"]["ports"]} == {
        "grpc",
        "http",
    }
    assert variables["QCONV_MAX_CONNECTION_AGE_GRACE"] == "inf"
    assert variables.get("OCL_ICD_VENDORS", "/").endswith("/")
    assert specs["Deployment"]["minReadySeconds"] > GRPC_LOOKUP_SECONDS


@pytest.mark.parametrize("overrides", [[], ["compose.gpu.yaml"]], ids=["cpu", "gpu"])
def test_compose_accepts(overrides):
    files = [f"--file={DOCKER / name}" for name in ["compose.yaml", *overrides]]
    config = output_of(TOOLS / "docker-compose", *files, "config", "--format=json")
    server = json.loads(config)["services"]["server"]

    assert server["build"]["context"] == str(ROOT)
    assert {port["host_ip"] for port in server["ports"]} == {"127.0.0.1"}
    assert ("nvidia" in config) == bool(overrides)
    assert_are_server_flags(server["environment"])
