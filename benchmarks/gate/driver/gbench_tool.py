"""Google Benchmark as a gate: a U test and +10% on the median, against a stored run."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import median

from results import Json, Outcome
from stats import u_test
from workspace import BenchmarkError, Workspace

REPETITIONS = 9
ALPHA = 0.05
LIMIT = 1.10


def measure(space: Workspace, suite: str, injection: str) -> dict[str, list[float]]:
    """Each case's wall time for an iteration of all its threads in ns, for every repetition."""
    own = {"Own": "own/own_gbench", "Sources": "sources/ungated"}.get(suite)
    done = space.execute(
        [
            space.output / own if own else space.programs / "gbench_cases",
            f"--benchmark_filter=^{'' if suite == 'Sources' else suite}",
            f"--benchmark_repetitions={REPETITIONS}",
            "--benchmark_enable_random_interleaving=true",
            f"--benchmark_min_time={space.peer_seconds / REPETITIONS}",
            "--benchmark_format=json",
        ],
        injection,
    )
    times: dict[str, list[float]] = defaultdict(list)
    report = json.loads(done.stdout)
    # Before version 1.9, which names itself, it divided the time among the threads.
    is_divided = report["context"].get("library_version", "v1.7") < "v1.9"
    for entry in report["benchmarks"]:
        if entry["run_type"] == "iteration":
            times[entry["run_name"]].append(
                entry["real_time"] * (entry["threads"] if is_divided else 1)
            )
    return times


def _baseline(space: Workspace, suite: str) -> Path:
    return space.output / f"gbench-{suite}.json"


def record(space: Workspace, suite: str = "Main") -> Outcome:
    _baseline(space, suite).write_text(json.dumps(measure(space, suite, "none")))
    return Outcome()


def _judge(name: str, before: list[float], after: list[float]) -> Json:
    ratio = median(after) / median(before)
    regressed = ratio > LIMIT and u_test(before, after) < ALPHA
    return {"name": name, "verdict": "regressed" if regressed else "pass", "ratio": ratio}


def check(space: Workspace, injection: str, suite: str = "Main") -> Outcome:
    if not _baseline(space, suite).exists():
        raise BenchmarkError("Google Benchmark has no baseline: run the gbench_record phase first")
    baseline = json.loads(_baseline(space, suite).read_text())
    current = measure(space, suite, injection)
    return Outcome([_judge(name, times, current[name]) for name, times in baseline.items()])
