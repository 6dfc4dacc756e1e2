"""Keeps what a step logs, warns of or prints from piling up, which would read as its leak."""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator


def _drop(*_arguments: object, **_keywords: object) -> None:
    pass


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Only pytest's own recorders and standard output. The program's handlers still work."""
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = {one for logger in loggers for one in getattr(logger, "handlers", ())}
    with contextlib.ExitStack() as undo:
        for handler in handlers:
            if type(handler).__module__ == "_pytest.logging":
                vars(handler)["emit"] = _drop
                undo.callback(vars(handler).pop, "emit")
        undo.callback(setattr, warnings, "showwarning", warnings.showwarning)
        warnings.showwarning = _drop

        sys.stdout.flush()
        output = os.dup(1)
        undo.callback(os.close, output)
        undo.callback(os.dup2, output, 1)
        undo.callback(sys.stdout.flush)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
