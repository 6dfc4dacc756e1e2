"""Runs one pytest test as the gate's worker: python -Pm perfgate.worker FILE --gtest_filter=NAME"""

import atexit
import gc
import os
import random
import sys
from collections.abc import Generator
from typing import Any

import pytest

from perfgate import Options, Step, _perfgate_worker, adapter, benchmark, recorders
from perfgate.plugin import WORKER, check_call, marked_options, name_of
from perfgate.program import Program

FIXTURES = {"no_regression", "benchmark"}

# Whatever the project's own flags say, a worker runs any one test, here, and saves nothing.
OVERRIDES: dict[str, object] = {
    "keyword": "",
    "markexpr": "",
    "deselect": None,
    "usepdb": False,
    "xmlpath": None,
    "htmlpath": None,
    "numprocesses": 0,
    "dist": "no",
    "forked": False,
    "reruns": 0,
    "stepwise": False,
    "randomly_seed": 0,
    "benchmark_skip": False,
    "benchmark_only": False,
    "benchmark_save": None,
    "benchmark_autosave": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "benchmark_cprofile": None,
}


class Worker:
    """A pytest plugin."""

    def __init__(self, program: Program, pattern: str) -> None:
        self.__name__ = WORKER  # The fixture finds it by this.
        self.native = _perfgate_worker.Worker(program)
        self._program = program
        self._pattern = pattern
        self._collection_problem = ""

    def serve(self, step: Step, options: Options) -> None:
        given: dict[str, Any] = {name: one for name, one in options.items() if one is not None}
        params = [
            str(word).lower() if isinstance(word, bool) else str(word)
            for param in given.pop("params", {}).items()
            for word in param
        ]
        others = [given.pop(name, None) for name in ("threads", "twin", "before_each")]
        plain = _perfgate_worker.Options()
        for name, value in given.items():
            try:
                setattr(plain, name, value)
            except TypeError:
                raise TypeError(f"the option {name} cannot be {value!r}") from None
        # The collector stays on, and starts each case in the same state. It need not scan what
        # lasts, most of which is pytest's and torch's.
        gc.collect()
        gc.freeze()
        with recorders.silenced():
            self.native.serve(step, plain, params, *others)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        early_config.known_args_namespace.cov_source = []
        self._program.project.adopt(early_config.getini("perfgate_packages"))
        self._program.follow_imports()
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, int, int]:
        vars(config.option).update(OVERRIDES)
        for cache_user in ("lfplugin", "nfplugin"):
            config.pluginmanager.set_blocked(cache_user)
        settings = config.inipath.parent if config.inipath else self._program.path.parent
        named = config.getini("perfgate_baselines")
        self._program.baseline_folder = (
            settings / named if named else (self._program.top or settings) / "baselines"
        )
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_problem = f"cannot be imported: {report.longreprtext}"
        elif report.skipped and isinstance(report.longrepr, tuple):
            self._collection_problem = f"has no tests here: {report.longrepr[2]}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self._collection_problem:
            self.native.refuse(f"{self._program.path.name} {self._collection_problem}")
        tests = {
            name_of(item): item
            for item in session.items
            if FIXTURES & set(getattr(item, "fixturenames", ()))
        }
        gc.freeze()
        item = tests[self.native.greet(list(tests), self._pattern)]
        random.seed(0)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(0)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        self.native.finish()
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        def serve(step: Step, own: Options) -> None:
            options: Options = {**marked_options(request.node), **own}
            check_call(step, options)
            self.serve(step, options)

        value = yield
        if type(value).__module__ == "pytest_benchmark.fixture":
            benchmark.gate(value, serve)
        return value

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """A worker waits for other processes' turns, and the gate has its own limit."""
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.native.fail(report.longreprtext.encode(errors="backslashreplace").decode())
        elif hasattr(report, "wasxfail") and report.skipped:
            self.native.skip(f"it is expected to fail: {report.wasxfail}")
        elif report.skipped and isinstance(report.longrepr, tuple):
            self.native.skip(report.longrepr[2].removeprefix("Skipped: "))


def main() -> int:
    file, *flags = sys.argv[1:]
    for name in ("LD_PRELOAD", "LD_LIBRARY_PATH"):  # The test's children get neither.
        if rest := os.environ.pop(name).partition(":")[2]:
            os.environ[name] = rest
    sys.path.append(os.getcwd())  # Last, so that it shadows no installed package.
    problem = ""
    gc.disable()  # It would scan torch's new objects again and again, and find nothing.
    try:
        adapter.load()
    except adapter.AdapterError as error:
        problem = str(error)
    gc.freeze()
    gc.enable()
    program = Program(file, os.environ.pop("PERFGATE_WORKER_MOVES", ""))
    worker = Worker(program, flags[0].removeprefix("--gtest_filter="))
    if problem:
        worker.native.refuse(problem)
    os.environ.pop("PERFGATE_WORKER_SOCKET")
    program.follow_imports()
    arguments = os.environ.pop("_PERFGATE_PYTEST_FLAGS", "").splitlines()
    # Rewritten asserts are cached by a file's size and second, and cost each process time.
    arguments += ["-p", "perfgate", "--assert=plain", "--capture=no", "--tb=short", "--color=no"]
    code = pytest.main([*arguments, "-qq", program.file()], plugins=[worker])
    return 0 if code == pytest.ExitCode.TESTS_FAILED else code


if __name__ == "__main__":
    exit_code = main()
    # Taking torch apart would add a fifth of a second to each process.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)
