"""The phases of the benchmark, in the order in which they run."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import deployed
import gbench_tool
import perfgate_tool
import pytest_tool
import rebuild
import sources
from perfgate_tool import check, compare, on_committed_tier, on_deployed, on_own_code, on_tier
from results import Outcome
from workspace import Workspace

FINE = ("--threshold", "5%")
# These go on to a case's last process, so that other rules for stopping can be tried on them.
MAIN_FULL = (
    "--min-processes",
    "12",
    "--filter",
    "*.linear:*.embedding:*.gru:*.tiny_add:*.element*",
)
OWN_FULL = ("--min-processes", "24", "--filter", "*branchy*:*memory*")


@dataclass(frozen=True)
class Phase:
    name: str
    run: Callable[[Workspace], Outcome]
    # The default number of runs. None is for a phase that runs once, on the quiet machine.
    runs: int | None = None
    # Comes before each run, and before its load.
    prepare: Callable[[Workspace], None] = lambda _: None
    is_quiet: bool = False


def _true_sizes(space: Workspace) -> Outcome:
    done = space.execute([space.programs / "true_sizes"], "none")
    return Outcome([json.loads(line) for line in done.stdout.splitlines()])


def _record_others(space: Workspace) -> Outcome:
    kinds = perfgate_tool.record(space, "Kinds")
    return Outcome(kinds.cases + perfgate_tool.record(space, "Overhead").cases)


def _overhead(space: Workspace) -> Outcome:
    (case,) = check(space, "Overhead", "none").cases
    times = gbench_tool.measure(space, "Overhead", "none")[case["name"]]
    return Outcome([case | {"gbench_ns": median(times)}])


def _record_own_code(space: Workspace) -> Outcome:
    gbench_tool.record(space, "Own")
    return on_own_code(space, "record")


def _own_recording(name: str, tests: str) -> Phase:
    return Phase(
        name,
        lambda space: on_own_code(space, "record", "--filter", tests),
        prepare=rebuild.own_code,
    )


def _own(name: str, runs: int, slowdown: int, *flags: str, injection: str = "none") -> Phase:
    return Phase(
        name,
        lambda space: on_own_code(space, "check", *flags, injection=injection),
        runs,
        lambda space: rebuild.own_code(space, slowdown),
    )


def _own_peer(name: str, runs: int, slowdown: int) -> Phase:
    return Phase(
        name,
        lambda space: gbench_tool.check(space, "none", "Own"),
        runs,
        lambda space: rebuild.own_code(space, slowdown),
    )


def _deployed(
    name: str,
    runs: int | None,
    *words: str,
    rounds: int = 100,
    layers: int = 6,
    crowded: bool = False,
) -> Phase:
    return Phase(
        name,
        lambda space: on_deployed(space, *words),
        runs,
        lambda space: deployed.prepare(space, rounds, layers, crowded),
    )


def _source(
    name: str,
    edit: Callable[..., None],
    gate: Callable[..., Outcome],
    own_rule: Callable[[Workspace], Outcome],
    time_both: Callable[[Workspace], Outcome],
) -> list[Phase]:
    def slow_down(space: Workspace) -> None:
        edit(space, 10)

    start = f"source_{name}"
    return [
        Phase(f"{start}_record", lambda space: gate(space, "record"), prepare=edit),
        Phase(f"{start}_unchanged", lambda space: gate(space, "check", "--strict"), 40, edit),
        Phase(f"{start}_slow10", lambda space: gate(space, "check"), 8, slow_down),
        Phase(f"{start}_tool_unchanged", own_rule, 20, edit),
        Phase(f"{start}_tool_slow10", own_rule, 6, slow_down),
        Phase(f"{start}_times", time_both, 8, edit, is_quiet=True),
    ]


def _earlier(phase: Phase) -> Phase:
    return Phase(
        f"earlier_{phase.name}",
        lambda space: phase.run(space.of_earlier_release()),
        phase.runs,
        lambda space: phase.prepare(space.of_earlier_release()),
    )


OWN_RECORD = Phase("own_record", _record_own_code, prepare=rebuild.own_code)
OWN_UNCHANGED = _own("own_unchanged", 150, 0, "--strict")
DEPLOYED_UNCHANGED = _deployed("deployed_unchanged", 12, "check", "Threads.*:Model.*", "--strict")

PHASES = (
    Phase("sizes", _true_sizes),
    Phase("record", lambda space: perfgate_tool.record(space, "Main")),
    Phase("record_fine", lambda space: perfgate_tool.record(space, "Main", *FINE)),
    Phase("record_others", _record_others),
    Phase("tier_record", lambda space: on_tier(space, "record"), prepare=rebuild.tier),
    OWN_RECORD,
    _earlier(OWN_RECORD),
    _own_recording("own_faults_record", "Fault.*"),
    _own_recording("own_long_record", "Long.*"),
    Phase("models", deployed.export_models),
    _deployed("deployed_record", None, "record", "*"),
    _earlier(_deployed("deployed_record", None, "record", "Threads.*:Model.*")),
    Phase("gbench_record", gbench_tool.record),
    Phase("pytest_record", lambda space: pytest_tool.record(space, space.pytest_python)),
    Phase("unchanged", lambda space: check(space, "Main", "none", "--strict"), 60),
    Phase("slow10", lambda space: check(space, "Main", "slow:10"), 10),
    Phase("unchanged_full", lambda space: check(space, "Main", "none", *MAIN_FULL), 2),
    Phase("slow10_full", lambda space: check(space, "Main", "slow:10", *MAIN_FULL), 2),
    Phase("slow5", lambda space: check(space, "Main", "slow:5", *FINE), 4),
    Phase("compare5", lambda space: compare(space, "slow5", *FINE), 4),
    Phase("compare_unchanged", lambda space: compare(space, "none", *FINE), 2),
    Phase("peak", lambda space: check(space, "Main", "peak"), 2),
    Phase("leak", lambda space: check(space, "Main", "leak"), 2),
    Phase("stall20", lambda space: check(space, "Main", "stall:20"), 6),
    Phase("stall200", lambda space: check(space, "Main", "stall:200"), 6),
    Phase("startup", lambda space: check(space, "Main", "startup"), 6),
    Phase("heap_leak", lambda space: check(space, "Main", "heap_leak"), 2),
    Phase("rare_peak", lambda space: check(space, "Main", "rare_peak"), 2),
    Phase("rare_leak", lambda space: check(space, "Main", "rare_leak"), 2),
    Phase("kinds", lambda space: check(space, "Kinds", "kind"), 2),
    Phase("kinds_unchanged", lambda space: check(space, "Kinds", "none"), 2),
    Phase("overhead", _overhead, 6),
    Phase("tier_unchanged", lambda space: on_tier(space, "check", "--strict"), 8, rebuild.tier),
    Phase("tier_slow10", lambda space: on_tier(space, "calibrate", "--runs", "1"), 2, rebuild.tier),
    Phase("tier_committed", on_committed_tier, 2),
    OWN_UNCHANGED,
    _earlier(OWN_UNCHANGED),
    _own("own_slow10", 14, 10),
    _own("own_unchanged_full", 2, 0, *OWN_FULL),
    _own("own_slow10_full", 2, 10, *OWN_FULL),
    _own("own_slow3", 6, 3, "--threshold", "3%"),
    _own("own_slow2", 4, 2, "--threshold", "2%"),
    _own("own_slow1", 4, 1, "--threshold", "1%"),
    _own("own_twice", 4, 100, "--filter", "Own.*:Long.milliseconds"),
    _own("own_manifold", 4, 50_000, "--filter", "Own.library_vector:Own.operator"),
    _own("own_long_unchanged", 4, 0, "--strict", "--filter", "Long.seconds"),
    _own("own_unchanged2", 4, 0, "--threshold", "2%"),
    _own("own_shared30", 4, 0, injection="slow:30"),
    Phase(
        "own_faults",
        lambda space: on_own_code(space, "check", "--filter", "Fault.*"),
        20,
        lambda space: rebuild.own_code(space, faults=True),
    ),
    Phase(
        "own_load",
        lambda space: on_own_code(space, "check", "--filter", "Own.operator"),
        20,
        lambda space: rebuild.own_code(space, load_percent=30),
    ),
    _own("own_without_process", 6, 0, "--strict", "--without", "process,stacks"),
    _own_peer("own_gbench_unchanged", 10, 0),
    _own_peer("own_gbench_slow10", 4, 10),
    DEPLOYED_UNCHANGED,
    _earlier(DEPLOYED_UNCHANGED),
    _deployed("data_stored", 20, "check", "Data.*", rounds=110),
    _deployed("data_git", 20, "compare", "Data.*", "HEAD", rounds=110),
    _deployed("model_layer", 8, "check", "Model.*", layers=7),
    _deployed("crowd_stored", 6, "check", "Crowd.*", crowded=True),
    _deployed("crowd_git", 6, "compare", "Crowd.*", "HEAD", crowded=True),
    Phase("gbench_unchanged", lambda space: gbench_tool.check(space, "none"), 10),
    Phase("gbench_slow10", lambda space: gbench_tool.check(space, "slow:10"), 2),
    Phase(
        "pytest_unchanged", lambda space: pytest_tool.check(space, "none", space.pytest_python), 10
    ),
    Phase(
        "pytest_slow10", lambda space: pytest_tool.check(space, "slow:10", space.pytest_python), 2
    ),
    *_source(
        "gbench",
        sources.rebuild_gbench,
        sources.gate_gbench,
        lambda space: gbench_tool.check(space, "none", "Sources"),
        sources.time_gbench,
    ),
    *_source(
        "python",
        sources.rewrite_python,
        sources.gate_python,
        sources.pytest_rule,
        sources.time_python,
    ),
)
