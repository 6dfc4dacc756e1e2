# A new user has one workflow file and ci/perfgate.ini, and none of the scripts.
source "${0%/*}/../project.sh" "$@"

git rm -r --quiet ci/pipeline
edit my_perf THRESHOLD=100000
git update-ref refs/remotes/origin/main main
step=$(sed -n '/^      - run: |/,/pre-merge/{/run: |/!p;/pre-merge/q}' "$templates/github/pre-merge.yml")

git switch --quiet --create slower
GITHUB_BASE_REF=main exits 0 bash -ec "$step"
summary_has 'gate passed' 'against a build of the merge base'
edit my_perf COPIES=2
# Its home cannot be written, so the merge base is built in a temporary cache.
HOME=/dev/null XDG_CACHE_HOME='' PERFGATE_CACHE_DIR='' GITHUB_BASE_REF=main exits 1 bash -ec "$step --no-patch"
summary_has 'gate failed' 'aten::clone'

echo false >>build.sh
GITHUB_BASE_REF=main exits 2 bash -ec "$step"
summary_has 'the build failed'
git checkout --quiet build.sh

# A review that breaks does not hide what was measured.
echo 'exit 9' >>src/my_nightly
GITHUB_BASE_REF=main exits 2 bash -ec "$step --no-patch"
summary_has 'the review failed' 'aten::clone'
git checkout --quiet src

# Killed while it builds the merge base, it leaves no checkout and no compiler behind.
git switch --quiet main
cat >>build.sh <<'END'
[[ $PWD != */builds/* ]] ||
  setsid flock "$TMPDIR/compiler" sh -c 'kill -KILL "$(cat "$TMPDIR/job")"; sleep 300'
END
commit 'Kill the job'
exits 137 bash -c 'echo $$ >"$TMPDIR/job"; exec build/perfgate pre-merge --device cpu --base main'
flock --timeout 120 "$sandbox/compiler" true || fail "the build ran on"
for _ in $(seq 1200); do (($(git worktree list | wc -l) == 1)) && exit; sleep 0.1; done
fail "the merge base's checkout was left behind"
