# Folders and helpers shared by the scripts in ci/.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
deps_dir=$(realpath -m "${CI_DEPS_DIR:-$root/.deps}")
build_dir=$(realpath -m "${CI_BUILD_DIR:-$root/build}")
# Absolute from here on, so that a script which changes folder passes on the same places.
export CI_DEPS_DIR=$deps_dir CI_BUILD_DIR=$build_dir

pre_merge_targets=(layers_perf ops_perf)
pre_merge_binaries=("${pre_merge_targets[@]/#/$build_dir/bin/}")

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

# Exits with 2, the gate's code for an error: 1 would read as a regression.
die() {
  say "error: $*"
  exit 2
}

have() { command -v "$1" >/dev/null; }

has_gpu() { have nvidia-smi && [[ $(nvidia-smi -L 2>/dev/null) == *"GPU 0"* ]]; }

# A login node builds for the GPUs of other machines.
asks_for_cuda() { [[ ${PERFGATE_DEVICE:-} == cuda* ]]; }

# version_at_least VERSION MINIMUM
version_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# prepend VARIABLE FOLDER: puts FOLDER first in an exported, colon-separated list.
prepend() { export "$1=$2${!1:+:${!1}}"; }

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# One job per core, but no more than memory allows: a file with LibTorch's headers takes 2 GB.
job_count() {
  local cores by_memory
  cores=$(getconf _NPROCESSORS_ONLN)
  have nproc && cores=$(env -u OMP_NUM_THREADS nproc)
  by_memory=$(awk '/^MemTotal/ { print int($2 / 2000000) }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))}"
}

# read_test_arguments ARGUMENT...: sorts them into cmake_options and ctest_options.
read_test_arguments() {
  local argument
  cmake_options=() ctest_options=()
  for argument; do
    case $argument in
      -h | --help) usage && exit ;;
      -D?*) cmake_options+=("$argument") ;;
      *) ctest_options+=("$argument") ;;
    esac
  done
}

# run_ctest LABEL [CTEST_ARGUMENT...]: what the test presets do, in any build folder.
run_ctest() {
  ctest --test-dir "$build_dir" --label-regex "^$1\$" --no-tests=error --output-on-failure "${@:2}"
}

# enter_deps ARGUMENT...: restarts the running script under ci/with-deps, unless it already is.
enter_deps() {
  [[ -n ${CI_DEPS_ACTIVE:-} ]] || exec "$root/ci/with-deps" "$BASH" "$0" "$@"
}
