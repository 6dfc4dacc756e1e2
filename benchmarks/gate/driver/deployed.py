"""Keeps benchmarks/deployed as a repository in the output folder, and makes its changes."""

import json
import os
import shutil
from pathlib import Path

import rebuild
from results import Outcome
from workspace import Workspace

SOURCE = rebuild.OWN_CODE.parent / "deployed"
SETTINGS = """[perfgate]
version = 1
build = cmake -B build -DCMAKE_BUILD_TYPE=Release -Dperfgate_DIR={package}
build = cmake --build build --parallel 2
pre-merge = build/deployed_cases
"""
AUTHOR = ("-c", "user.name=perfgate", "-c", "user.email=perfgate@invalid")


def export_models(space: Workspace) -> Outcome:
    """Gives the true size of each format's seventh layer."""
    done = space.execute([space.torch_python, SOURCE / "export_model.py", space.models])
    return Outcome([json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")])


def _create(space: Workspace, folder: Path) -> None:
    shutil.copytree(SOURCE, folder)
    for name in ("unrelated.cpp", "edits.h"):
        shutil.copy(rebuild.OWN_CODE / name, folder)
    package = rebuild.install(space)
    (folder / "ci").mkdir()
    (folder / "ci/perfgate.ini").write_text(SETTINGS.format(package=package))
    (folder / "rounds.cfg").write_text("100\n")
    (folder / "variant.h").write_text(rebuild.variant() + "constexpr bool kCrowded = false;\n")
    (folder / ".gitignore").write_text("/build/\n/models/\n")
    for command in (["init"], ["add", "."], [*AUTHOR, "commit", "-m", "The base"]):
        space.execute(["git", *command], folder=folder)
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-Dperfgate_DIR={package}"]
    space.execute(["cmake", "-B", "build", *options], folder=folder)


def prepare(space: Workspace, rounds: int = 100, layers: int = 6, crowded: bool = False) -> None:
    """Changes the working tree, and builds it again with its code moved."""
    folder = space.output / "deployed"
    if not folder.exists():
        _create(space, folder)
    (folder / "rounds.cfg").write_text(f"{rounds}\n")
    (folder / "variant.h").write_text(
        f"{rebuild.variant()}constexpr bool kCrowded = {str(crowded).lower()};\n"
    )
    shutil.copytree(space.models / str(layers), folder / "models", dirs_exist_ok=True)
    space.execute(["cmake", "--build", "build", "--parallel", "2"], folder=folder)
    os.sync()  # Or the models would be written out during the run.
