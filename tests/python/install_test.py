"""Installs the package as a user does. pip fetches the build's own tools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = """
import sys
from importlib.resources import files
import qconv, qconv.importer.tflite
assert qconv.__file__.startswith(sys.prefix), qconv.__file__
assert (files(qconv) / "py.typed").is_file()
assert (files(qconv) / "v1/model_pb2.pyi").is_file()
with qconv.Client(sys.argv[1]) as client:
    client.check_health(timeout=60)
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, timeout=600, **options)


@pytest.fixture
def repository(tmp_path):
    """A repository of the working tree's sources, without generated files."""
    folder = tmp_path / "repository"
    for part in ["proto", "client/python"]:
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / ".gitignore", folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test"]
    for step in ["init -q", "add .", "commit -q -m test", "clean -q -f -d -x"]:
        run(*git, *step.split())
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_it(tmp_path, repository, address, source):
    # The environment's packages stand for the dependencies, and pip checks them.
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv)
    pip = [venv / "bin/python", "-m", "pip", "--disable-pip-version-check"]
    package = f"git+{repository.as_uri()}#subdirectory=client/python"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, repository / "client/python")
        (package,) = tmp_path.glob("qconv-*-py3-none-any.whl")
    run(*pip, "install", package)
    run(venv / "bin/python", "-I", "-c", PROGRAM, address)
    assert "--match" in run(venv / "bin/qconv-import", "--help")


def test_a_copy_without_the_protos_says_so(repository):
    shutil.rmtree(repository / "proto")
    script = repository / "client/python/generate_stubs.py"
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode and "proto is missing" in line
