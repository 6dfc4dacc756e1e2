"""Measures how time and memory grow from 200 to 2,000 cases, and 10,000 to 100,000 operators."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

# A real case takes most of a second, so only this many are run among the others.
SAMPLED_CASES = 10


@dataclass(frozen=True)
class Cost:
    """Of a command and all its children. The peak is that of the largest."""

    cpu_seconds: float
    peak_mib: float


class Bench:
    """A scratch folder in which commands are run."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.variables = {
            "PERFGATE_BASELINES": str(folder / "baselines"),
            "PERFGATE_DEVICE": "cpu",
            "PERFGATE_JSON": str(folder / "results.json"),
            "PERFGATE_CACHE_DIR": str(folder / "cache"),
            "PERFGATE_LOCK_DIR": str(folder),
        }

    def run(self, *command: str | Path) -> Cost:
        timed = ["time", "--format=%U %S %M", "--output=cost", *map(str, command)]
        environment = os.environ | self.variables
        done = subprocess.run(
            timed, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        (self.folder / "output").write_text(done.stdout)
        user, system, kib = map(float, (self.folder / "cost").read_text().split())
        return Cost(user + system, kib / 1024)

    def perfgate(self, *arguments: str | Path) -> Cost:
        return self.run(self.programs / "perfgate", *arguments)

    def record_afresh(self, binary: Path) -> Cost:
        shutil.rmtree(self.folder / "baselines", ignore_errors=True)
        return self.perfgate("record", binary)

    def list_for_ctest(self, binary: Path) -> Cost:
        cost = self.perfgate("ctest-list", binary, "pre-merge")
        (self.folder / "output").rename(self.folder / "CTestTestfile.cmake")
        return cost

    def run_ctest(self, binary: Path) -> Cost:
        self.list_for_ctest(binary)  # A listing names its run, and each must be a new one.
        return self.run("ctest", "--no-tests=error", "--quiet")


# Named commands, each of which can be repeated.
Steps = Iterator[tuple[str, Callable[[], Cost]]]


def real_cases(bench: Bench, count: int) -> Steps:
    binary = bench.programs / "scale_cases"
    bench.variables["SCALE_TESTS"] = str(count)
    bench.perfgate("record", binary, "--filter", "Suite.Case0")
    (first,) = bench.folder.glob("baselines/*/Suite.Case0.json")
    baseline = json.loads(first.read_text())
    for index in range(1, count):
        baseline["case"]["test"] = f"Suite.Case{index}"
        first.with_name(f"Suite.Case{index}.json").write_text(json.dumps(baseline))
    yield "Listing for ctest", lambda: bench.list_for_ctest(binary)
    sample = ":".join(f"Suite.Case{index}" for index in range(SAMPLED_CASES))
    yield f"`check` of {SAMPLED_CASES}", lambda: bench.perfgate("check", binary, "--filter", sample)


def stand_in_cases(bench: Bench, count: int) -> Steps:
    binary = bench.programs / "stand_in_cases"
    bench.variables["STAND_IN_TESTS"] = str(count)
    yield "`record`", lambda: bench.record_afresh(binary)
    yield "`check`", lambda: bench.perfgate("check", binary, "--strict")
    formats = ("html", "markdown", "junit", "csv", "google-benchmark", "bencher")
    outputs = [word for name in formats for word in (f"--{name}", name)]
    yield "`report`, every format", lambda: bench.perfgate("report", "results.json", *outputs)
    yield "ctest", lambda: bench.run_ctest(binary)


def operators(bench: Bench, count: int) -> Steps:
    binary = bench.programs / "scale_cases"
    bench.variables["SCALE_OPERATORS"] = str(count)
    yield "`record`", lambda: bench.record_afresh(binary)
    yield "`check`", lambda: bench.perfgate("check", binary, "--strict")
    bench.perfgate("check", binary, "--trace-dir", "traces")
    replay = ("replay", "traces/Suite.Case0.json")
    yield "`replay --to-config`", lambda: bench.perfgate(*replay, "--to-config", "config.json")
    yield "`replay`", lambda: bench.perfgate(*replay, "--strict", "--json", "times.json")


def compare(whole: Callable[[], Cost], tenth: Callable[[], Cost]) -> str:
    """Repeats the tenth for as long as the whole runs, so that both meet the same machine."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(whole)
        tenths = [tenth()]
        while not running.done():
            tenths.append(tenth())
    cost = running.result()
    seconds = mean(one.cpu_seconds for one in tenths)
    return (
        f"{cost.cpu_seconds:.1f} s | {cost.cpu_seconds / seconds:.1f}x "
        f"| {cost.peak_mib:.0f} MiB | {cost.peak_mib / tenths[0].peak_mib:.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("build/bin"))
    programs = parser.parse_args().programs.resolve()
    if not shutil.which("time"):
        parser.error("GNU time is needed")
    parts: list[tuple[str, Callable[[Bench, int], Steps], int]] = [
        ("real cases", real_cases, 2000),
        ("stand-in cases", stand_in_cases, 2000),
        ("operators", operators, 100_000),
    ]
    print("| Size | Command | CPU time | Over a tenth's | Peak memory | Over a tenth's |")
    print("|---" * 6 + "|")
    for what, steps, size in parts:
        with tempfile.TemporaryDirectory() as large, tempfile.TemporaryDirectory() as small:
            wholes = steps(Bench(programs, Path(large)), size)
            tenths = steps(Bench(programs, Path(small)), size // 10)
            for (name, whole), (_, tenth) in zip(wholes, tenths, strict=True):
                print(f"| {size:,} {what} | {name} | {compare(whole, tenth)} |", flush=True)


if __name__ == "__main__":
    main()
