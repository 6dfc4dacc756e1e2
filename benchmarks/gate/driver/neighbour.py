"""Runs a load command beside a measurement."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator

from workspace import BenchmarkError

START_SECONDS = 0.3


@contextlib.contextmanager
def running(command: str) -> Iterator[None]:
    """Keeps the command running for the block, then ends its whole process group."""
    # A new session would get a scheduler group of its own, and with it another share of the CPU.
    process = subprocess.Popen(shlex.split(command), stdin=subprocess.DEVNULL, process_group=0)

    def require_alive() -> None:
        if process.poll() is not None:
            raise BenchmarkError(f"the load command '{command}' ended before the run did")

    try:
        time.sleep(START_SECONDS)
        require_alive()
        yield
        require_alive()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
