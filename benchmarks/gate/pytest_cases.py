"""The Main workloads under pytest-benchmark. BENCH_LIBRARY is the path of libctypes_cases.so."""

import ctypes
import os
from collections.abc import Callable

import pytest

LIBRARY = ctypes.CDLL(os.environ["BENCH_LIBRARY"])
LIBRARY.workload_count.restype = ctypes.c_size_t
LIBRARY.workload_name.argtypes = [ctypes.c_size_t]
LIBRARY.workload_name.restype = ctypes.c_char_p
LIBRARY.make_step.argtypes = [ctypes.c_size_t]
LIBRARY.make_step.restype = ctypes.c_void_p
for function in (LIBRARY.run_step, LIBRARY.free_step):
    function.argtypes = [ctypes.c_void_p]
    function.restype = None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    indices = range(LIBRARY.workload_count())
    names = [f"Main.{LIBRARY.workload_name(index).decode()}" for index in indices]
    metafunc.parametrize("index", indices, ids=names)


def test_step(benchmark: Callable[..., None], index: int) -> None:
    step = LIBRARY.make_step(index)
    LIBRARY.run_step(step)  # A slow first call would cut the number of rounds.
    benchmark(LIBRARY.run_step, step)
    LIBRARY.free_step(step)
