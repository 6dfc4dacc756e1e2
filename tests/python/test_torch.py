"""With torch, a case has what one in C++ has."""

import json

import pytest

LAYER = """
    import perfgate, torch

    def test_step(no_regression):
        weights = torch.ones(256, 256, device=perfgate.device())
        no_regression(lambda: weights.mm(weights))
"""


def test_a_kept_tensor_is_red_with_its_operator_and_the_replay_is_the_control(torch_project):
    torch_project.write("test_layer.py", LAYER)
    torch_project.perfgate("record", "test_layer.py")
    torch_project.replace("test_layer.py", "weights.mm(", "weights.clone().mm(")
    checked = torch_project.perfgate("check", "test_layer.py", code=1)
    peak = checked.metric("test_step", "peak_memory")
    assert (peak["baseline"], peak["current"]) == (256 << 10, 512 << 10)
    assert "cause: +1 aten::clone [256, 256]" in checked.output
    assert "control: replay" in checked.output


def test_only_no_regression_chooses_torchs_threads(torch_project):
    torch_project.variables["OMP_NUM_THREADS"] = "2"
    torch_project.write(
        "test_threads.py",
        """
        import torch

        THREADS = torch.get_num_threads()

        def test_own(no_regression):
            no_regression(torch.get_num_threads)
            assert torch.get_num_threads() == 1

        def test_unchanged(benchmark):
            assert benchmark(torch.get_num_threads) == THREADS
        """,
    )
    assert len(torch_project.perfgate("check", "test_threads.py").cases) == 2


def test_opacus_layers_are_gated_beside_their_twins(torch_project):
    torch_project.copy_example("opacus_layers")
    checked = torch_project.perfgate("check", "test_layers.py", "--without", "process")
    assert len(checked.cases) == 8
    for case in checked.cases:
        assert case["verdict"] == "no-baseline"
        assert checked.metric(case["name"], "overhead")["current"] > 0
    rows = 16 * 256 * 256 * 4
    assert checked.metric("[linear]", "peak_memory")["current"] > rows


def test_a_case_runs_on_the_mock_gpu(torch_project, checkout):
    torch_project.variables["PERFGATE_DEVICE"] = "cuda"
    torch_project.write("test_layer.py", LAYER)
    on_mock = (checkout / "ci/with-mock-gpu", "perfgate")
    torch_project.run(*on_mock, "record", "test_layer.py", "--local")
    (stored,) = torch_project.folder.glob("baselines/local/cuda-*mock*/*.json")
    assert json.loads(stored.read_text())["memory"]["peak_bytes"] == 256 << 10

    torch_project.replace("test_layer.py", "mm(weights)", "mm(weights.repeat(1, 64))")
    checked = torch_project.run(*on_mock, "check", "test_layer.py", code=1)
    for metric in ("time", "host_time", "kernel_time"):
        assert checked.metric("test_step", metric)["ratio"] > 1
    assert checked.metric("test_step", "peak_memory")["verdict"] == "regressed"


@pytest.mark.parametrize(
    ("version", "advice"),
    [("2.99.0", "Install g++ 11 or later"), ("2.4.1", "-m pip install 'torch>=2.10'")],
)
def test_a_torch_with_no_adapter_is_told_what_to_run(project, version, advice):
    project.write("other/torch/__init__.py", "import os\nos.abort()\n")
    project.write("other/torch/version.py", f"__version__ = '{version}'\ncuda = None\n")
    project.write("test_layer.py", LAYER)
    project.variables |= {"PYTHONPATH": str(project.folder / "other"), "CXX": "no-such-compiler"}
    assert advice in project.perfgate("check", "test_layer.py", code=2).output


def test_another_torch_is_not_given_this_ones_adapter(torch_project):
    torch_project.write("other/torch/__init__.py", "import os\nos.abort()\n")
    torch_project.write("other/torch/version.py", "__version__ = '2.99.0'\ncuda = None\n")
    torch_project.write("test_layer.py", LAYER)
    torch_project.variables |= {"PYTHONPATH": "other", "CXX": "no-such-compiler"}
    refused = torch_project.perfgate("check", "test_layer.py", code=2).output
    assert "-m perfgate.adapter" in refused


def test_the_headers_of_condas_torch_are_found_beside_its_libraries(project):
    """That torch holds only links to a LibTorch in its environment's own folders."""
    project.write("env/lib/libtorch_cpu.so", "")
    project.write("env/include/torch/csrc/api/include/torch/version.h", "#error the right one\n")
    project.write("env/packages/torch/__init__.py", "")
    project.write("env/packages/torch/version.py", "__version__ = '2.13.0'\ncuda = None\n")
    libraries = project.folder / "env/packages/torch/lib"
    libraries.mkdir()
    (libraries / "libtorch_cpu.so").symlink_to("../../../lib/libtorch_cpu.so")
    project.write("probe.cpp", "#include <torch/version.h>\n")
    project.write("c++", '#!/bin/sh\nexec c++ -fsyntax-only -Wfatal-errors -include probe.cpp "$@"')
    (project.folder / "c++").chmod(0o755)
    project.variables |= {"PYTHONPATH": "env/packages", "CXX": "./c++"}
    assert "#error the right one" in project.run("python", "-m", "perfgate.adapter", code=1).output
