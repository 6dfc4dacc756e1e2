"""A reference runs its own commit's Python and extensions, however the project is installed."""

import os
import sysconfig

import pytest

TEST = """
    import chain

    def test_it(no_regression):
        no_regression(chain.run, threshold_percent=200, budget_seconds=0.001)
"""
LIBRARY = """
    from chain import links

    def run():
        return links.divide(500)
"""
LINKS = """
    def divide(count):
        value = 1.0
        for _ in range(count * 1):
            value = 3 / (1 + value)
        return value
"""
EXTENSION = """
    #include <Python.h>
    __attribute__((noinline)) static double divide_often(long count) {
      volatile double value = 1;
      for (long link = 0; link < count * 10; ++link) value = 3 / (1 + value);
      return value;
    }
    static PyObject* divide(PyObject* self, PyObject* count) {
      return PyFloat_FromDouble(divide_often(PyLong_AsLong(count)));
    }
    static PyObject* place(PyObject* self, PyObject* none) {
      return PyLong_FromSize_t((size_t)divide_often % 4096);
    }
    static PyMethodDef methods[] = {{"divide", divide, METH_O}, {"place", place, METH_NOARGS}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "links", 0, -1, methods};
    PyMODINIT_FUNC PyInit_links(void) { return PyModule_Create(&module); }
"""
COMPILE = f"cc -O1 -shared -fPIC -I{sysconfig.get_path('include')} links.c -o src/chain/links.so"
PYPROJECT = '[project]\nname = "chain"\nversion = "1"\n'
PRE_MERGE = ("pre-merge", "--device", "cpu", "--base", "main", "--no-patch")


@pytest.fixture
def chain(project):
    project.write("tests/test_chain.py", TEST)
    project.write("src/chain/__init__.py", LIBRARY)
    project.write("src/chain/links.py", LINKS)
    return project


def describe_gate(project, *build):
    lines = ["[perfgate]", "version = 1", "pre-merge = tests/test_chain.py"]
    project.write("ci/perfgate.ini", "\n".join([*lines, *(f"build = {one}" for one in build), ""]))


def use_own_environment(project):
    """As a user's is: the tests' shared one must not get the project."""
    own = project.folder / ".venv"
    project.run("python", "-m", "perfgate.environment", own, os.devnull)
    project.write(".venv/.gitignore", "*\n")
    project.variables["PATH"] = f"{own}/bin:{project.variables['PATH']}"
    project.variables["PERFGATE_PYTHON"] = f"{own}/bin/python"
    project.write("pyproject.toml", PYPROJECT)


def slow_down(project):
    project.run("git", "switch", "--quiet", "--create", "slower")
    project.replace("src/chain/links.py", "count * 1", "count * 9")
    return project.commit("Divide more")


def test_a_kept_reference_has_the_modules_of_its_day(chain):
    chain.variables["PYTHONPATH"] = str(chain.folder / "src")
    chain.perfgate("record", "tests/test_chain.py", "--threshold", "20%")
    (chain.folder / "src/chain/links.py").unlink()
    chain.write("src/chain/links/__init__.py", LINKS.replace("count * 1", "count * 9"))
    checked = chain.perfgate("check", "tests/test_chain.py", "--threshold", "20%", code=1)
    assert "pairs with the reference build" in checked.output
    assert checked.first_cause().startswith("cause: divide in __init__.py")


def test_an_extension_is_kept_built_and_named(chain):
    chain.variables["PYTHONPATH"] = str(chain.folder / "src")
    (chain.folder / "src/chain/links.py").unlink()
    chain.write("links.c", EXTENSION)
    describe_gate(chain, COMPILE)
    chain.commit("Begin")
    chain.run("sh", "-c", COMPILE)
    chain.perfgate("record", "tests/test_chain.py", "--local", "--threshold", "20%")

    chain.run("git", "switch", "--quiet", "--create", "slower")
    chain.replace("links.c", "count * 10", "count * 90")
    built = chain.perfgate(*PRE_MERGE, code=1)
    assert built.first_cause().startswith("cause: divide_often in links.so")
    kept = chain.perfgate("check", "tests/test_chain.py", "--threshold", "20%", code=1)
    assert "pairs with the reference build" in kept.output
    assert kept.first_cause().startswith("cause: divide_often in links.so")


