"""Has pytest-benchmark's fixture hand its function to the gate, and then run it once by itself.

That last run gives the test its result, and the statistics that it may read.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from perfgate import Options, Step

Serve = Callable[[Step, Options], None]
Function = Callable[..., Any]


class _Round:
    """A call of `pedantic`, whose set-up may give the arguments of the target and the teardown."""

    def __init__(self, target: Function, setup: Function | None, teardown: Function | None) -> None:
        self._target, self._setup, self._teardown = target, setup, teardown
        self.arguments: tuple[Sequence[Any], Mapping[str, Any]] = ((), {})
        self._is_open = False

    def begin(self) -> None:
        self.end()
        self._is_open = True
        if self._setup:
            self.arguments = self._setup() or self.arguments

    def end(self) -> None:
        if self._is_open and self._teardown:
            self._teardown(*self.arguments[0], **self.arguments[1])
        self._is_open = False

    def call(self) -> object:
        return self._target(*self.arguments[0], **self.arguments[1])


def gate(fixture: Any, serve: Serve) -> None:
    class Gated(type(fixture)):  # type: ignore[misc]
        def __call__(self, function_to_benchmark: Function, *args: Any, **kwargs: Any) -> Any:
            return self.pedantic(function_to_benchmark, args, kwargs)

        def pedantic(
            self,
            target: Function,
            args: Sequence[Any] = (),
            kwargs: Mapping[str, Any] | None = None,
            setup: Function | None = None,
            teardown: Function | None = None,
            *counts: int,
            **named_counts: int,
        ) -> Any:
            """The gate chooses its own rounds and iterations."""
            if isinstance(teardown, int):  # Before version 5.1, the rounds came here.
                teardown = None
            if setup or teardown:
                one = _Round(target, setup, teardown)
                one.arguments = (args, kwargs or {})
                serve(one.call, {"before_each": one.begin})
                one.end()
            else:
                serve(partial(target, *args, **(kwargs or {})), {})
            more = {"teardown": teardown} if teardown else {}
            return super().pedantic(target, args, kwargs, setup, **more)

    fixture.__class__ = Gated
