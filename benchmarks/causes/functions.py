"""Slows each of twenty functions in turn, and counts how often the first cause names it."""

import random

from project import PLACES, STAGES, Project, make_parser


def main() -> None:
    project = Project(make_parser(__doc__).parse_args())
    project.record()
    ways = {"reference build": [], "stored stacks": ["--cache-dir", str(project.output / "empty")]}
    named = dict.fromkeys(ways, 0)
    red = dict.fromkeys(ways, 0)
    for place, file in PLACES.items():
        for stage, slowdown in zip(
            STAGES, random.sample([0.1, 0.15, 0.2, 0.25, 0.3], 5), strict=True
        ):
            project.build(project.slowed(place, stage, slowdown))
            for way, flags in ways.items():
                (case,) = project.perfgate(
                    "check", project.folder / "stage_cases", "--filter", f"Stages.{place}", *flags
                )["cases"]
                first = next(iter(case["cause"]), "")
                red[way] += case["verdict"] == "regressed"
                named[way] += first.startswith(f"causes::{stage}") and f" in {file}: " in first
                print(f"{place} {stage} {slowdown:.0%}, {way}: {case['verdict']}", end=" ")
                print(f"at {case['metrics'][0]['ratio'] - 1:+.0%}; {first}", flush=True)
    for way in ways:
        print(f"With {way}: {red[way]} of 20 regressed, and {named[way]} were named first")


if __name__ == "__main__":
    main()
