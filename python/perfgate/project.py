"""Tells the project's files from those of Python and of other people's packages."""

import contextlib
import getpass
import importlib.metadata
import json
import os
import site
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

PACKAGE = os.path.dirname(os.path.realpath(__file__))


def lies_in(path: str, places: Iterable[str]) -> bool:
    return any(path == place or path.startswith(place.rstrip("/") + "/") for place in places)


def find_top(file: Path) -> Path | None:
    """That of the repository, or of the gate's checkout of a commit."""
    marks = (".git", ".perfgate-checkout")
    return next((top for top in file.parents if any((top / mark).exists() for mark in marks)), None)


def _caches() -> list[str]:
    """Where adapters and torch.compile's kernels are kept, for every program."""
    home = os.path.expanduser("~")
    places = [
        os.path.join(os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache", "perfgate", "adapters"),
        os.environ.get("TRITON_CACHE_DIR") or f"{home}/.triton",
    ]
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        default = f"{tempfile.gettempdir()}/torchinductor_{getpass.getuser()}"
        places.append(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or default)
    return places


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
        self._built_here = [
            package
            for folder in self.sites
            for record in Path(folder).glob("*.dist-info/direct_url.json")
            for package in self._installed_from_here(record)
        ]
        self.own_packages = list(self._built_here)

    def _installed_from_here(self, record: Path) -> set[str]:
        source = urlsplit(json.loads(record.read_text()).get("url", ""))
        if source.scheme != "file" or not lies_in(os.path.realpath(unquote(source.path)), self._tops):
            return set()
        files = importlib.metadata.Distribution.at(record.parent).files or []
        names = {file.parts[0] for file in files} - {"..", "__pycache__", record.parent.name}
        return {str(record.parent.with_name(name)) for name in names} - {PACKAGE}

    def adopt(self, names: list[str]) -> None:
        """Counts installed packages as the project's own."""
        for name in names:
            places = [place for folder in self.sites for place in Path(folder).glob(f"{name}*")]
            self.own_packages += [str(one) for one in places if one.name in (name, f"{name}.py")]

    def is_own(self, file: str) -> bool:
        if file.startswith("<"):  # Frozen, or compiled from a string.
            return False
        real = os.path.realpath(file)
        return not lies_in(real, self.installed) or lies_in(real, self.own_packages)

    def is_made_by_commit(self, own_file: str) -> bool:
        """Whether each commit should have its own, as it need not of another checkout's module."""
        return lies_in(os.path.realpath(own_file), [*self._tops, *self._built_here])
