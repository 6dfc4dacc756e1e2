"""Runs the installed package on scratch projects. ci/test-python makes the two environments."""

import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


class Outcome:
    def __init__(self, done, results):
        self.code, self.output = done.returncode, done.stdout
        self.cases = json.loads(results.read_text()).get("cases") if results.exists() else []

    def __repr__(self):
        return f"exit code {self.code}"

    def case(self, name):
        (found,) = (case for case in self.cases if case["name"].endswith(name))
        return found

    def verdict(self, name):
        return self.case(name)["verdict"]

    def metric(self, name, metric):
        (found,) = (one for one in self.case(name)["metrics"] if one["name"] == metric)
        return found

    def first_cause(self):
        return next(line.strip() for line in self.output.splitlines() if "  cause: " in line)


class Project:
    """A git repository, with baselines, a cache and locks of its own. Times must triple to fail."""

    def __init__(self, scratch, environment):
        self.folder = scratch / "Zoë's project"
        self.folder.mkdir()
        self.environment = Path(environment)
        self.results = scratch / "results.json"
        own = ("PERFGATE_", "GIT_", "PYTEST_", "PYTHON", "CTEST_")
        self.variables = {name: one for name, one in os.environ.items() if not name.startswith(own)}
        self.variables |= {
            "PATH": f"{environment}/bin:{os.environ['PATH']}",
            "PERFGATE_BUDGET": "0.001",
            "PERFGATE_CACHE_DIR": str(scratch / "cache"),
            "PERFGATE_DEVICE": "cpu",
            "PERFGATE_JSON": str(self.results),
            "PERFGATE_LOCK_DIR": str(scratch),
            "PERFGATE_THRESHOLD": "200%",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.run("git", "init", "--quiet", "--initial-branch=main")
        self.write(".gitignore", "__pycache__/\n*.so\n*.egg-info/\n/build/\n")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def copy_example(self, name):
        shutil.copytree(CHECKOUT / "examples" / name, self.folder, dirs_exist_ok=True)

    def run(self, *command, code=0):
        self.results.unlink(missing_ok=True)
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print("$", *command, "\n" + done.stdout)
        assert code is None or done.returncode == code
        return Outcome(done, self.results)

    def perfgate(self, *words, code=0):
        return self.run("perfgate", *words, code=code)

    def commit(self, subject):
        self.run("git", "add", "--all")
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        self.run("git", *who, "commit", "--quiet", "--allow-empty", "--message", subject)
        return self.run("git", "rev-parse", "HEAD").output.strip()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, os.environ["PLAIN_ENVIRONMENT"])


@pytest.fixture
def torch_project(tmp_path):
    return Project(tmp_path, os.environ["TORCH_ENVIRONMENT"])


@pytest.fixture
def checkout():
    return CHECKOUT
