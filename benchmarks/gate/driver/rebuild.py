"""Builds the programs again before a run, with unrelated code added, as a pull request would."""

import random
import shlex
import subprocess
from pathlib import Path

from workspace import BenchmarkError, Workspace

OWN_CODE = Path(__file__).resolve().parents[2] / "own_code"
TIER = ("layers_perf", "ops_perf")


def variant(slowdown_percent: int = 0, faults: bool = False, load_percent: int = 0) -> str:
    """The text of variant.h. The code moves with each."""
    return (
        f"constexpr int kSlowdownPercent = {slowdown_percent};\n"
        f"constexpr unsigned kLayout = {random.getrandbits(24)};\n"
        f"constexpr bool kHasFaults = {str(faults).lower()};\n"
        f"constexpr int kLoadPercent = {load_percent};\n"
    )


def install(space: Workspace) -> Path:
    """Installs perfgate into the output folder, and gives the value of perfgate_DIR."""
    package = space.output / "package"
    space.execute(["cmake", "--install", space.programs.parent, "--prefix", package])
    return package / "lib/cmake/perfgate"


def own_code(
    space: Workspace, slowdown_percent: int = 0, faults: bool = False, load_percent: int = 0
) -> None:
    """Builds benchmarks/own_code in the output folder, against an installed perfgate."""
    project(space, OWN_CODE, space.output / "own", variant(slowdown_percent, faults, load_percent))


def project(space: Workspace, source: Path, build: Path, variant_text: str) -> None:
    build.mkdir(exist_ok=True)
    (build / "variant.h").write_text(variant_text)
    if not (build / "CMakeCache.txt").exists():
        options = ["-DCMAKE_BUILD_TYPE=Release", f"-Dperfgate_DIR={install(space)}"]
        space.execute(["cmake", "-S", source, "-B", build, *options])
    space.execute(["cmake", "--build", build, "--parallel", "2"])


def tier(space: Workspace) -> None:
    """Links the pre-merge tier into the output folder, behind some code of a random size."""
    build, padding = space.programs.parent, space.output / "padding.s"
    padding.write_text(
        f'.text\n.skip {random.randrange(1, 4096)}\n.section .note.GNU-stack,"",%progbits\n'
    )
    for name in TIER:
        commands = space.execute(["ninja", "-C", build, "-t", "commands", name]).stdout
        output = f" -o bin/{name} "
        link = next((line for line in commands.splitlines() if output in line), "")
        if not link:
            raise BenchmarkError(f"{build} has no command that links {name}")
        link = link.replace(output, f" -o {shlex.quote(str(space.output / name))} ")
        link = link.replace(" perf_tests/", f" {shlex.quote(str(padding))} perf_tests/", 1)
        if subprocess.run(link, shell=True, cwd=build, check=False).returncode != 0:
            raise BenchmarkError(f"{name} did not link")
