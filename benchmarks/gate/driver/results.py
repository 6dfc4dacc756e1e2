"""The record of one run, and the JSON-lines file that holds them all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Outcome:
    """What a tool said. Every tool's cases have a name; a gate's have a verdict too."""

    cases: list[Json] = field(default_factory=list)
    exit_code: int = 0


@dataclass
class Run:
    phase: str
    noisy: bool
    seconds: float
    cases: list[Json]
    exit_code: int


class RunLog:
    """Appends each run as it ends, so that an interrupted benchmark loses only one."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "runs.jsonl"
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        self._runs = [Run(**json.loads(line)) for line in lines]

    def of(self, phase: str) -> list[Run]:
        return [run for run in self._runs if run.phase == phase]

    def append(self, run: Run) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(asdict(run)) + "\n")
        self._runs.append(run)
