"""pytest-benchmark as a gate: --benchmark-compare-fail=median:10% against a stored run."""

import json
import re
import subprocess
from pathlib import Path

from results import Outcome
from workspace import BenchmarkError, Workspace

CASES = Path(__file__).resolve().parent.parent / "pytest_cases.py"
BASELINE = "pytest-baseline.json"
FAILURE = re.compile(r"\[(Main\.\w+)\].* Field 'median' has failed")


def _run(space: Workspace, injection: str, *flags: str) -> subprocess.CompletedProcess[str]:
    pytest = [space.pytest_python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = space.execute(
        [*pytest, CASES, f"--benchmark-max-time={space.peer_seconds}", *flags],
        injection,
        exit_codes=(0, 1),
    )
    if done.returncode != 0 and not FAILURE.search(done.stdout + done.stderr):
        raise BenchmarkError(f"pytest failed with no regression; see {space.output}/output.log")
    return done


def record(space: Workspace) -> Outcome:
    _run(space, "none", f"--benchmark-json={BASELINE}")
    return Outcome()


def check(space: Workspace, injection: str) -> Outcome:
    baseline = space.output / BASELINE
    if not baseline.exists():
        raise BenchmarkError("pytest-benchmark has no baseline: run the pytest_record phase first")
    done = _run(
        space, injection, f"--benchmark-compare={baseline}", "--benchmark-compare-fail=median:10%"
    )
    failed = set(FAILURE.findall(done.stdout + done.stderr))
    names = [entry["param"] for entry in json.loads(baseline.read_text())["benchmarks"]]
    cases = [{"name": name, "verdict": "regressed" if name in failed else "pass"} for name in names]
    return Outcome(cases, done.returncode)
