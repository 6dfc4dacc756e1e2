"""Usage: profiler_agreement.py BASELINES DEVICE

Runs in Python the steps that ci/gpu-check has recorded, and fails unless each stored kernel time is
within 3% of torch.profiler's. On the CPU, as a rehearsal, it only shows the operators' time.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

TOLERANCE = 0.03
STEPS = 50

Step = Callable[[], object]


def linear_train_step(device: str) -> Step:
    layer = torch.nn.Linear(512, 512, device=device)
    batch = torch.randn(64, 512, device=device)

    def step() -> None:
        layer(batch).sum().backward()
        layer.zero_grad()

    return step


def large_product(device: str) -> Step:
    left, right = torch.randn(2, 4096, 4096, device=device)
    return lambda: left.mm(right)


MAKERS = {"Linear.TrainStep": linear_train_step, "LargeOperator.Forward/mm": large_product}


def profiled_ns(step: Step, device: str) -> float:
    on_gpu = device == "cuda"
    for _ in range(STEPS):
        step()
    torch.get_device_module(device).synchronize()
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]) as run:
        for _ in range(STEPS):
            step()
        torch.get_device_module(device).synchronize()
    microseconds: float = sum(
        event.self_device_time_total if on_gpu else event.self_cpu_time_total
        for event in run.events()
        if event.device_type.name.lower() == device
    )
    return microseconds * 1000 / STEPS


def main(folder: str, device: str) -> bool:
    torch.set_num_threads(1)
    clock = "kernel_time" if device == "cuda" else "time"
    ratios = {}
    for path in sorted(Path(folder).rglob(f"{device}-*/*.json")):
        baseline = json.loads(path.read_text(encoding="utf-8"))
        name = baseline["case"]["test"]
        if name in MAKERS and clock in baseline:
            stored_ns = baseline[clock]["series_ns"]["case"]
            ratios[name] = stored_ns / profiled_ns(MAKERS[name](device), device)
    shown = ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items())
    print(f"{clock} over torch.profiler's: {shown or 'no baseline has one'}")
    if device == "cpu":
        return bool(ratios)
    return len(ratios) == len(MAKERS) and all(abs(r - 1) <= TOLERANCE for r in ratios.values())


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
