"""Puts series through `perfgate history`: for its rates beside Apache Otava's, or for its speed."""

import itertools
import json
import math
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from project import Project, make_parser

Series = list[float]


class Repository:
    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, project.output / "history"
        shutil.rmtree(self.folder, ignore_errors=True)
        project.run("git", "init", self.folder)

    def add_run(self, times: Iterable[float]) -> float:
        """Gives the seconds that perfgate took."""
        author = ("-c", "user.name=perfgate", "-c", "user.email=perfgate@invalid")
        self.project.run(
            "git", *author, "commit", "--allow-empty", "-m", "A night", folder=self.folder
        )
        results = self.project.output / "night.json"
        results.write_text(
            json.dumps(
                {"schema_version": 2, "cases": list(itertools.starmap(as_case, enumerate(times)))}
            )
        )
        start = time.monotonic()
        self.project.run(
            self.project.perfgate_build / "bin/perfgate",
            "history",
            "add",
            results,
            "--commit",
            "HEAD",
            folder=self.folder,
        )
        return time.monotonic() - start

    def mebibytes(self) -> float:
        return sum(path.stat().st_size for path in self.folder.glob(".git/objects/*/*")) / 2**20


def as_case(number: int, time_ns: float) -> dict[str, Any]:
    name = f"Layers/Layer.TrainStep/{number}"
    metrics = [
        {"name": "time", "unit": "ns", "verdict": "pass", "baseline": 1e6, "current": time_ns}
    ]
    for factor, metric in enumerate(("peak_memory", "total_memory", "heap_memory"), 1):
        metrics.append(
            {
                "name": metric,
                "unit": "bytes",
                "verdict": "pass",
                "current": 4096 * factor * (number + 1),
            }
        )
    names = {
        "name": name,
        "test": name,
        "binary": "layers_perf",
        "environment": "cpu-torch2.13.0-amd-epyc-1a2b3c4d",
    }
    return {
        **names,
        "verdict": "pass",
        "strict": False,
        "has_baseline": True,
        "seconds": 1,
        "processes": 2,
        "metrics": metrics,
        "cause": [],
        "notes": [],
    }


def correlated(count: int) -> Series:
    values = [random.gauss(0, 1)]
    while len(values) < count:
        values.append(0.3 * values[-1] + random.gauss(0, math.sqrt(1 - 0.3**2)))
    return values


NOISES: dict[str, Callable[[int], Series]] = {
    "normal": lambda count: [random.gauss(0, 1) for _ in range(count)],
    "one run in 30 disturbed": lambda count: [
        random.gauss(0, 1) + (random.uniform(3, 15) if random.random() < 1 / 30 else 0)
        for _ in range(count)
    ],
    "correlated": correlated,
}


def real_series(folders: list[Path]) -> list[Series]:
    """The log times of each case in each folder, whose results are of unchanged code."""
    found: dict[tuple[Path, str], Series] = {}
    for folder in folders:
        for path in sorted(folder.glob("*.json")):
            for case in json.loads(path.read_text())["cases"]:
                found.setdefault((folder, case["name"]), []).append(
                    math.log(case["metrics"][0]["current"])
                )
    shortest = min(map(len, found.values()))
    return [values[:shortest] for values in found.values()]


def by_perfgate(project: Project, all_series: list[Series]) -> list[list[int]]:
    repository = Repository(project)
    for run in zip(*all_series, strict=True):
        repository.add_run(map(math.exp, run))
    found: list[list[int]] = [[] for _ in all_series]
    for change in project.perfgate("history", folder=repository.folder)["changes"]:
        found[int(change["case"].split("/")[-1])].append(change["run"])
    return found


def by_otava(all_series: list[Series]) -> list[list[int]]:
    """With its default settings."""
    from otava.analysis import compute_change_points

    return [
        [point.index for point in compute_change_points([math.exp(value) for value in values])[0]]
        for values in all_series
    ]


def compare(
    project: Project, name: str, unchanged: list[Series], deviations: list[float], copies: int
) -> None:
    """Each series counts once as it is, and `copies` times with a step of three deviations."""
    length = len(unchanged[0])
    all_series, steps = list(unchanged), [-length] * len(unchanged)
    for values, deviation in list(zip(unchanged, deviations, strict=True)) * copies:
        steps.append(random.randrange(5, length - 4))
        size = random.choice((-3, 3)) * deviation
        all_series.append(
            [value + (size if run >= steps[-1] else 0) for run, value in enumerate(values)]
        )
    stepped = len(all_series) - len(unchanged)
    for tool, found in (
        ("perfgate", by_perfgate(project, all_series)),
        ("Otava", by_otava(all_series)),
    ):
        hits = sum(
            any(abs(run - step) <= 2 for run in runs)
            for runs, step in zip(found, steps, strict=True)
        )
        wrong = sum(map(len, found)) - hits
        alone = sum(map(len, found[: len(unchanged)]))
        print(
            f"{name}, {tool}: {hits} of {stepped} steps; "
            f"{wrong} false changes in {len(all_series) * length} points, "
            f"{alone} of them in the {len(unchanged) * length} with no step",
            flush=True,
        )


def time_at_scale(project: Project) -> None:
    repository = Repository(project)
    steps = [random.randrange(10_000) for _ in range(2000)]
    seconds = [
        repository.add_run(random.gauss(1e6, 1e4) * (1.1 if run >= step else 1) for step in steps)
        for run in range(1000)
    ]
    print(f"Each of the last ten runs took at most {max(seconds[-10:]):.2f} s to add")
    for state in ("loose", "after git gc"):
        start = time.monotonic()
        project.run(
            project.perfgate_build / "bin/perfgate",
            "history",
            "--html",
            "../history.html",
            "--json",
            "../history.json",
            folder=repository.folder,
        )
        elapsed = time.monotonic() - start
        print(f"{state}: {repository.mebibytes():.1f} MiB, analysed in {elapsed:.1f} s")
        subprocess.run(["git", "gc", "--quiet"], cwd=repository.folder, check=True)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--scale", action="store_true", help="time 2,000 cases over 1,000 runs")
    parser.add_argument("--real", nargs="+", type=Path, help="folders of results, one for each run")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    project = Project(arguments)
    if arguments.scale:
        time_at_scale(project)
    elif arguments.real:
        real = real_series(arguments.real)
        compare(project, "real runs", real, [statistics.stdev(values) for values in real], 10)
    else:
        for name, noise in NOISES.items():
            unchanged = [[14 + 0.01 * value for value in noise(100)] for _ in range(300)]
            compare(project, name, unchanged, [0.01] * len(unchanged), 1)


if __name__ == "__main__":
    main()
