"""Readies this interpreter for workers, and tells the gate how to start one."""

import importlib.util
import sys

from perfgate import adapter

if __name__ == "__main__":
    adapter.main()
    library = importlib.util.find_spec("perfgate._perfgate_worker")
    if library is None:
        sys.exit("perfgate: this package lacks its extension; install it again with pip")
    print("", sys.executable, library.origin, sep="\0", end="")
