"""Makes a commit's own virtual environment, through which this one's packages show.

pip finds there what today's environment has, installs what the commit adds or pins otherwise, and
removes nothing from today's.
"""

import os
import shlex
import site
import sys
import sysconfig
import venv
from pathlib import Path

from perfgate.project import lies_in, origin_of


def _editable_folders(sites: list[str], tree: str) -> list[str]:
    """Where today's editable installs have Python look in the working tree."""
    folders = [
        os.path.realpath(place)
        for place in sys.path
        if place not in sites and not lies_in(place, [sys.base_prefix])
    ]
    for record in (one for place in sites for one in Path(place).glob("*.dist-info")):
        source = origin_of(record)
        # One with no folder on the path has a finder of its own, for packages at its top.
        is_editable = source and '"editable": true' in (record / "direct_url.json").read_text()
        if is_editable and not any(lies_in(folder, [source]) for folder in folders):
            folders.append(source)
    return [folder for folder in folders if lies_in(folder, [tree])]


def create(folder: Path, tree: str) -> None:
    """`folder` is at the top of a checkout, which stands for the working tree `tree`."""
    venv.create(folder, symlinks=True)
    todays = [place for place in sys.path if place in (*site.getsitepackages(), site.USER_SITE)]
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    # A worker moves its own imports, but its children would find today's editable installs.
    own = [
        str(folder.parent / os.path.relpath(one, tree)) for one in _editable_folders(todays, tree)
    ]
    lines = [f"import sys; sys.path.append({place!a})\n" for place in own]
    lines += [f"import site; site.addsitedir({place!a})\n" for place in todays]
    # These files are read by name, so what the commit's build installs comes first.
    Path(packages, "~today.pth").write_text("".join(lines))
    for name in ("pip", "pip3"):
        script = folder / "bin" / name
        python = shlex.quote(str(folder / "bin" / "python"))
        script.write_text(f'#!/bin/sh\nexec {python} -m pip "$@"\n')
        script.chmod(0o755)


if __name__ == "__main__":
    create(Path(sys.argv[1]), sys.argv[2])
