"""Measures perfgate's false alarms, detection and cost, beside two peer tools."""

import argparse
import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import corpus
import neighbour
import summary
from phases import PHASES, Phase
from results import Run, RunLog
from workspace import BenchmarkError, Workspace

NAMES = [phase.name for phase in PHASES] + ["summary"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="driver", description=__doc__)
    add = parser.add_argument
    add("phases", nargs="*", metavar="PHASE", help=f"all by default: {', '.join(NAMES)}")
    add("--output", type=Path, required=True, help="results folder; runs already in it are kept")
    add("--programs", type=Path, default=Path("build/bin"), help="default: %(default)s")
    add("--neighbour", metavar="COMMAND", help="the load that runs beside every second run")
    add("--pytest-python", default=sys.executable, help="one with pytest-benchmark, perfgate")
    add("--torch-python", default=sys.executable, help="one with those, torch, transformers")
    add("--earlier-programs", type=Path, help="build/bin of a release to take turns with")
    add("--peer-seconds", type=float, default=0.3, help="a peer's time per case (%(default)s)")
    add("--no-stacks", action="store_true", help="name no function, so that a failure is quicker")
    add("--corpus", type=Path, metavar="DIR", help="at the end, add every run's evidence to it")
    add("--minutes", type=float, default=float("inf"), help="start no run after this long")
    for phase in PHASES:
        if phase.runs is not None:
            flag = f"--{phase.name.replace('_', '-')}-runs"
            add(flag, type=int, default=phase.runs, metavar="N", help="default: %(default)s")
    arguments = parser.parse_intermixed_args()
    arguments.phases = arguments.phases or [
        name for name in NAMES if arguments.earlier_programs or not name.startswith("earlier_")
    ]
    if unknown := [name for name in arguments.phases if name not in NAMES]:
        parser.error(f"unknown phase '{unknown[0]}': choose from {', '.join(NAMES)}")
    if not arguments.neighbour and any(wanted_runs(arguments, phase) > 1 for phase in PHASES):
        parser.error("--neighbour is required, since every second run is made under load")
    return arguments


def wanted_runs(arguments: argparse.Namespace, phase: Phase) -> int:
    if phase.name not in arguments.phases:
        return 0
    return 1 if phase.runs is None else int(getattr(arguments, f"{phase.name}_runs"))


def run_once(phase: Phase, space: Workspace, load: str | None) -> Run:
    phase.prepare(space)
    with neighbour.running(load) if load else contextlib.nullcontext():
        start = time.monotonic()
        outcome = phase.run(space)
        seconds = time.monotonic() - start
    return Run(phase.name, bool(load), seconds, outcome.cases, outcome.exit_code)


def run_phases(arguments: argparse.Namespace, space: Workspace, log: RunLog) -> None:
    """Takes a run of each phase in turn, so that all see the same hours and none is starved."""
    deadline = time.monotonic() + arguments.minutes * 60
    for index in range(max(wanted_runs(arguments, phase) for phase in PHASES)):
        for phase in PHASES:
            if not len(log.of(phase.name)) <= index < wanted_runs(arguments, phase):
                continue
            if time.monotonic() > deadline:
                return
            load = arguments.neighbour if index % 2 and not phase.is_quiet else None
            run = run_once(phase, space.of_run(phase.name, index), load)
            log.append(run)
            red = [case["name"] for case in run.cases if case.get("verdict") == "regressed"]
            print(
                f"{phase.name} {index + 1} ({'noisy' if run.noisy else 'quiet'}): "
                f"{run.seconds:.1f} s, exit code {run.exit_code}, {len(red)} regressed",
                file=sys.stderr,
            )


def locate_python(python: str) -> str:
    """Not resolved: a virtual environment's interpreter is a link that must stay one."""
    return str(Path(python).absolute()) if os.sep in python else python


def main() -> None:
    arguments = parse_arguments()
    # Unwind on SIGTERM too, so that the load command never outlives the driver.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    space = Workspace(
        programs=arguments.programs.resolve(),
        output=arguments.output.resolve(),
        pytest_python=locate_python(arguments.pytest_python),
        peer_seconds=arguments.peer_seconds,
        torch_python=locate_python(arguments.torch_python),
        models=arguments.output.resolve() / "models",
        earlier_programs=arguments.earlier_programs and arguments.earlier_programs.resolve(),
        names_functions=not arguments.no_stacks,
    )
    try:
        space.output.mkdir(parents=True, exist_ok=True)
        log = RunLog(space.output)
        run_phases(arguments, space, log)
        if arguments.corpus:
            added = corpus.add_runs(space, log, arguments.corpus)
            print(f"Added {added} runs to {arguments.corpus}", file=sys.stderr)
    except (BenchmarkError, OSError) as error:
        sys.exit(f"driver: {error}")
    except KeyboardInterrupt:
        sys.exit("driver: interrupted; the same command resumes")
    if "summary" in arguments.phases:
        print(summary.render(log))


if __name__ == "__main__":
    main()
