"""Adds the evidence of the benchmark's runs to the judge's corpus, with what was true of each."""

import csv
import json
from pathlib import Path
from typing import Any

from results import Json, RunLog
from workspace import Workspace

COLUMNS = ("file", "truth", "load", "verdict")
# What a phase does to every case. "moved" is unchanged code that was built again, at other places.
TRUTHS = {
    "unchanged": "unchanged",
    "unchanged_full": "unchanged",
    "kinds_unchanged": "unchanged",
    "compare_unchanged": "unchanged",
    "own_unchanged": "moved",
    "own_unchanged_full": "moved",
    "own_unchanged2": "moved",
    "source_gbench_unchanged": "moved",
    "source_python_unchanged": "moved",
    "source_gbench_slow10": "slower by the threshold",
    "source_python_slow10": "slower by the threshold",
    "tier_unchanged": "moved",
    "tier_committed": "moved",
    "slow10": "slower by the threshold",
    "slow10_full": "slower by the threshold",
    "slow5": "slower by the threshold",
    "compare5": "slower by the threshold",
    "own_slow10": "slower by the threshold",
    "own_slow10_full": "slower by the threshold",
    "own_slow3": "slower by the threshold",
    "own_slow2": "slower by the threshold",
    "own_slow1": "slower by the threshold",
    "own_twice": "a real regression",
    "own_manifold": "a real regression",
    "own_long_unchanged": "moved",
    "own_shared30": "slower in both builds",
    "own_faults": "a fault of the process",
    "own_load": "a fault of the process",
    "kinds": "a real regression",
    "stall20": "stalls",
    "stall200": "stalls",
    "startup": "start-up",
    "peak": "more memory",
    "rare_peak": "more memory",
    "leak": "leaks",
    "heap_leak": "leaks",
    "rare_leak": "leaks",
}


def truth_of(phase: str, evidence: Json) -> str | None:
    """None where the injection leaves the case neither unchanged nor worse by its threshold."""
    test = evidence["evidence_of"]["id"]["test"]
    if test == "Main.plain_cpp" and phase in ("peak", "rare_peak", "leak"):
        return "unchanged"  # It has no tensors.
    if phase == "kinds" and "denormal" in test:
        return None  # Its cost depends on the processor.
    if evidence["against"] == "itself" and phase.startswith("slow"):
        return "slower in both builds"  # A variable selects the injection.
    if phase == "tier_committed" and any(
        mark in test for mark in ("gsm_", "/dp", "Private", "Dpnn")
    ):
        return None  # dpnn may have changed since they were recorded.
    return TRUTHS[phase]


def _shorten(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shorten(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_shorten(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def add_runs(space: Workspace, log: RunLog, corpus: Path) -> int:
    """Gives the number of files added. Each run gets the first folder name that is free."""
    rows = []
    for phase in TRUTHS:
        for index, run in enumerate(log.of(phase)):
            number = 1
            while (folder := corpus / f"{phase}-{number}").exists():
                number += 1
            verdicts = {case["test"]: case["verdict"] for case in run.cases}
            for source in sorted(space.of_run(phase, index).evidence_files()):
                evidence = json.loads(source.read_text())
                if truth := truth_of(phase, evidence):
                    folder.mkdir(parents=True, exist_ok=True)
                    target = folder / (source.name.split("@")[0] + ".json")
                    target.write_text(json.dumps(_shorten(evidence), separators=(",", ":")) + "\n")
                    verdict = verdicts[evidence["evidence_of"]["id"]["test"]]
                    load = "loaded" if run.noisy else "quiet"
                    rows.append((target.relative_to(corpus), truth, load, verdict))
    table = corpus / "runs.tsv"
    is_new = not table.exists()
    with table.open("a", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerows([COLUMNS, *rows] if is_new else rows)
    return len(rows)
