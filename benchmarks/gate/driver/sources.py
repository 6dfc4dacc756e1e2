"""Gates the suites in benchmarks/sources, written for other tools, beside those tools."""

import random
import shutil
from pathlib import Path
from statistics import median

import gbench_tool
import pytest_tool
import rebuild
from perfgate_tool import invoke
from results import Json, Outcome
from workspace import Workspace

SUITES = Path(__file__).resolve().parents[2] / "sources"


def rebuild_gbench(space: Workspace, slowdown_percent: int = 0) -> None:
    rebuild.project(space, SUITES, space.output / "sources", rebuild.variant(slowdown_percent))


def rewrite_python(space: Workspace, slowdown_percent: int = 0) -> None:
    """Each version has other unrelated code, which moves what is allocated after it."""
    folder = space.output / "python"
    shutil.copytree(SUITES, folder, dirs_exist_ok=True)
    functions = (
        f"def unused_{index}(): return {index}\n" for index in range(random.randrange(500))
    )
    (folder / "variant.py").write_text(
        f"SLOWDOWN_PERCENT = {slowdown_percent}\n{''.join(functions)}"
    )


def _python_files(space: Workspace) -> list[tuple[str, Path]]:
    folder = space.output / "python"
    return [
        (space.pytest_python, folder / "test_plain.py"),
        (space.torch_python, folder / "test_tensors.py"),
    ]


def _gate_file(space: Workspace, python: str, file: Path, command: str, *flags: str) -> Outcome:
    program = Path(python).with_name("perfgate")
    return invoke(space, command, [*flags, file], "none", file.parent, program)


def _together(outcomes: list[Outcome]) -> Outcome:
    cases = [case for outcome in outcomes for case in outcome.cases]
    return Outcome(cases, max(outcome.exit_code for outcome in outcomes))


def gate_gbench(space: Workspace, command: str, *flags: str) -> Outcome:
    if command == "record":
        gbench_tool.record(space, "Sources")
    return invoke(space, command, [*flags, space.output / "sources/gated"], "none")


def gate_python(space: Workspace, command: str, *flags: str) -> Outcome:
    if command == "record":
        for python, file in _python_files(space):
            pytest_tool.record(space, python, file)
    return _together([_gate_file(space, *one, command, *flags) for one in _python_files(space)])


def pytest_rule(space: Workspace) -> Outcome:
    return _together([pytest_tool.check(space, "none", *one) for one in _python_files(space)])


def _unstored(space: Workspace) -> tuple[str, ...]:
    """With no baseline, a result's time is today's as it was measured."""
    return ("--baselines", str(space.output / "no-baselines"), "--without", "process")


def _beside(ours: list[Json], theirs: dict[str, float]) -> Outcome:
    names = ((case, case["name"].rpartition("::")[2]) for case in ours)
    return Outcome([case | {"tool_ns": theirs[name]} for case, name in names])


def time_gbench(space: Workspace) -> Outcome:
    theirs = {
        name: median(times) for name, times in gbench_tool.measure(space, "Sources", "none").items()
    }
    return _beside(gate_gbench(space, "check", *_unstored(space)).cases, theirs)


def time_python(space: Workspace) -> Outcome:
    outcomes = []
    for python, file in _python_files(space):
        theirs = {one["name"]: one["step_ns"] for one in pytest_tool.measure(space, python, file)}
        ours = _gate_file(space, python, file, "check", *_unstored(space)).cases
        outcomes.append(_beside(ours, theirs))
    return _together(outcomes)
