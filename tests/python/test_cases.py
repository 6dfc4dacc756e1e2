"""The two fixtures, without torch."""

import re

import pytest

SLOWER = ("return text.lower()", 'return "".join(letter.lower() for letter in text)')


def test_getting_started_leads_to_a_red_with_its_function(project, checkout):
    page = (checkout / "docs/getting-started.md").read_text()
    assert (checkout / "examples/words_python/test_words.py").read_text() in page
    assert SLOWER[1] in page

    project.copy_example("words_python")
    assert "no-baseline" in project.run("pytest", "-rs", "-k", "test_count").output
    project.perfgate("record", "test_words.py")
    assert "2 passed" in project.run("pytest").output

    project.replace("words.py", *SLOWER)
    checked = project.perfgate("check", "test_words.py", code=1)
    assert checked.verdict("test_words.py::test_count") == "regressed"
    assert checked.verdict("test_words.py::test_as_it_was_written") == "regressed"
    assert re.search(r"cause: fold_case\S* in words.py: ", checked.output)
    plain = project.run("pytest", code=1)
    assert "1 failed, 1 passed" in plain.output
    assert "cause: fold_case" in plain.output


def test_the_macros_options_apply(project):
    project.write(
        "test_it.py",
        """
        import pytest

        class TestRows:
            @pytest.mark.parametrize("kind", ["a-b:c"])
            def test_sort(self, no_regression, kind):
                rows = []
                def refill():
                    rows[:] = [bytes(100_000)]
                no_regression(rows.pop, before_each=refill, label="pop", params={"big": True},
                              items=3)
                no_regression(lambda: sum(range(50_000)), twin=lambda: sum(range(1000)),
                              max_overhead=3, label="twin")

        def test_with_no_case():
            assert False
        """,
    )
    checked = project.perfgate("check", "test_it.py", code=1)
    assert [case["name"] for case in checked.cases] == [
        "test_it.py::TestRows::test_sort[a-b:c] [pop] (big=true)",
        "test_it.py::TestRows::test_sort[a-b:c] [twin]",
    ]
    assert checked.metric("(big=true)", "heap_memory")["current"] < 1000
    assert checked.metric("(big=true)", "items_per_second")["current"] > 0
    assert checked.metric("[twin]", "overhead")["verdict"] == "regressed"


def test_small_objects_count_and_only_what_stays_is_a_leak(project):
    project.write(
        "test_it.py",
        """
        import collections

        def remember(kept):
            kept.append((kept.pop(), 1))

        def test_leak(no_regression):
            kept = [None]
            no_regression(lambda: remember(kept))

        def test_peak(no_regression):
            no_regression(lambda: [bytes(47) for _ in range(1000)])

        def test_cycle(no_regression):
            def step():
                cycle = [bytes(200)]
                cycle.append(cycle)
            no_regression(step)

        def test_ring(no_regression):
            ring = collections.deque((bytes(47) for _ in range(1_500_000)), maxlen=1_500_000)
            no_regression(lambda: ring.append(bytes(47)))
        """,
    )
    checked = project.perfgate("check", "test_it.py", code=1)
    assert checked.metric("test_leak", "heap_leak")["current"] == pytest.approx(64, abs=16)
    assert "remember in test_it.py" in checked.output
    assert checked.metric("test_peak", "heap_memory")["current"] == pytest.approx(89_000, abs=2000)
    for name in ("test_cycle", "test_ring"):
        assert checked.verdict(name) == "no-baseline"


def test_the_names_that_python_caches_are_no_leak(project):
    project.write(
        "test_it.py",
        """
        import itertools, time

        def test_names(no_regression):
            objects = [type("Own", (), {})() for _ in range(63)]
            numbers = itertools.count()
            def step():
                time.sleep(0.01)  # Too slow to fill the cache while it is followed.
                number = next(numbers)
                getattr(objects[number % 63], f"name_{number}", None)
            no_regression(step, budget_seconds=0.001)
        """,
    )
    checked = project.perfgate("check", "test_it.py", "--without", "process")
    assert checked.metric("test_names", "heap_leak")["current"] == 0


def test_what_pytest_records_is_no_leak_and_a_marker_can_allow_one(project):
    project.write(
        "test_it.py",
        """
        import logging, pytest, warnings

        def test_talks(benchmark):
            def step():
                logging.warning("slow path")
                warnings.warn("old", DeprecationWarning)
                print("x" * 10_000)
            benchmark(step)

        @pytest.mark.perfgate(leak_limit_bytes=1000)
        def test_appends(benchmark):
            benchmark([].append, 1)
        """,
    )
    assert [case["verdict"] for case in project.perfgate("check", "test_it.py").cases] == [
        "no-baseline"
    ] * 2


