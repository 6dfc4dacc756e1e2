"""The C++ side: native_steps.cpp, loaded into this process so that it shares Python's LibTorch."""

import ctypes
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

LIBRARY_PREFIX = "libopacus_benchmark-torch"

Loop = Callable[[int], object]
"""Runs a step the given number of times."""


class BenchmarkError(Exception):
    """A fault that makes the figures meaningless."""


@dataclass(frozen=True)
class Example:
    """A model's data and weights, by name."""

    data: dict[str, torch.Tensor]
    weights: dict[str, torch.Tensor]


def find_library(folder: Path) -> Path:
    version = torch.__version__.split("+")[0]
    library = folder / f"{LIBRARY_PREFIX}{version}.so"
    if library.exists():
        return library
    built = [path.stem.removeprefix(LIBRARY_PREFIX) for path in folder.glob(f"{LIBRARY_PREFIX}*")]
    if built:
        raise BenchmarkError(
            f"Python has LibTorch {version}, but {folder} was built with {', '.join(built)}"
        )
    raise BenchmarkError(f"{library} is missing; build the target opacus_benchmark")


def borrow(described: dict[str, Any]) -> torch.Tensor:
    dtype = getattr(torch, described["dtype"])
    size = math.prod(described["sizes"]) * dtype.itemsize
    memory = (ctypes.c_char * size).from_address(described["address"])
    return torch.frombuffer(memory, dtype=dtype).view(described["sizes"])


class Native:
    def __init__(self, folder: Path) -> None:
        self._library = library = ctypes.CDLL(str(find_library(folder).resolve()))
        text, number = ctypes.c_char_p, ctypes.c_int64
        for name in ("last_error", "set_up", "config_file", "add_step", "run_step"):
            getattr(library, name).restype = text
        library.export_example.restype = library.add_whole_step.restype = text
        library.live_bytes.restype = library.peak_bytes.restype = number
        library.add_step.argtypes = [text, text, number]
        library.run_step.argtypes = [number, number]
        library.export_example.argtypes = [text, number]
        library.set_counting.argtypes = [ctypes.c_bool]
        self.environment: dict[str, str] = json.loads(self._checked(library.set_up()))
        self.config: dict[str, dict[str, Any]] = json.loads(
            Path(self._checked(library.config_file())).read_bytes()
        )

    def _checked(self, answer: bytes | None) -> str:
        if answer is None:
            raise BenchmarkError(self._library.last_error().decode())
        return answer.decode()

    def step(self, model: str, side: str, batch: int) -> Loop:
        """The loop is valid until release()."""
        return self._loop(self._library.add_step(model.encode(), side.encode(), batch))

    def whole_step(self, model: str, side: str) -> Loop:
        """Likewise. It has taken its first step, in which the engine tries the model."""
        loop = self._loop(self._library.add_whole_step(model.encode(), side.encode()))
        loop(1)
        return loop

    def _loop(self, answer: bytes | None) -> Loop:
        number = int(self._checked(answer))
        return lambda times: self._checked(self._library.run_step(number, times))

    def example(self, model: str, batch: int) -> tuple[Example, dict[str, torch.Tensor]]:
        """What step() computes with, and dpnn's per-sample gradients, valid until release()."""
        groups = json.loads(self._checked(self._library.export_example(model.encode(), batch)))
        data, weights = (
            {name: borrow(tensor).clone() for name, tensor in groups[group].items()}
            for group in ("data", "weights")
        )
        return Example(data, weights), {name: borrow(rows) for name, rows in groups["rows"].items()}

    def release(self) -> None:
        self._library.release()

    def set_counting(self, counting: bool) -> None:
        """Counts every tensor that is allocated meanwhile, by Python or by C++."""
        self._library.set_counting(counting)

    def reset_peak(self) -> None:
        self._library.reset_peak()

    def live_bytes(self) -> int:
        return int(self._library.live_bytes())

    def peak_bytes(self) -> int:
        return int(self._library.peak_bytes())
