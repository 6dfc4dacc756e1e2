"""A performance regression gate. Tests reach it through the pytest fixture `no_regression`."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol, TypedDict, Unpack

if TYPE_CHECKING:
    import torch

__all__ = ["NoRegression", "Options", "Step", "device"]

Step = Callable[[], object]


class Options(TypedDict, total=False):
    """The keywords of `no_regression`. They mean what the fields of perfgate::Options do."""

    label: str
    params: Mapping[str, object]
    threshold_percent: float
    memory_threshold_percent: float
    leak_limit_bytes: int
    threads: int
    flush_l2: bool
    replay: bool
    budget_seconds: float
    timeout_seconds: float
    advisory: str
    twin: Step
    max_overhead: float
    before_each: Step
    items: float
    bytes: float


class NoRegression(Protocol):
    """The type of the fixture."""

    def __call__(self, step: Step, /, **options: Unpack[Options]) -> None:
        """Measures `step`, and fails the test if it has regressed against its baseline."""


def device() -> torch.device:
    """The one that --device or PERFGATE_DEVICE names, else any GPU, else the CPU."""
    import torch

    name = os.environ.get("PERFGATE_DEVICE") or "auto"
    if name == "auto":
        name = "cuda" if torch.cuda.device_count() > 0 else "cpu"
    return torch.device("cuda:0" if name == "cuda" else name)
