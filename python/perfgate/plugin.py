"""The pytest plugin. Under plain pytest, it has the gate run each test in fresh processes."""

import os
import subprocess
import sys
from typing import Unpack, cast

import pytest

from perfgate import NoRegression, Options, Step, command

WORKER = "perfgate-worker"
EXIT_SKIPPED = 77


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("perfgate_baselines", "the baseline folder (default: baselines, at the top)")
    parser.addini("perfgate_packages", "installed packages that are under test", type="args")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "perfgate(**options): no_regression's, for a test's cases")


def name_of(item: pytest.Item) -> str:
    """Its node id without the folders, which differ in a reference build."""
    nodes = item.listchain()
    file = max(index for index, node in enumerate(nodes) if isinstance(node, pytest.File))
    return "::".join([item.path.name, *(node.name for node in nodes[file + 1 :])])


def marked_options(item: pytest.Item) -> Options:
    """The nearest marker's outrank the others'."""
    markers = reversed(list(item.iter_markers("perfgate")))
    return cast(Options, {name: one for marker in markers for name, one in marker.kwargs.items()})


def check_call(step: object, options: Options) -> None:
    __tracebackhide__ = True
    if not callable(step):
        raise TypeError(f"no_regression takes the step itself, and not a {type(step).__name__}")
    if unknown := sorted(options.keys() - Options.__annotations__):
        valid = ", ".join(Options.__annotations__)
        raise TypeError(f"no_regression has no option {unknown[0]}; it has {valid}")


def _gate(item: pytest.Item) -> None:
    """All of the test's cases, with one verdict."""
    __tracebackhide__ = True
    config = item.config
    variables = command.variables()
    flags = [word for word in config.invocation_params.args if word not in config.args]
    variables["_PERFGATE_PYTEST_FLAGS"] = "\n".join(flags)
    folder = config.invocation_params.dir
    if str(folder) in sys.path:  # As under `python -m pytest`.
        earlier = variables.get("PYTHONPATH")
        variables["PYTHONPATH"] = f"{folder}:{earlier}" if earlier else str(folder)
    done = subprocess.run(
        ["perfgate", "pytest-run", "--", os.path.relpath(item.path, folder), name_of(item)],
        executable=command.PROGRAM,
        cwd=folder,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode == EXIT_SKIPPED:
        pytest.skip(done.stdout.strip())
    if done.returncode != 0:
        pytest.fail(done.stdout.strip(), pytrace=False)
    print(done.stdout, end="")


@pytest.fixture
def no_regression(request: pytest.FixtureRequest) -> NoRegression:
    """Measures a step, and fails the test if it has regressed against its baseline."""
    worker = request.config.pluginmanager.get_plugin(WORKER)
    is_gated = False

    def measure(step: Step, /, **options: Unpack[Options]) -> None:
        __tracebackhide__ = True
        nonlocal is_gated
        options = {"threads": 1, **marked_options(request.node), **options}
        check_call(step, options)
        if worker is not None:
            worker.serve(step, options)
            return
        if not is_gated:
            is_gated = True
            _gate(request.node)
        if before_each := options.get("before_each"):
            before_each()
        step()  # The rest of the test may rely on its having run.

    return measure
