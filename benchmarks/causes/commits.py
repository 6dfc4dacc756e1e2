"""Hides a 5% slowdown among 32 commits, two of which do not build, and has `bisect` find it."""

import random
import shutil
import subprocess
import time
from pathlib import Path

from project import SOURCE, STAGES, Project, make_parser, variant

COMMITS = 32
SETTINGS = """[perfgate]
version = 1
build = c++ -std=c++20 -O3 -DNDEBUG -falign-functions=64 -fPIC -shared library.cpp -o libtext.so
build = cp {0}/stage_cases {0}/libkernels.so .
pre-merge = stage_cases
"""


def make_repository(project: Project, folder: Path, stage: str) -> str:
    """Gives the commit that is to blame. Every commit moves the code."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "ci").mkdir(parents=True)
    (folder / "ci/perfgate.ini").write_text(SETTINGS.format(project.folder))
    for name in ("library.cpp", "program.h", "stages.h"):
        shutil.copy(SOURCE / name, folder)
    project.run("git", "init", folder=folder)
    culprit = random.randint(1, COMMITS)
    broken = random.sample([number for number in range(1, COMMITS) if number != culprit], 2)
    for number in range(COMMITS + 1):
        text = project.slowed("Library", stage, 0.05) if number >= culprit else variant()
        (folder / "variant.h").write_text(text + ("#error broken\n" if number in broken else ""))
        project.run("git", "add", ".", folder=folder)
        author = ("-c", "user.name=perfgate", "-c", "user.email=perfgate@invalid")
        project.run(
            "git", *author, "commit", "--allow-empty", "-m", f"Commit {number}", folder=folder
        )
    return subprocess.check_output(
        ["git", "rev-parse", f"HEAD~{COMMITS - culprit}"], cwd=folder, text=True
    ).strip()


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--trials", type=int, default=10)
    arguments = parser.parse_args()
    project = Project(arguments)
    project.record()
    right = 0
    for trial in range(arguments.trials):
        folder, stage = project.output / "repository", STAGES[trial % len(STAGES)]
        culprit = make_repository(project, folder, stage)
        start = time.monotonic()
        found = project.perfgate(
            "bisect", f"HEAD~{COMMITS}", "HEAD", "--filter", "Stages.Library", folder=folder
        )
        is_right = found.get("commit") == culprit
        right += is_right
        print(f"{stage}: {found['outcome']}, {'right' if is_right else 'wrong'},", end=" ")
        print(f"{found.get('ratio', 1) - 1:+.1%}, {time.monotonic() - start:.0f} s;", end=" ")
        print(next(iter(found.get("cause", [])), ""), flush=True)
    print(f"{right} of {arguments.trials} were found")


if __name__ == "__main__":
    main()
