"""The results as Markdown tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import mean, median

from results import Json, Run, RunLog
from stats import Rate

TIME_METRICS = {"time", "mean_time", "backstop"}
PEAK_METRICS = {"peak_memory", "total_memory", "output_memory"}
HEAP_METRICS = {"heap_memory", "heap_leak"}
MEMORY_METRICS = PEAK_METRICS | HEAP_METRICS | {"first_call_memory", "allocations", "leak"}
PROCESS_METRICS = ("cpu_time", "page_faults", "resident_memory", "resource_leak", "load_time")
# Each threading fault of own_code/faults.cpp, and the kind of cause that says which it is.
THREAD_CAUSES = {
    "serial": "fewer_threads",
    "lock": "more_sleeps",
    "sharing": "contention",
    "spinning": "spinning",
    "outliving": "outlives_step",
}
WITHOUT_TENSORS = {"Main.plain_cpp"}

Measure = Callable[[list[Run]], object]
CaseTest = Callable[[Json], bool]


def _regressed_metrics(case: Json) -> set[str]:
    gating = (metric for metric in case.get("metrics", []) if not metric.get("advice"))
    return {metric["name"] for metric in gating if metric["verdict"] == "regressed"}


def _regressed(case: Json) -> bool:
    return bool(case["verdict"] == "regressed")


def _regressed_in(metrics: set[str]) -> CaseTest:
    return lambda case: _regressed(case) and bool(metrics & _regressed_metrics(case))


def _inconclusive(case: Json) -> bool:
    return bool(case["verdict"] == "inconclusive")


def _in_calibration(count: str) -> CaseTest:
    return lambda case: bool(case.get("calibration", {}).get(count))


def _passed(case: Json) -> bool:
    return case["verdict"] in ("pass", "improved")


def _cases(runs: list[Run], name: str | None = None) -> list[Json]:
    return [case for run in runs for case in run.cases if name in (None, case["name"])]


def _names(runs: list[Run]) -> list[str]:
    return list(dict.fromkeys(case["name"] for case in _cases(runs)))


def _run_rate(test: CaseTest) -> Measure:
    return lambda runs: Rate.of(any(map(test, run.cases)) for run in runs)


def _case_rate(test: CaseTest, name: str | None = None) -> Measure:
    return lambda runs: Rate.of(map(test, _cases(runs, name)))


def _memory_rate(metrics: set[str]) -> Measure:
    return lambda runs: Rate.of(
        _regressed_in(metrics)(case) for case in _cases(runs) if case["name"] not in WITHOUT_TENSORS
    )


def _worst_case(runs: list[Run]) -> str:
    caught = _regressed_in(TIME_METRICS)
    rates = {name: Rate.of(map(caught, _cases(runs, name))) for name in _names(runs)}
    worst = min(rates, key=lambda name: rates[name].value)
    tied = sum(rate.value == rates[worst].value for rate in rates.values()) - 1
    return f"{worst}{f' and {tied} more' if tied else ''}: {rates[worst]}"


def _strict_failures(runs: list[Run]) -> Rate:
    return Rate.of(run.exit_code != 0 for run in runs)


def _cost(runs: list[Run]) -> str:
    return f"{mean(run.seconds / len(run.cases) for run in runs):.2f} s"


def _paired_cost(runs: list[Run]) -> str:
    paired = (case for case in _cases(runs) if case.get("control", "").startswith("pairs"))
    return f"{mean(case['seconds'] for case in paired):.2f} s"


def _longest(runs: list[Run]) -> str:
    return f"{max(case['seconds'] for case in _cases(runs)):.1f} s"


def _names_a_function(case: Json) -> bool:
    causes = {cause["kind"] for cause in case.get("cause_data", [])}
    return _regressed(case) and bool(causes & {"function_grew", "callees_grew"})


def _overhead(runs: list[Run]) -> str:
    ours, theirs = ([case[key] for case in _cases(runs)] for key in ("step_ns", "gbench_ns"))
    return (
        f"{median(ours):.3f} ns against {median(theirs):.3f} ns; "
        f"at best {min(ours):.3f} against {min(theirs):.3f}"
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _names_a_file(case: Json) -> bool:
    return any(line.startswith("the file ") for line in case["cause"])


def _near_true_size(log: RunLog) -> CaseTest:
    def test(case: Json) -> bool:
        (true,) = _cases(log.of("models"), case["name"])
        time: Json = next((metric for metric in case["metrics"] if metric["name"] == "time"), {})
        return bool(
            time.get("verdict") == "regressed" and abs(time["ratio"] - true["ratio"]) <= 0.05
        )

    return test


def _caused_by(kind: str) -> CaseTest:
    return lambda case: _regressed(case) and case["cause_data"][0]["kind"] == kind


def _process_rows() -> Iterable[tuple[str, str, str, Measure]]:
    for metric in PROCESS_METRICS:
        phase, case = ("own_load", None) if metric == "load_time" else ("own_faults", metric)
        caught = _case_rate(_regressed_in({metric}), case and f"Fault.{case}")
        yield f"`{metric}` at three times its threshold: caught by it", "95%", phase, caught
    for fault, cause in THREAD_CAUSES.items():
        for label, target, test in (
            ("caught", "90%", _regressed),
            ("let through", "0%", _passed),
            ("the first cause says so", "", _caused_by(cause)),
        ):
            measure = _case_rate(test, f"Fault.{fault}")
            yield f"Threads, {fault}: {label}", target, "own_faults", measure
    red = _run_rate(_regressed_in(set(PROCESS_METRICS)))
    yield "Own code: runs that those five metrics fail", "0%", "own_unchanged", red
    yield "Tier: runs that they fail", "0%", "tier_unchanged", red
    yield "Own code: cost of a clean case without them", "", "own_without_process", _cost


def _targets(log: RunLog) -> str:
    red, slower = _run_rate(_regressed), _case_rate(_regressed_in(TIME_METRICS))
    memory_alarms = _run_rate(_regressed_in(MEMORY_METRICS))
    heap_leaks = _case_rate(_regressed_in({"heap_leak"}))
    named = _case_rate(_names_a_function)
    rows: list[tuple[str, str, str, Measure]] = [
        ("Unchanged: runs with a case `regressed`", "at most 1%", "unchanged", red),
        ("Unchanged: runs that fail `--strict`", "at most 3%", "unchanged", _strict_failures),
        ("+10% caught", "95%", "slow10", slower),
        ("+10% caught, worst case", "80%", "slow10", _worst_case),
        ("+10% let through", "", "slow10", _case_rate(_passed)),
        ("+5% caught at `--threshold 5%`", "80%", "slow5", slower),
        ("+5% caught by `compare`", "95%", "compare5", slower),
        ("Unchanged: red runs of `compare`", "", "compare_unchanged", red),
        ("Peak memory +2% caught", "100%", "peak", _memory_rate(PEAK_METRICS)),
        ("Leak caught", "100%", "leak", _memory_rate({"leak"})),
        ("A stall on one call in 20 caught", "95%", "stall20", slower),
        ("A stall on one call in 200 caught", "95%", "stall200", slower),
        ("Doubled start-up caught", "95%", "startup", _case_rate(_regressed_in({"startup_time"}))),
        ("Heap leak caught", "100%", "heap_leak", heap_leaks),
        ("A peak on one call in 100 caught", "100%", "rare_peak", _memory_rate({"peak_memory"})),
        ("A leak on one call in 100 caught", "100%", "rare_leak", heap_leaks),
        ("Unchanged: runs with a memory alarm", "0%", "unchanged", memory_alarms),
        ("Cost of a clean case", "2 s", "unchanged", _cost),
        ("Empty iteration, against Google Benchmark", "no more", "overhead", _overhead),
        ("Real regressions caught", "every kind", "kinds", _case_rate(_regressed)),
        ("Unchanged: red runs of their cases", "", "kinds_unchanged", red),
        ("Tier: runs with a case `regressed`", "at most 1%", "tier_unchanged", red),
        ("Tier: runs that fail `--strict`", "at most 3%", "tier_unchanged", _strict_failures),
        ("Tier: `inconclusive` cases", "", "tier_unchanged", _case_rate(_inconclusive)),
        ("Tier: +10% caught", "95%", "tier_slow10", _case_rate(_in_calibration("caught"))),
        ("Tier: +10% let through", "", "tier_slow10", _case_rate(_in_calibration("passed"))),
        ("Tier: cost of a clean case", "2 s", "tier_unchanged", _cost),
        ("Own code: runs that fail `--strict`", "1 in 150", "own_unchanged", _strict_failures),
        ("Own code: +10% caught", "99%", "own_slow10", slower),
        ("Own code: +10% let through", "0%", "own_slow10", _case_rate(_passed)),
        ("Own code: +3% caught at `--threshold 3%`", "97%", "own_slow3", slower),
        ("Own code: +2% caught at `--threshold 2%`", "90%", "own_slow2", slower),
        ("Own code: +1% caught at `--threshold 1%`", "90%", "own_slow1", slower),
        ("Own code: twice as slow, red with its function", "100%", "own_twice", named),
        ("The same: the longest case", "10 s", "own_twice", _longest),
        ("500 times as slow, red with its function", "100%", "own_manifold", named),
        ("The same: the longest case", "10 s", "own_manifold", _longest),
        ("A clean step of 2 s", "75 s", "own_long_unchanged", _cost),
        ("Own code: unchanged cases red at 2%", "", "own_unchanged2", _case_rate(_regressed)),
        ("Own code: those `inconclusive`", "", "own_unchanged2", _case_rate(_inconclusive)),
        ("Own code: +30% from a variable caught", "100%", "own_shared30", slower),
        ("Own code: cost of a clean case", "2 s", "own_unchanged", _cost),
        ("The same, where it is paired", "2 s", "own_unchanged", _paired_cost),
        ("A data file, with stored times: +10% caught", "95%", "data_stored", slower),
        ("The same: the file is named", "", "data_stored", _case_rate(_names_a_file)),
        ("A data file, against a git ref: +10% caught", "95%", "data_git", slower),
        ("The same: the file is named", "", "data_git", _case_rate(_names_a_file)),
        (
            "One more layer: `time` is red",
            "100%",
            "model_layer",
            _case_rate(_regressed_in({"time"})),
        ),
        ("The same, and within 5 points", "100%", "model_layer", _case_rate(_near_true_size(log))),
        ("Crowding, with stored times: caught", "100%", "crowd_stored", slower),
        ("Crowding, against a git ref: caught", "100%", "crowd_git", slower),
        *_process_rows(),
    ]
    for label, phase in {
        "Own code": "own_unchanged",
        "Own code, earlier release": "earlier_own_unchanged",
        "Threads and models": "deployed_unchanged",
        "Threads and models, earlier release": "earlier_deployed_unchanged",
    }.items():
        rows += [
            (f"{label}: unchanged cases `regressed`", "", phase, _case_rate(_regressed)),
            (f"{label}: those `inconclusive`", "", phase, _case_rate(_inconclusive)),
        ]
    peers = {
        "Google Benchmark": "gbench",
        "pytest-benchmark": "pytest",
        "Google Benchmark on own code": "own_gbench",
    }
    for peer, prefix in peers.items():
        rows += [
            (f"{peer}, unchanged: red runs", "", f"{prefix}_unchanged", red),
            (f"{peer}: +10% caught", "", f"{prefix}_slow10", _case_rate(_regressed)),
            (f"{peer}: cost of a clean case", "", f"{prefix}_unchanged", _cost),
        ]

    def cells(runs: list[Run], measure: Measure) -> list[object]:
        parts = (runs, [r for r in runs if not r.noisy], [r for r in runs if r.noisy])
        return [measure(part) if part else "not run" for part in parts]

    return _table(
        ("", "Target", "All", "Quiet", "Noisy"),
        ((label, target, *cells(log.of(phase), measure)) for label, target, phase, measure in rows),
    )


def _true_size(log: RunLog, name: str, injection: str) -> str:
    sizes = (size for size in _cases(log.of("sizes"), name) if size["injection"] == injection)
    return next((f"{size['ratio'] - 1:+.1%}" for size in sizes), "")


def _true_sizes(log: RunLog) -> str:
    injections = ("slow:10", "slow:5", "peak")
    return _table(
        ("Case", "Step", *(f"True size of `{injection}`" for injection in injections)),
        (
            (
                size["name"],
                f"{size['unchanged'] / 1000:.2f} us",
                *(_true_size(log, size["name"], injection) for injection in injections),
            )
            for size in _cases(log.of("sizes"))
            if size["injection"] == injections[0]
        ),
    )


def _per_case(log: RunLog) -> str:
    slower = _regressed_in(TIME_METRICS)
    columns: list[tuple[str, str, CaseTest]] = [
        ("Unchanged: `regressed`", "unchanged", _regressed),
        ("Unchanged: `inconclusive`", "unchanged", _inconclusive),
        ("+10% caught", "slow10", slower),
        ("+5% caught", "slow5", slower),
        ("+5% by `compare`", "compare5", slower),
    ]
    names = _names([run for _, phase, _ in columns for run in log.of(phase)])
    return _table(
        ("Case", *(title for title, _, _ in columns)),
        (
            (name, *(Rate.of(map(test, _cases(log.of(phase), name))) for _, phase, test in columns))
            for name in names
        ),
    )


def _kinds(log: RunLog) -> str:
    def row(name: str) -> tuple[object, ...]:
        cases = _cases(log.of("kinds"), name)
        metrics = Counter(metric for case in cases for metric in sorted(_regressed_metrics(case)))
        return (
            name,
            _true_size(log, name, "kind"),
            Rate.of(map(_regressed, cases)),
            ", ".join(f"{metric} ({count})" for metric, count in metrics.items()),
            Rate.of(map(_regressed, _cases(log.of("kinds_unchanged"), name))),
        )

    names = _names(log.of("sizes") + log.of("kinds"))
    return _table(
        ("Kind", "True size", "Caught", "By", "Unchanged: `regressed`"),
        (row(name) for name in names if name.startswith("Kinds.")),
    )


def _sources(log: RunLog) -> str:
    def seconds(runs: list[Run], file: str) -> str:
        times = [case["seconds"] for case in _cases(runs) if case["name"].startswith(file)]
        return f"{mean(times):.1f} s" if times else "not run"

    def agreement(runs: list[Run]) -> str:
        """The machine's speed moves between any two runs, and is only ever lowered."""

        def fastest(name: str, key: str) -> float:
            return float(min(case[key] for case in _cases(runs, name)))

        ratios = {
            name: fastest(name, "step_ns") / fastest(name, "tool_ns") for name in _names(runs)
        }
        return ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())

    rows: list[tuple[str, str, Measure]] = [
        ("Unchanged: red runs", "unchanged", _run_rate(_regressed)),
        ("Unchanged: runs that fail `--strict`", "unchanged", _strict_failures),
        ("Unchanged: inconclusive cases", "unchanged", _case_rate(_inconclusive)),
        ("The tool's rule: red runs", "tool_unchanged", _run_rate(_regressed)),
        ("+10% caught", "slow10", _case_rate(_regressed)),
        ("The tool's rule: +10% caught", "tool_slow10", _case_rate(_regressed)),
        ("A clean case", "unchanged", lambda runs: seconds(runs, "")),
        ("A clean case with torch", "unchanged", lambda runs: seconds(runs, "test_tensors")),
        ("The fastest time, over the tool's", "times", agreement),
    ]
    return _table(
        ("Source", "Google Benchmark", "pytest-benchmark"),
        (
            (title, *(measure(log.of(f"source_{name}_{phase}")) for name in ("gbench", "python")))
            for title, phase, measure in rows
        ),
    )


def render(log: RunLog) -> str:
    note = (
        "Bounds are 95% Clopper-Pearson. Detection counts each case of each run as one trial, and "
        "`inconclusive` as a miss."
    )
    tables = (_targets, _per_case, _kinds, _true_sizes, _sources)
    return "\n\n".join([note, *(table(log) for table in tables)])