def test_pedantic_keeps_its_set_up_and_teardown_out_of_the_step(project):
    project.write(
        "test_it.py",
        """
        def test_fresh_arguments(benchmark):
            open_rounds = []
            def setup():
                open_rounds.append(1)
                return ([bytes(1 << 20)],), {"size": 50_000}
            def take(rows, size):
                assert len(open_rounds) == 1
                rows.append(rows.pop())
                return len(bytes(size))
            def teardown(rows, size):
                open_rounds.pop()
            assert benchmark.pedantic(take, setup=setup, teardown=teardown, rounds=3) == 50_000
            assert not open_rounds

        def test_counts(benchmark):
            assert benchmark.pedantic(int, ("11",), {"base": 2}, iterations=10, rounds=5) == 3
            benchmark.extra_info["rate"] = 1 / benchmark.stats["mean"]
        """,
    )
    checked = project.perfgate("check", "test_it.py")
    assert checked.metric("arguments", "heap_memory")["current"] == pytest.approx(50_000, abs=500)
    assert checked.verdict("test_counts") == "no-baseline"


def test_each_fault_is_an_error_with_its_cause_and_a_skip_is_a_skip(project):
    project.write(
        "test_it.py",
        """
        import os, pytest

        def test_throws(no_regression):
            no_regression(lambda: {}["no such layer \\udcff"])
        def test_crashes(no_regression):
            no_regression(os.abort)
        def test_unknown_option(no_regression):
            no_regression(dict, treshold=5)
        def test_bad_option(no_regression):
            no_regression(dict, threshold_percent="5%")
        def test_low_option(no_regression):
            no_regression(dict, threshold_percent=0.05)
        def test_called_step(no_regression):
            no_regression(dict())
        def test_fails_later(benchmark):
            assert benchmark(dict), "wrong answer"
        def test_skips(no_regression):
            no_regression(lambda: pytest.skip("needs a licence"))
        @pytest.mark.skip("needs a card")
        def test_marked(benchmark):
            pass
        """,
    )
    checked = project.perfgate("check", "test_it.py", code=2)
    for name, verdict, message in [
        ("test_throws", "error", "KeyError: 'no such layer"),
        ("test_crashes", "error", "signal 6"),
        ("test_unknown_option", "error", "no option treshold; it has label"),
        ("test_bad_option", "error", "threshold_percent cannot be '5%'"),
        ("test_low_option", "error", "write 5 for 5%"),
        ("test_called_step", "error", "the step itself, and not a dict"),
        ("test_fails_later", "error", "wrong answer"),
        ("test_skips", "skipped", "needs a licence"),
        ("test_marked", "skipped", "needs a card"),
    ]:
        assert checked.verdict(name) == verdict
        assert message in checked.case(name)["message"]


def test_a_file_that_cannot_run_says_why(project):
    project.write("test_broken.py", "import no_such_module\n")
    assert "no_such_module" in project.perfgate("check", "test_broken.py", code=2).output
    project.write("test_absent.py", "import pytest\npytest.importorskip('no_such_module')\n")
    assert "has no tests here" in project.perfgate("check", "test_absent.py", code=2).output
    assert "cannot run" in project.perfgate("check", "test_none.py", code=2).output
    other = project.perfgate("check", "test_broken.py", "--python", "false", code=2)
    assert "the pip package perfgate" in other.output


def test_the_projects_own_flags_reach_a_worker_and_hide_no_case(project):
    project.write(
        "pytest.ini",
        """
        [pytest]
        addopts = -m "not slow" --benchmark-autosave --junitxml=tests.xml
        markers = slow
        """,
    )
    project.write("conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--size')\n")
    project.write(
        "test_it.py",
        """
        import os, pytest

        @pytest.mark.slow
        def test_slow(benchmark):
            assert "perfgate" not in os.popen("env | grep ^LD_").read()
            benchmark(dict)

        def test_sized(no_regression, request):
            no_regression(dict, params={"size": request.config.getoption("size")})
        """,
    )
    assert project.perfgate("check", "test_it.py", "--filter", "test_slow").case("test_slow")
    assert not [*project.folder.glob(".benchmarks/*"), *project.folder.glob("tests.xml")]
    assert project.run("pytest", "--size", "7", "--lf", "test_it.py").case("(size=7)")


def test_ctest_has_a_test_for_each(project, checkout):
    project.copy_example("words_python")
    project.write(
        "CMakeLists.txt",
        f"""
        cmake_minimum_required(VERSION 3.25)
        project(words LANGUAGES NONE)
        enable_testing()
        add_executable(perfgate::cli IMPORTED)
        file(GLOB program "{project.environment}/lib/*/site-packages/perfgate/bin/perfgate")
        set_property(TARGET perfgate::cli PROPERTY IMPORTED_LOCATION "${{program}}")
        include("{checkout}/cmake/PerfgateAddTests.cmake")
        perfgate_add_python_tests(words SOURCES test_words.py BASELINES stored)
        """,
    )
    project.run("cmake", "-B", "build", f"-DPython_EXECUTABLE={project.environment}/bin/python")
    project.run("cmake", "--build", "build")
    project.perfgate("record", "test_words.py", "--baselines", "stored")
    project.variables["PATH"] = project.variables["PATH"].partition(":")[2]
    ctest = ("ctest", "--test-dir", "build", "-L", "pre-merge", "--output-on-failure")
    assert [case["verdict"] for case in project.run(*ctest).cases] == ["pass", "pass"]
    project.replace("words.py", *SLOWER)
    failed = project.run(*ctest, "-R", "test_count", code=8)
    assert failed.verdict("test_words.py::test_count") == "regressed"
