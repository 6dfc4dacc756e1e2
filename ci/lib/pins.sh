# Every pinned version. Changing a list reinstalls the folders made from it on the next run.
# Baselines are keyed by LibTorch's version: record again after changing it.
# shellcheck shell=bash

oldest_torch=2.10
oldest_cmake=3.25
oldest_compiler=11

conda_cpu_packages=('libtorch=2.13.0=cpu_mkl*')
conda_cuda_packages=(
  'libtorch=2.10.0=cuda130_mkl*' cuda-version=13.0 cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev
  cuda-nvrtc-dev cuda-nvtx-dev libcublas-dev libcusolver-dev libcusparse-dev
)
conda_other_packages=(
  gtest=1.18.0 nlohmann_json=3.12.0 libboost-headers=1.91.0 cli11=2.7.2 zlib=1.3.2
  openssl=3.6.5 elfutils=0.194 cmake=4.4.4 ninja=1.13.2 ccache=4.14
)
conda_fmt_package=fmt=12.1.0 # conda-forge's LibTorch brings its own.
conda_compiler_package=gxx=14
conda_lint_packages=(
  clang-tools=22.1.0 clang-format=22.1.0 clang-22=22.1.0 shellcheck=0.11.0 ruff=0.16.9 mypy=2.3.0
  python=3.11
)
conda_fuzz_packages=(clangxx=22.1.0 compiler-rt=22.1.0 llvm-tools=22.1.0)
# The binding has code for versions from 1.8 on, which Debian's 1.7 never compiles.
conda_newest_benchmark=benchmark=1.9.5

wheel_torch=torch==2.11.0
python_tool_packages=(scikit-build-core==1.2.1 nanobind==3.1.0 pytest==9.2.0 pytest-xdist==3.8.0)
python_test_packages=(pytest==9.2.0 pytest-benchmark==5.3.1 setuptools==80.9.0)
opacus_package=opacus==1.6.0
wheel_cmake='cmake>=3.31,<5'
