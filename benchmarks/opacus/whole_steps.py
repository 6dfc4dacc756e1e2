"""Times whole private steps on dpnn and on Opacus, in turn with a plain one. See README.md."""

import argparse
import gc
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from interleave import Side, measure
from native import BenchmarkError, Loop, Native
from whole_models import MODELS, opacus_step

BUILD = Path(__file__).resolve().parents[2] / "build"
ALL_MODELS = (*MODELS, "language_model", "packed_lstm")
COLUMNS = {
    "private": "dpnn's layers",
    "stock": "Stock layers",
    "first": "A first step",
    "hooks": "Opacus, hooks",
    "ghost": "Opacus, ghost",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=ALL_MODELS, default=MODELS[:3])
    parser.add_argument("--minilm", default="encoder.pt", help="the file from export_minilm.py")
    parser.add_argument("--sides", nargs="+", choices=COLUMNS, default=COLUMNS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seconds", type=float, default=10, help="of timing a row (default 10)")
    parser.add_argument("--build", type=Path, default=BUILD, help="CMake's build folder")
    return parser.parse_args()


def over_plain(side: Side | None, plain: Side) -> str:
    if side is None:
        return ""
    ratios = [own / base for own, base in zip(side.seconds, plain.seconds, strict=True)]
    return f"{statistics.median(ratios):.2f} ({side.peak_bytes / plain.peak_bytes:.2f})"


def run(arguments: argparse.Namespace) -> None:
    native = Native(arguments.build / "bin")
    warnings.simplefilter("ignore")  # Opacus warns of its hooks, and that its noise is not secure.
    gc.freeze()
    print("Time, and in brackets peak memory, over the plain step's.\n")
    print(f"| Model | Threads | Plain, ms | {' | '.join(COLUMNS.values())} |")
    print("|---" * (3 + len(COLUMNS)) + "|")
    for model in arguments.models:
        name = arguments.minilm if model == "minilm" else model
        builders: dict[str, Callable[[], Loop]] = {}
        for side in ("plain", *arguments.sides):
            if side not in ("hooks", "ghost"):
                builders[side] = partial(native.whole_step, name, side)
            elif model in MODELS:
                builders[side] = partial(opacus_step, model, side)
        for threads in arguments.threads:
            torch.set_num_threads(threads)
            sides = measure(native, builders, arguments.seconds, time.perf_counter)
            native.release()
            plain = sides["plain"]
            cells = " | ".join(over_plain(sides.get(side), plain) for side in COLUMNS)
            milliseconds = 1000 * statistics.median(plain.seconds)
            print(f"| {model} | {threads} | {milliseconds:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    try:
        run(parse_arguments())
    except (BenchmarkError, OSError) as failure:
        sys.exit(f"whole_steps.py: error: {failure}")
