"""Builds the project of this folder, with one of its functions slowed, and runs perfgate on it."""

import argparse
import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parent
PLACES = {
    "Program": "stage_cases",
    "Kernel": "libkernels.so",
    "Library": "libtext.so",
    "Helper": "stage_cases",
}
STAGES = ("fold_case", "hash_text", "count_words", "sort_windows", "smooth_scores")


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--build", type=Path, default=SOURCE.parents[1] / "build", help="perfgate's build folder"
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder for all that it makes")
    return parser


def variant(place: str = "", stage: str = "", extra_work: float = 0) -> str:
    """The text of variant.h. The code moves with each."""
    return (
        f"constexpr int kSlowedPlace = {list(PLACES).index(place) if place else -1};\n"
        f"constexpr int kSlowedStage = {STAGES.index(stage) if stage else -1};\n"
        f"constexpr double kExtraWork = {extra_work};\n"
        f"constexpr unsigned kPadding = {random.randrange(1, 2048)};\n"
    )


class Project:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.output: Path = arguments.output.resolve()
        self.perfgate_build: Path = arguments.build.resolve()
        self.folder = self.output / "project"
        self.folder.mkdir(parents=True, exist_ok=True)

    def run(self, *command: str | Path, folder: Path | None = None, check: bool = True) -> None:
        environment = {**os.environ, "PERFGATE_CACHE_DIR": str(self.output / "cache")}
        with (self.output / "output.log").open("a") as log:
            subprocess.run(
                command,
                cwd=folder or self.output,
                env=environment,
                stdout=log,
                stderr=log,
                check=check,
            )

    def perfgate(self, *words: str | Path, folder: Path | None = None) -> Any:
        """Gives the command's JSON."""
        answer = self.output / "answer.json"
        answer.unlink(missing_ok=True)
        self.run(
            self.perfgate_build / "bin/perfgate",
            *words,
            "--json",
            answer,
            folder=folder,
            check=False,
        )
        return json.loads(answer.read_text())

    def build(self, text: str) -> None:
        (self.folder / "variant.h").write_text(text)
        self.run("cmake", "--build", self.folder, "--parallel", "2")

    def record(self) -> None:
        package = self.output / "package"
        self.run("cmake", "--install", self.perfgate_build, "--prefix", package)
        self.run(
            "cmake",
            "-S",
            SOURCE,
            "-B",
            self.folder,
            "-DCMAKE_BUILD_TYPE=Release",
            f"-Dperfgate_DIR={package}/lib/cmake/perfgate",
        )
        self.build(variant())
        self.perfgate("record", self.folder / "stage_cases", "--missing")

    def slowed(self, place: str, stage: str, slowdown: float) -> str:
        """A variant whose step is slower by about so much, by the stage's share in its baseline."""
        (path,) = self.folder.glob(f"baselines/*/Stages.{place}.json")
        nodes = json.loads(path.read_text())["stacks"]["nodes"]
        share, depth = 0.0, None
        for node in nodes:
            depth = depth if depth is not None and node["depth"] > depth else None
            if depth is None and stage in node.get("name", ""):
                depth = node["depth"]
            share += node.get("share", 0) if depth is not None else 0
        return variant(place, stage, slowdown / share)
