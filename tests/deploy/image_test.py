"""The image that QCONV_TEST_IMAGE names, run by buildah in a chroot.

That shares the host's network, so the server is told to listen on loopback.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from serving import TIMEOUT_SECONDS, free_ports, output_of, serve, verified_load

IMAGE = os.environ.get("QCONV_TEST_IMAGE")
CACHE = "/var/cache/qconv"

pytestmark = pytest.mark.skipif(not IMAGE, reason="QCONV_TEST_IMAGE is not set")


@pytest.fixture(scope="module")
def config():
    image = json.loads(output_of("buildah", "inspect", "--type=image", IMAGE))
    return image["Docker"]["config"]


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """inside(FLAG..., NAME=VALUE...) starts a command that runs in a container."""
    container = output_of("buildah", "from", "--pull-never", IMAGE).strip()
    # buildah cannot make the root read-only. These are the only other folders
    # that the image's user could write.
    empty = tmp_path_factory.mktemp("empty")
    empty.chmod(0o555)
    flags = [
        f"--volume={empty}:{path}:ro" for path in ["/tmp", "/var/tmp", "/run/lock"]
    ]

    def command(*more_flags, **variables):
        variables.setdefault("QCONV_HTTP_LISTEN", "127.0.0.1:0")
        settings = [f"--env={name}={value}" for name, value in variables.items()]
        run = ["buildah", "run", "--isolation=chroot"]
        return [*run, *flags, *more_flags, *settings, container, "--"]

    yield command
    output_of("buildah", "rm", container)


@pytest.fixture(scope="module")
def container_server(inside, config):
    with serve([*inside(QCONV_LISTEN="127.0.0.1:0"), *config["Entrypoint"]]) as address:
        yield address


def test_is_configured_for_an_engine(config):
    assert config["Entrypoint"] == ["qconv_server"]
    assert not config.get("Cmd")
    assert "QCONV_LISTEN=0.0.0.0:50051" in config["Env"]
    assert "QCONV_HTTP_LISTEN=0.0.0.0:8000" in config["Env"]
    assert set(config["ExposedPorts"]) == {"50051/tcp", "8000/tcp"}
    assert list(config["Volumes"]) == [CACHE]


def test_user_can_write_only_the_cache(inside):
    assert output_of(*inside(), "id", "-u").strip() == "10001"
    search = (
        "find / -xdev -type d ! -executable -prune -o -type d -writable -prune -print"
    )
    writable = output_of(*inside(), "sh", "-c", f"{search} 2>/dev/null || true")
    assert {path for path in writable.split() if not path.startswith("/dev")} == {CACHE}


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_serves_a_verified_load(inside, container_server, device):
    verified_load([*inside(), "qconv"], container_server, device)


@pytest.mark.skipif("QCONV_TEST_DATA" not in os.environ, reason="needs QCONV_TEST_DATA")
def test_the_readme_s_quick_start_labels_a_photograph(inside, config, tmp_path):
    readme = (ROOT / "README.md").read_text()
    [script] = re.findall(r"```sh\n\./run image\n(.*?)```", readme, re.DOTALL)
    setup, flags, asking = re.fullmatch(
        r'(.*)docker run [^\n]* -v "\$PWD/models:/models:ro" qconv ([^\n]*)\n(.*)',
        script,
        re.DOTALL,
    ).groups()
    data = Path(os.environ["QCONV_TEST_DATA"]) / "models"
    shutil.copytree(data, tmp_path, dirs_exist_ok=True)
    [port] = free_ports(1)

    def run(commands):
        return subprocess.check_output(
            ["bash", "-ec", commands.replace(":8000", f":{port}")],
            cwd=tmp_path,
            env={"PATH": f"{Path(sys.executable).parent}:{os.defpath}"},
            timeout=TIMEOUT_SECONDS,
        )

    run(setup)
    container = inside(
        f"--volume={tmp_path}/models:/models:ro",
        QCONV_LISTEN="127.0.0.1:0",
        QCONV_HTTP_LISTEN=f"127.0.0.1:{port}",
    )
    with serve([*container, *config["Entrypoint"], *flags.split()]):
        reply = json.loads(run(asking))
    [shown] = re.findall(r"```json\n(.*?)```", readme, re.DOTALL)
    assert reply == json.loads(shown)
    [output] = reply["outputs"]
    assert len(output["data"]) == 5
    assert output["data"][0].endswith(":military uniform")


def test_health_check_follows_the_server(inside, config, container_server):
    form, script = config["Healthcheck"]["Test"]
    assert form == "CMD-SHELL"
    check = ["sh", "-c", script]
    assert "SERVING" in output_of(*inside(QCONV_TARGET=container_server), *check)
    absent = [*inside(QCONV_TARGET=f"unix:{CACHE}/absent"), *check]
    assert subprocess.run(absent, timeout=TIMEOUT_SECONDS).returncode == 1


def test_gpu_overlay_does_not_start_without_a_driver(inside, config):
    command = inside(
        QCONV_LISTEN="127.0.0.1:0",
        QCONV_REQUIRE_DEVICE="true",
        OCL_ICD_VENDORS="/etc/OpenCL/nvidia/",
    )
    result = subprocess.run(
        [*command, "timeout", "30", *config["Entrypoint"]],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "OpenCL" in result.stderr
