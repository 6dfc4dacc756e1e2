"""What the compiled worker asks about the file of tests that it runs."""

import contextlib
import os
import platform
import sys
import sysconfig
import traceback
import unittest
from pathlib import Path

import pytest

from perfgate.imports import Finder
from perfgate.project import Project, find_top


class Program:
    def __init__(self, file: str, moves: str) -> None:
        """`moves` has pairs of lines: a folder of today's, and its place in the reference."""
        self.path = Path(file).resolve()
        self.top = find_top(self.path)
        self.baseline_folder = Path()
        lines = moves.splitlines()
        todays = [folder for folder in lines[::2] if folder != "/"]
        self.project = Project([str(self.top or self.path.parent), *todays])
        self._finder = Finder(self.project, list(zip(lines[::2], lines[1::2], strict=True)))
        self._imported_first = set(sys.modules) - {"numpy"}

    def follow_imports(self) -> None:
        """Again whenever another finder may have put itself first."""
        sys.meta_path[:] = [
            self._finder,
            *(one for one in sys.meta_path if one is not self._finder),
        ]

    def file(self) -> str:
        return str(self.path)

    def baselines(self) -> str:
        return str(self.baseline_folder)

    def installed(self) -> list[str]:
        return self.project.installed

    def own_packages(self) -> list[str]:
        return self.project.own_packages

    def modules(self, libraries: list[str]) -> list[str]:
        files = list(libraries)
        for module in list(sys.modules.values()):
            with contextlib.suppress(AttributeError):  # getattr() would load a lazy one.
                files.append(object.__getattribute__(module, "__dict__").get("__file__"))
        return [
            file
            for file in files
            if isinstance(file, str)
            and os.path.isabs(file)
            and self.project.is_made_by_commit(file)
        ]

    def is_own(self, file: str) -> bool:
        return self.project.is_own(file)

    def interpreter(self) -> str:
        version = f"{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
        return f"{platform.python_implementation()} {version}"

    def versions(self) -> dict[str, str]:
        """Those of the packages that the test has imported, which a pair may share."""
        found = {"python": platform.python_version()}
        for folder in reversed(self.project.sites):
            for record in Path(folder).glob("*.dist-info"):
                name, _, version = record.stem.partition("-")
                is_its_own = name not in self._imported_first and not name.startswith("pytest")
                if is_its_own and name in sys.modules:
                    found[f"package {name}"] = version
        return found

    def has_pools(self) -> bool:
        """Any other allocator of Python's either uses malloc, or cannot be counted."""
        chosen = os.environ.get("PYTHONMALLOC", "") in ("", "default", "pymalloc")
        built = sysconfig.get_config_var("WITH_PYMALLOC") and not sys.abiflags
        return bool(chosen and built and not sys.flags.dev_mode)

    def skip_reason(self, error: BaseException) -> str | None:
        return str(error) if isinstance(error, pytest.skip.Exception | unittest.SkipTest) else None

    def describe(self, error: BaseException) -> str:
        text = "".join(traceback.format_exception(error, limit=-6)).strip()
        return text.encode(errors="backslashreplace").decode()
