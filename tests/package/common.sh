# What the package's tests share. Each takes the build folder, its configuration, its generator and
# the folder of LibTorch's libraries.
# shellcheck shell=bash disable=SC2034 # The tests use these variables.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
own_build=$1 own_config=$2 generator=$3 torch_libraries=$4

# The space shows that every command survives one.
scratch=$(mktemp -d "${TMPDIR:-/tmp}/perfgate package-XXXXXX")
trap 'rm -rf "$scratch"' EXIT
project="$scratch/my project"
log="$scratch/log"

unset "${!PERFGATE_@}" "${!CTEST_@}" "${!GTEST_@}" "${!GIT_@}" CMAKE_BUILD_TYPE
export PERFGATE_DEVICE=cpu PERFGATE_LOCK_DIR=$scratch PERFGATE_CACHE_DIR=$scratch/cache PERFGATE_STRICT=1
# No noise reaches this threshold, so the verdicts rest on memory, which is counted exactly.
export PERFGATE_THRESHOLD=100000%
# With relative paths, one run's objects serve the next.
export CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# exits CODE COMMAND...: runs it, with its output in the log.
exits() {
  local code=0
  echo "[$SECONDS s] ${*:2}"
  "${@:2}" >"$log" 2>&1 || code=$?
  ((code == $1)) || fail "exit code $code, not $1, after:"$'\n'"$(<"$log")"
}

# said TEXT: the last command printed it, however CMake wrapped its lines.
said() {
  [[ $(tr -s ' \n' ' ' <"$log") == *"$1"* ]] || fail "'$1' is not in:"$'\n'"$(<"$log")"
}

# replace FILE OLD NEW
replace() {
  local text
  text=$(<"$1")
  [[ $text == *"$2"* ]] || fail "'$2' is not in $1"
  printf '%s\n' "${text/"$2"/"$3"}" >"$1"
}

copy_example() {
  mkdir "$project"
  cp "$checkout"/examples/attention/{CMakeLists.txt,*.cpp,*.h} "$project"
}

configure() {
  cmake -S "$project" -B "$project/build" -G "$generator" \
    -C "$own_build/tests/package/initial_cache.cmake" "$@"
}

build() { cmake --build "$project/build" --config Debug "$@"; }

run_ctest() {
  ctest --test-dir "$project/build" -C Debug -L pre-merge --no-tests=error --output-on-failure "$@"
}

# built NAME: prints the path of that program in the project's build folder.
built() { find "$project/build" -type f -name "$1" -perm -u+x; }

# gate_the_example PERFGATE: it has no baseline, is recorded, passes, regresses and fails.
gate_the_example() {
  local binary
  binary=$(built attention_perf)
  exits 8 run_ctest -R Attention
  said "Attention.Forward: no-baseline"
  exits 0 "$1" record "$binary"
  compgen -G "$project/baselines/cpu-*/Attention.Forward.json" >/dev/null || fail "none was stored"
  exits 0 run_ctest -R Attention --verbose
  said "Attention.Forward: pass"

  replace "$project/attention.cpp" "weights.matmul(" "weights.clone().matmul("
  exits 0 build
  exits 8 run_ctest -R Attention
  said "peak_memory regressed"
  said "+1 aten::clone [8, 128, 128]"
  exits 1 "$1" check "$binary"
}
