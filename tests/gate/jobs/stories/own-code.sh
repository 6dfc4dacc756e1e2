# Where stored times cannot decide, the job builds the merge base, once, and its commands still work afterwards.
source "${0%/*}/../project.sh" "$@"

edit my_perf THRESHOLD=30
record
git switch --quiet --create slower
edit my_perf WORK=10
gate 1 --no-patch
log_has "Building $(git rev-parse main)" 'pairs with a build of the merge base'
summary_has '| `Story::TestBody::{lambda} in story_cases: ' "bisect $(git rev-parse main) HEAD --filter Story.Step"
gate 1 --no-patch
lacks "$sandbox/log" Building
(($(git worktree list | wc -l) == 1)) || fail "the merge base's checkout was left behind"

reproduce=$(sed -n 's/^ *reproduce: //p' "$sandbox/log")
rm -rf "$PERFGATE_CACHE_DIR"
exits 1 bash -c "$reproduce"
log_has 'time regressed' 'the base build'
(cd src && exits 1 ../build/perfgate compare main ../build/my_perf --accepted-since main --device cpu)
exits 2 build/perfgate compare no-such-branch build/my_perf
log_has 'no such binary or git ref'

# What the branch has accepted is held against the commit that recorded it.
record --reason 'exact division'
recorded=$(git rev-parse --short=12 HEAD)
edit my_perf WORK=100
gate 1 --no-patch
log_has "pairs with a build of $recorded"
holds perfgate-out/results.json '"reason": "exact division"' '"growth":'

# A commit that does not build leaves the stored times to decide.
git switch --quiet --create broken main
echo false >>build.sh
git commit --quiet --all --amend --message 'Record, and break the build'
git switch --quiet --create mended
git checkout --quiet main build.sh
edit my_perf WORK=10
gate 1 --no-patch --base broken
log_has 'no reference build ran' 'failed; the log says why'

# The merge base stands in for it, once that builds.
git switch --quiet --create later
edit my_perf WORK=100
gate 1 --no-patch --base mended
log_has 'pairs with a build of the merge base, since'
