"""Where the programs and the outputs are, and how a program is started."""

import os
import shlex
import subprocess
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path


class BenchmarkError(Exception):
    """The benchmark itself could not run, as opposed to a gate going red."""


@dataclass(frozen=True)
class Workspace:
    programs: Path
    output: Path
    pytest_python: str
    peer_seconds: float
    torch_python: str
    models: Path
    earlier_programs: Path | None
    names_functions: bool = True
    evidence: Path | None = None

    def of_run(self, phase: str, index: int) -> "Workspace":
        return replace(self, evidence=self.output / "evidence" / f"{phase}-{index + 1}")

    def evidence_files(self) -> list[Path]:
        return list(self.evidence.glob("*.json")) if self.evidence else []

    def of_earlier_release(self) -> "Workspace":
        if self.earlier_programs is None:
            raise BenchmarkError("the earlier_ phases need --earlier-programs")
        (self.output / "earlier").mkdir(exist_ok=True)
        return replace(
            self,
            programs=self.earlier_programs,
            output=self.output / "earlier",
            names_functions=True,
            evidence=None,
        )

    def execute(
        self,
        command: Sequence[str | Path],
        injection: str = "none",
        exit_codes: Container[int] = (0,),
        folder: Path | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command with the injection selected, and adds what it printed to output.log."""
        words = [str(word) for word in command]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PERFGATE_")}
        environment["PERFGATE_CACHE_DIR"] = str(self.output / "cache")
        environment["BENCH_INJECT"] = injection
        environment["OWN_CODE_SLOWDOWN"] = injection.removeprefix("slow:")
        environment["BENCH_LIBRARY"] = str(self.programs / "libctypes_cases.so")
        done = subprocess.run(
            words,
            cwd=folder or self.output,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        log = self.output / "output.log"
        with log.open("a") as file:
            file.write(f"$ BENCH_INJECT={injection} {shlex.join(words)}\n")
            file.write(done.stdout + done.stderr)
        if done.returncode not in exit_codes:
            raise BenchmarkError(f"{words[0]} exited with {done.returncode}; see {log}")
        return done

    def fresh_report(self) -> Path:
        """A path for a tool's JSON, with no earlier run's result in it."""
        path = self.output / "last.json"
        path.unlink(missing_ok=True)
        return path
