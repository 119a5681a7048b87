"""Writes compile_commands.json, for clang-tidy and editors, from Bazel's actions."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_PREFIX = ROOT / ".pixi/envs/default"
_TRIPLE = "x86_64-conda-linux-gnu"

# Points Clang at the headers that the build's GCC uses.
_CLANG_FLAGS = [
    f"--target={_TRIPLE}",
    f"--sysroot={_PREFIX}/{_TRIPLE}/sysroot",
    f"--gcc-toolchain={_PREFIX}",
    "-Wno-unknown-warning-option",
]
# With -Og, Clang would refuse the precompiled headers.
_GCC_ONLY_FLAGS = {"-fno-canonical-system-headers", "-Og"}


def _bazel(verb: str, *arguments: str) -> str:
    """Goes on past a broken package, whose sources then have no entry."""
    quiet = ["--noshow_progress", "--ui_event_filters=-info"]
    command = [str(ROOT / "run"), "bazel", verb, "--keep_going", *quiet, *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=False
    ).stdout


def write_database() -> dict[str, list[str]]:
    """Generates headers, compiles nothing, and returns each source's arguments."""
    headers_only = "--output_groups=compilation_prerequisites_INTERNAL_"
    no_links = "--experimental_convenience_symlinks=ignore"
    _bazel("build", headers_only, no_links, "--show_result=0", "//...")
    outputs = _bazel("info", "output_path").strip()
    graph = _bazel(
        "aquery",
        "--output=jsonproto",
        "--noinclude_artifacts",
        "mnemonic(CppCompile, //...)",
    )

    commands: dict[str, list[str]] = {}
    for action in json.loads(graph or "{}").get("actions", []):
        arguments = [a for a in action["arguments"] if a not in _GCC_ONLY_FLAGS]
        # The stamp may be negative, which clang-tidy takes for a careless macro.
        arguments = [a for a in arguments if not a.startswith("-DCONDA_ENV_STAMP")]
        arguments = [a.replace("bazel-out/", f"{outputs}/") for a in arguments]
        source = arguments[arguments.index("-c") + 1]
        # A source built once for each instruction set keeps the command with the
        # most flags, which enables the most code.
        if len(arguments) > len(commands.get(source, [])):
            commands[source] = arguments

    entries = [
        {"directory": str(ROOT), "file": source, "arguments": arguments + _CLANG_FLAGS}
        for source, arguments in sorted(commands.items())
    ]
    (ROOT / "compile_commands.json").write_text(json.dumps(entries, indent=1))
    return commands


def can_use_precompiled(arguments: list[str]) -> bool:
    """Clang refuses a header that was precompiled for other instructions."""
    return not any(a.startswith("-m") or a == "-O3" for a in arguments)


def precompile_headers(arguments: list[str], output: Path) -> None:
    """Takes the flags from the `arguments` of a source that can use the result."""
    flags = [*arguments[1 : arguments.index("-MD")], "-fPIC", *_CLANG_FLAGS]
    source = ["-fpch-instantiate-templates", "-xc++-header", "tools/precompiled.h"]
    subprocess.run(
        ["clang++-22", "--no-default-config", *flags, *source, "-o", output],
        cwd=ROOT,
        check=True,
    )
