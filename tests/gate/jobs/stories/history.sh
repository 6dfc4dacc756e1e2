# Results know their commit, jobs that push at once lose nothing, and a step comes with its command.
source "${0%/*}/../project.sh" "$@"
project=$PWD

exits 2 "$perfgate" history
log_has 'has no run'
bash build.sh
check() { exits 0 "$perfgate" check build/my_perf --baselines baselines --device cpu --json "$sandbox/run.json"; }
check
holds "$sandbox/run.json" "\"commit\": \"$(git rev-parse HEAD)\""
lacks "$sandbox/run.json" dirty
(cd src && exits 0 "$perfgate" history add "$sandbox/run.json")
tip=$(git rev-parse refs/perfgate/history)
exits 0 "$perfgate" history add "$sandbox/run.json"
[[ $(git rev-parse refs/perfgate/history) == "$tip" ]] || fail "one run was added twice"
echo '# edited' >>build.sh
check
exits 2 "$perfgate" history add "$sandbox/run.json"
log_has 'not committed' --commit
git checkout --quiet build.sh
git update-ref -d refs/perfgate/history

# Later commits are measured first, as when a history is filled in.
for night in {1..8}; do
  commit "Night $night"
  cat >"$sandbox/$night.json" <<END
{"schema_version": 2, "run": {"started": "2030-01-0$((9 - night))", "commit": "$(git rev-parse HEAD)"}, "cases": [
 {"name": "A.B", "verdict": "pass", "test": "A.B", "binary": "my_perf", "environment": "cpu-x", "strict": false,
  "has_baseline": false, "seconds": 1, "processes": 1, "cause": [], "notes": [],
  "metrics": [{"name": "peak_memory", "unit": "bytes", "verdict": "pass", "current": $((night < 6 ? 4096 : 8192))}]}]}
END
done
git clone --quiet --bare . "$sandbox/remote"
jobs=()
for night in {1..8}; do # Two jobs share each clone.
  clone=$sandbox/clone-$((night % 4))
  [[ -d $clone ]] || git clone --quiet "$sandbox/remote" "$clone"
  (cd "$clone" && "$perfgate" history add "$sandbox/$night.json" --remote origin) &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || fail "a job could not push"; done

cd "$project"
exits 0 "$perfgate" history --remote "$sandbox/remote" --json "$sandbox/history.json" --html "$sandbox/history.html"
log_has '1 change in 1 case over 8 runs' 'A.B: peak_memory +100.0%, 4 KiB -> 8 KiB' 'Night 6' \
  "bisect $(git rev-parse --short=12 HEAD~3) $(git rev-parse --short=12 HEAD~2) --filter A.B --metric peak_memory"
holds "$sandbox/history.json" "{\"case\":\"A.B\",\"metric\":\"peak_memory\",\"commit\":\"$(git rev-parse HEAD~2)\",\"ratio\":2.0"
exits 0 "$perfgate" history --json "$sandbox/history.json" --html "$sandbox/history.html"
[[ -z $(git status --porcelain) && $(git branch) == '* main' ]] || fail "the checkout was touched"

exits 2 "$perfgate" history --json "$sandbox/1.json"
exits 2 "$perfgate" history --html "$sandbox/1.json"
exits 2 "$perfgate" history add "$sandbox/1.json" --commit no-such-branch
exits 2 "$perfgate" history add "$sandbox/1.json" --commit main --remote "$sandbox/absent"
exits 0 "$perfgate" history
log_has 'over 9 runs'
