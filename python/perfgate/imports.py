"""Has a worker import the project's modules as they are in its own build.

A reference runs from a checkout or a kept copy, but an editable install, PYTHONPATH or the working
folder may still lead to today's files. So each module that is found there is taken from the same
place in the reference.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER, spec_from_file_location
from types import ModuleType

from perfgate.project import Project, lies_in

Moves = list[tuple[str, str]]


class CheckedLoader(SourceFileLoader):
    """Checks a compiled file by its source's hash: size and second would miss a quick edit."""

    CHECKED = MAGIC_NUMBER + (0b11).to_bytes(4, "little")

    def get_data(self, path: str) -> bytes:
        if not path.endswith(".pyc"):
            return super().get_data(path)
        data = super().get_data(path) if os.access(path, os.R_OK) else b""
        # A hash that cannot match has Python compile the source, and store that kind of file.
        return data if data.startswith(self.CHECKED) else self.CHECKED + bytes(8)


def _move(path: str, moves: Moves) -> str | None:
    for start, to in moves:
        if lies_in(path, [start]):
            return os.path.normpath(os.path.join(to, os.path.relpath(path, start)))
    return None


def _search(name: str, folders: Iterable[str | None]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, [folder for folder in folders if folder])
    return spec if spec and spec.has_location else None


class Finder:
    def __init__(self, project: Project, moves: Moves) -> None:
        self._project = project
        self._moves = moves

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, found), None)
        if spec and spec.origin and not (spec.has_location and self._project.is_own(spec.origin)):
            return spec
        if self._moves:
            spec = self._find_earlier(name, sys.path if path is None else path, spec)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = CheckedLoader(name, spec.origin)
        return spec

    def _earlier_place(self, path: str) -> str | None:
        """Nothing for one that is the reference's already, which may lie inside today's tree."""
        path = os.path.abspath(path)
        is_there = lies_in(path, [to for _, to in self._moves])
        return None if is_there else _move(path, self._moves)

    def _find_earlier(
        self, name: str, folders: Sequence[str], todays: ModuleSpec | None
    ) -> ModuleSpec | None:
        if todays and todays.origin:
            earlier = self._earlier_place(todays.origin)
            if earlier is None:
                return todays
            if os.path.isfile(earlier):
                return spec_from_file_location(name, earlier)
        if moved := _search(name, map(self._earlier_place, folders)):
            return moved
        # A kept copy lacks what the test imports only after its case.
        back = [(to, start) for start, to in self._moves]
        return todays or _search(name, [_move(folder, back) for folder in folders])
