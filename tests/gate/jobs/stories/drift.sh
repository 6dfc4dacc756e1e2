# With nothing in the cache, a slowdown that earlier merges let in is still held against the baseline.
source "${0%/*}/../project.sh" "$@"

edit my_perf THRESHOLD=30
record --filter Story.Step
recorded=$(git rev-parse --short=12 HEAD)
edit my_perf WORK=8
git switch --quiet --create harmless
commit 'Change nothing'
gate 1 --no-patch
log_has "pairs with a build of $recorded"
holds perfgate-out/results.json "earlier merges, since $recorded recorded the baseline"
grep -qE '"name": ?"time",[^}]*"verdict": ?"regressed"' <(tr -d '\n' <perfgate-out/results.json) ||
  fail "only the backstop saw it"

edit my_perf WORK=40
gate 1 --no-patch
lacks perfgate-out/results.json 'earlier merges'