def test_an_extension_is_moved_while_a_small_change_is_in_doubt(chain):
    places = chain.folder.parent / "places"
    chain.variables["PYTHONPATH"] = str(chain.folder / "src")
    (chain.folder / "src/chain/links.py").unlink()
    chain.write("links.c", EXTENSION)
    says = f"\n    print(links.place(), file=open({str(places)!r}, 'a'), flush=True)\n"
    chain.write("src/chain/__init__.py", LIBRARY + says)
    chain.run("sh", "-c", COMPILE)
    chain.perfgate("record", "tests/test_chain.py", "--threshold", "20%")
    assert len(set(places.read_text().split())) == 1

    chain.replace("links.c", "3 / ", "4 / ")
    chain.run("sh", "-c", COMPILE)
    # No two pairs can rule out so small a change, so there is a third.
    checked = chain.perfgate("check", "tests/test_chain.py", "--threshold", "1%", code=None)
    assert checked.verdict("test_it") != "error", checked.output
    assert len(set(places.read_text().split())) > 1


def test_an_editable_install_does_not_give_the_base_todays_files(chain):
    use_own_environment(chain)
    chain.run("pip", "install", "--quiet", "--no-build-isolation", "--editable", ".")
    describe_gate(chain)
    good = chain.commit("Begin")
    bad = slow_down(chain)
    chain.commit("Harmless")
    assert chain.perfgate(*PRE_MERGE, code=1).first_cause().startswith("cause: divide in links.py")
    found = chain.perfgate("bisect", good, "HEAD", "--filter", "test_it").output
    assert f"test_chain.py::test_it changed in {bad}: Divide more" in found
    assert "cause: divide in links.py" in found


def test_what_the_bases_build_installs_does_not_replace_todays(chain):
    use_own_environment(chain)
    describe_gate(chain, "pip install --quiet --no-build-isolation .")
    chain.commit("Begin")
    slow_down(chain)
    assert chain.perfgate(*PRE_MERGE, code=1).first_cause().startswith("cause: divide in links.py")
    (installed,) = chain.folder.glob(".venv/lib/*/site-packages/chain/links.py")
    assert "count * 9" in installed.read_text()


def test_a_module_that_both_sides_would_share_is_an_error(chain):
    use_own_environment(chain)
    describe_gate(chain)
    chain.commit("Begin")
    slow_down(chain)
    chain.run("pip", "install", "--quiet", "--no-build-isolation", ".")
    assert "both builds load" in chain.perfgate(*PRE_MERGE, code=2).output


def test_so_is_a_library_that_no_build_makes_for_each_side(chain):
    chain.write("pytest.ini", "[pytest]\npythonpath = src\n")
    chain.write(
        "src/chain/links.py", LINKS + "    __import__('ctypes').CDLL(f'{__file__[:-3]}_ops.so')\n"
    )
    chain.run("cc", "-shared", "-x", "c", os.devnull, "-o", "src/chain/links_ops.so")
    describe_gate(chain)
    chain.commit("Begin")
    assert "links_ops.so, so a change" in chain.perfgate(*PRE_MERGE, code=2).output


def test_a_child_of_the_base_imports_the_bases_files_too(chain):
    use_own_environment(chain)
    chain.run("pip", "install", "--quiet", "--no-build-isolation", "--editable", ".")
    describe_gate(chain)
    chain.write(
        "tests/test_chain.py",
        """
        import subprocess, sys

        def test_child(no_regression):
            program = "import chain; print(chain.SIZE)"
            said = subprocess.check_output([sys.executable, "-c", program])
            no_regression(lambda: bytes(int(said)), threshold_percent=1000, budget_seconds=0.001)
        """,
    )
    chain.write("src/chain/__init__.py", "SIZE = 100_000\n")
    chain.commit("Begin")
    chain.write("src/chain/__init__.py", "SIZE = 120_000  # Today.\n")
    assert "heap_memory regressed" in chain.perfgate(*PRE_MERGE, code=1).output


def test_a_patch_and_a_history_hold_pythons_cases(chain):
    chain.write("pytest.ini", "[pytest]\npythonpath = src\n")
    describe_gate(chain)
    chain.commit("Begin")
    chain.perfgate("update-baselines", "--device", "cpu")
    chain.run("git", "apply", "perfgate-out/baselines.patch")
    chain.commit("Record")
    night = chain.results.with_name("night.json")
    chain.perfgate("check", "tests/test_chain.py", "--strict", "--json", night)
    chain.perfgate("history", "add", night)
    chain.perfgate("history", "--json", night.with_name("history.json"))
    assert "test_chain.py::test_it" in night.with_name("history.json").read_text()

    slow_down(chain)
    chain.perfgate(*PRE_MERGE, code=1)
    assert "its stored times" in (chain.folder / "perfgate-out/summary.md").read_text()
