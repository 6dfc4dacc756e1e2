"""Runs the perfgate command line on gate_cases."""

import json
import shutil
from pathlib import Path

from results import Outcome
from workspace import BenchmarkError, Workspace


def _run(space: Workspace, suite: str, arguments: list[str | Path], injection: str) -> Outcome:
    command, *rest = arguments
    report = space.fresh_report()
    shared: list[str | Path] = ["--baselines", space.output / "baselines" / suite, "--json", report]
    done = space.execute(
        [space.programs / "perfgate", command, *shared, "--filter", f"{suite}.*", *rest],
        injection,
        exit_codes=(0,) if command == "record" else (0, 1, 2, 3),
    )
    cases = json.loads(report.read_text())["cases"] if report.exists() else []
    if not cases and command != "record":
        raise BenchmarkError(f"perfgate {command} judged no case: {done.stderr.strip()}")
    return Outcome(cases, done.returncode)


def record(space: Workspace, suite: str, *flags: str) -> Outcome:
    return _run(space, suite, ["record", *flags, space.programs / "gate_cases"], "none")


def check(space: Workspace, suite: str, injection: str, *flags: str) -> Outcome:
    if not (space.output / "baselines" / suite).exists():
        raise BenchmarkError(f"{suite} has no baselines: run the record phase first")
    return _run(space, suite, ["check", *flags, space.programs / "gate_cases"], injection)


def compare(space: Workspace, injection: str, *flags: str) -> Outcome:
    """Compares two copies of gate_cases, each of which takes its injection from its name."""
    copies: list[Path] = []
    for side, extension in (("base", "none"), ("new", injection)):
        (space.output / side).mkdir(exist_ok=True)
        copies.append(space.output / side / f"gate_cases.{extension}")
        shutil.copy(space.programs / "gate_cases", copies[-1])
    return _run(space, "Main", ["compare", *flags, *copies], "none")
