"""Tells the project's files from those of Python and of other people's packages."""

import contextlib
import functools
import getpass
import importlib.metadata
import json
import os
import re
import site
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from perfgate.adapter import adapter_folders

PACKAGE = os.path.dirname(os.path.realpath(__file__))


def lies_in(path: str, places: Iterable[str]) -> bool:
    return any(path == place or path.startswith(place.rstrip("/") + "/") for place in places)


def find_top(file: Path) -> Path | None:
    """That of the repository, or of the gate's checkout of a commit."""
    marks = (".git", ".perfgate-checkout")
    return next((top for top in file.parents if any((top / mark).exists() for mark in marks)), None)


def _caches() -> list[str]:
    """Where adapters and torch.compile's kernels are kept, for every program."""
    places = [str(folder) for folder in adapter_folders()]
    places.append(os.environ.get("TRITON_CACHE_DIR") or os.path.expanduser("~/.triton"))
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        default = f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}"
        places.append(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or default)
    return places


_real_folder = functools.cache(os.path.realpath)


def _follow_folders(file: str) -> str:
    """Thousands of modules share a few hundred folders."""
    folder, name = os.path.split(os.path.abspath(file))
    return os.path.join(_real_folder(folder), name)


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _name_in(top: str) -> str:
    """That of the distribution which the folder builds, if it says."""
    try:
        with open(f"{top}/pyproject.toml", "rb") as file:
            return _plain(tomllib.load(file)["project"]["name"])
    except (OSError, KeyError, tomllib.TOMLDecodeError):
        return ""


def origin_of(record: Path) -> str:
    """The folder or wheel that a distribution was installed from. Empty if it is from an index."""
    try:
        source = urlsplit(json.loads((record / "direct_url.json").read_text())["url"])
    except FileNotFoundError:
        return ""
    return os.path.realpath(unquote(source.path)) if source.scheme == "file" else ""


def _packages_of(record: Path) -> set[str]:
    files = importlib.metadata.Distribution.at(record).files or []
    names = {file.parts[0] for file in files} - {"..", "__pycache__", record.name}
    return {str(record.with_name(name)) for name in names} - {PACKAGE}


class Project:
    """All its paths have their links followed."""

    def __init__(self, tops: list[str]) -> None:
        self._tops = [os.path.realpath(top) for top in tops]
        self.sites = [
            os.path.realpath(place)
            for place in sys.path
            if place in site.getsitepackages() or place.endswith(("site-packages", "dist-packages"))
        ]
        library = sysconfig.get_path("stdlib")
        others = [library, os.path.dirname(os.__file__), f"{sys.prefix}/pyvenv.cfg", *_caches()]
        self.installed = [*self.sites, PACKAGE, *map(os.path.realpath, others)]
        names = {name for top in self._tops if (name := _name_in(top))}
        self._built_here = [
            package
            for folder in self.sites
            for record in Path(folder).glob("*.dist-info")
            if _plain(record.name.partition("-")[0]) in names
            or lies_in(origin_of(record), self._tops)
            for package in _packages_of(record)
        ]
        self.own_packages = list(self._built_here)

    def adopt(self, names: list[str]) -> None:
        """Counts installed packages as the project's own."""
        for name in names:
            places = [Path(folder, file) for folder in self.sites for file in (name, f"{name}.py")]
            found = [str(place) for place in places if place.exists()]
            self.own_packages += found
            patterns = (f"{name}/__init__.py", f"*/{name}/__init__.py")
            if any(any(Path(top).glob(one)) for top in self._tops for one in patterns):
                self._built_here += found

    def is_own(self, file: str) -> bool:
        if file.startswith("<"):  # Frozen, or compiled from a string.
            return False
        real = _follow_folders(file)
        return not lies_in(real, self.installed) or lies_in(real, self.own_packages)

    def is_made_by_commit(self, file: str) -> bool:
        """Whether each commit should have its own, unlike another repository's module."""
        return self.is_own(file) and lies_in(os.path.realpath(file), self._tops + self._built_here)
