"""Makes a commit's own virtual environment, through which this one's packages show.

pip finds there what today's environment has, installs what the commit adds or pins otherwise, and
removes nothing from today's.
"""

import shlex
import site
import sys
import sysconfig
import venv
from pathlib import Path


def create(folder: Path) -> None:
    venv.create(folder, symlinks=True)
    todays = [place for place in sys.path if place in (*site.getsitepackages(), site.USER_SITE)]
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    # These files are read by name, so the commit's own editable installs come first.
    Path(packages, "~today.pth").write_text(
        "".join(f"import site; site.addsitedir({place!a})\n" for place in todays)
    )
    for name in ("pip", "pip3"):
        script = folder / "bin" / name
        python = shlex.quote(str(folder / "bin" / "python"))
        script.write_text(f'#!/bin/sh\nexec {python} -m pip "$@"\n')
        script.chmod(0o755)


if __name__ == "__main__":
    create(Path(sys.argv[1]))
