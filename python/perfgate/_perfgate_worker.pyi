from typing import NoReturn

from perfgate import Step
from perfgate.program import Program

class Options:
    """Has those of perfgate.Options that are plain values, as attributes."""

class Worker:
    def __init__(self, program: Program, /) -> None: ...
    def greet(self, tests: list[str], filter: str, /) -> str: ...
    def serve(
        self,
        step: Step,
        options: Options,
        params: list[str],
        threads: int | None,
        twin: Step | None,
        before_each: Step | None,
    ) -> None: ...
    def refuse(self, reason: str, /) -> NoReturn: ...
    def fail(self, message: str, /) -> None: ...
    def skip(self, reason: str, /) -> None: ...
    def finish(self) -> None: ...
