# With nothing in the cache, `check`, ctest and `record` build the commit that has the baseline.
source "${0%/*}/../project.sh" "$@"

edit my_perf THRESHOLD=30
record --filter Story.Step
recorded=$(git rev-parse HEAD)
edit my_perf WORK=8
flags=(--device cpu --without stacks)

# in_clone [OPTION...]: goes to a new clone, on a machine that has no cache.
in_clone() {
  rm -rf "$PERFGATE_CACHE_DIR" "$sandbox/clone"
  git clone --quiet "$@" "file://$sandbox/project" "$sandbox/clone"
  cd "$sandbox/clone"
  bash build.sh
}

in_clone
exits 1 build/perfgate check build/my_perf --baselines baselines "${flags[@]}"
log_has "Building $recorded" "pairs with a build of ${recorded:0:12}"
exits 1 build/perfgate record build/my_perf --baselines baselines --device cpu
log_has "pairs with a build of ${recorded:0:12}"
lacks "$sandbox/log" Building

# as_ctest_does RUN: from a build folder outside the repository.
as_ctest_does() {
  mkdir -p "$sandbox/elsewhere"
  (cd "$sandbox/elsewhere" && PERFGATE_DEVICE=cpu PERFGATE_WITHOUT=stacks exits 1 "$perfgate" ctest-run \
    "$sandbox/clone/build/my_perf" Story.Step "$1" @ "--baselines=$sandbox/clone/baselines")
}
rm -rf "$PERFGATE_CACHE_DIR"
as_ctest_does first
log_has "pairs with a build of ${recorded:0:12}"

# A build that fails is tried once in a run, however many tests it has.
rm -rf "$PERFGATE_CACHE_DIR"
mkdir "$sandbox/broken" && ln -s "$(type -P false)" "$sandbox/broken/chmod"
PATH=$sandbox/broken:$PATH as_ctest_does second
log_has Building 'no reference build ran'
as_ctest_does second
log_has 'failed in an earlier test'
as_ctest_does third
log_has "pairs with a build of ${recorded:0:12}"

# A shallow clone's oldest commit seems to have the baseline, and must not stand for it.
cd "$sandbox"
in_clone --depth 1
exits 1 build/perfgate check build/my_perf --baselines baselines "${flags[@]}"
log_has 'git fetch --unshallow'
lacks "$sandbox/log" Building
