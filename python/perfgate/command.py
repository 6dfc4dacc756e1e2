"""The `perfgate` command: the compiled program, told which Python has installed it."""

import os
import signal
import sys

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "perfgate")


def variables() -> dict[str, str]:
    return {**os.environ, "_PERFGATE_OWN_PYTHON": sys.executable}


def main() -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(PROGRAM, ["perfgate", *sys.argv[1:]], variables())
