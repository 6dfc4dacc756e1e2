"""Runs the perfgate command line on gate_cases, the two users' projects and the pre-merge tier."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from rebuild import TIER
from results import Outcome
from workspace import BenchmarkError, Workspace


def invoke(
    space: Workspace,
    command: str,
    arguments: list[str | Path],
    injection: str,
    folder: Path | None = None,
    program: Path | None = None,
) -> Outcome:
    report = space.fresh_report()
    if space.evidence and command in ("check", "compare"):
        arguments = ["--evidence-dir", space.evidence, *arguments]
        arguments += [] if space.names_functions else ["--without", "stacks"]
    done = space.execute(
        [program or space.programs / "perfgate", command, "--json", report, *arguments],
        injection,
        exit_codes=(0,) if command == "record" else (0, 1, 2, 3),
        folder=folder,
    )
    cases = json.loads(report.read_text())["cases"] if report.exists() else []
    if not cases and command != "record":
        raise BenchmarkError(f"perfgate {command} judged no case: {done.stderr.strip()}")
    return Outcome(cases, done.returncode)


def _baselines(space: Workspace, suite: str, flags: Sequence[str | Path]) -> Path:
    """A smaller threshold needs a more precise recording, so it has baselines of its own."""
    return space.output / "baselines" / (f"{suite}-fine" if "--threshold" in flags else suite)


def _run(space: Workspace, suite: str, arguments: list[str | Path], injection: str) -> Outcome:
    command, *rest = arguments
    shared: list[str | Path] = ["--baselines", _baselines(space, suite, rest)]
    chosen = [] if "--filter" in rest else ["--filter", f"{suite}.*"]
    return invoke(space, str(command), [*shared, *chosen, *rest], injection)


def on_tier(space: Workspace, command: str, *flags: str) -> Outcome:
    """Runs a command on the project's own pre-merge tier."""
    binaries = [space.output / name for name in TIER]
    baselines = _baselines(space, "tier", flags)
    if command != "record" and not baselines.exists():
        raise BenchmarkError("the pre-merge tier has no baselines: run the tier_record phase first")
    return invoke(space, command, ["--baselines", baselines, *flags, *binaries], "none")


def on_committed_tier(space: Workspace) -> Outcome:
    """Checks the same against the project's own baselines, which are from another day."""
    return invoke(space, "check", ["--strict", *(space.programs / name for name in TIER)], "none")


def on_own_code(space: Workspace, command: str, *flags: str, injection: str = "none") -> Outcome:
    chosen = [] if "--filter" in flags else ["--filter", "Own.*"]
    return invoke(space, command, [*chosen, *flags, space.output / "own" / "own_cases"], injection)


def on_deployed(space: Workspace, command: str, tests: str, *words: str) -> Outcome:
    arguments: list[str | Path] = ["--filter", tests, *words, "build/deployed_cases"]
    return invoke(space, command, arguments, "none", space.output / "deployed")


def record(space: Workspace, suite: str, *flags: str) -> Outcome:
    return _run(space, suite, ["record", *flags, space.programs / "gate_cases"], "none")


def check(space: Workspace, suite: str, injection: str, *flags: str) -> Outcome:
    if not _baselines(space, suite, flags).exists():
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
