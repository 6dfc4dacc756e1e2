"""How one version of the Python suite differs from the next. The driver writes variant.py."""

import importlib
from collections.abc import Callable
from time import perf_counter_ns

variant = importlib.import_module("variant")


def slowed(step: Callable[..., object], *arguments: object) -> None:
    """An unchanged version reads the clock as well."""
    start = perf_counter_ns()
    step(*arguments)
    end = perf_counter_ns()
    until = end + (end - start) * variant.SLOWDOWN_PERCENT // 100
    while perf_counter_ns() < until:
        pass
