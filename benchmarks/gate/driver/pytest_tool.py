"""pytest-benchmark as a gate: --benchmark-compare-fail=median:10% against a stored run."""

import json
from pathlib import Path

from results import Json, Outcome
from workspace import BenchmarkError, Workspace

CASES = Path(__file__).resolve().parent.parent / "pytest_cases.py"
FAILURE = "Field 'median' has failed"


def _run(
    space: Workspace, python: str, file: Path, report: Path, injection: str, *flags: str
) -> list[Json]:
    pytest = [python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    flags += (f"--benchmark-max-time={space.peer_seconds}", f"--benchmark-json={report}")
    done = space.execute([*pytest, file, *flags], injection, exit_codes=(0, 1))
    failures = [line for line in (done.stdout + done.stderr).splitlines() if FAILURE in line]
    if done.returncode != 0 and not failures:
        raise BenchmarkError(f"pytest failed with no regression; see {space.output}/output.log")
    return [
        {
            "name": entry["param"] or entry["name"],
            "verdict": "regressed" if f"{entry['name']} (" in "".join(failures) else "pass",
            "step_ns": entry["stats"]["median"] * 1e9,
        }
        for entry in json.loads(report.read_text())["benchmarks"]
    ]


def _baseline(space: Workspace, file: Path) -> Path:
    return space.output / f"pytest-{file.stem}.json"


def measure(space: Workspace, python: str, file: Path) -> list[Json]:
    return _run(space, python, file, space.fresh_report(), "none")


def record(space: Workspace, python: str, file: Path = CASES) -> Outcome:
    _run(space, python, file, _baseline(space, file), "none")
    return Outcome()


def check(space: Workspace, injection: str, python: str, file: Path = CASES) -> Outcome:
    baseline = _baseline(space, file)
    if not baseline.exists():
        raise BenchmarkError("pytest-benchmark has no baseline: run the phase that records first")
    flags = (f"--benchmark-compare={baseline}", "--benchmark-compare-fail=median:10%")
    return Outcome(_run(space, python, file, space.fresh_report(), injection, *flags))
