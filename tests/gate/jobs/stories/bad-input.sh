# What the scripts refuse, and how a proposal names the classes that it leaves stale.
source "${0%/*}/../project.sh" "$@"

exits 2 ci/pipeline/pre-merge --base main
log_has '--device must name'
exits 2 ci/pipeline/pre-merge --base main --device auto
# An empty value does not take the next word for itself.
exits 2 ci/pipeline/update-baselines --device=cpu --reason= --tier=weekly
log_has '--tier must be'
gate 2 --treshold 5%
log_has 'not expected' --treshold
gate 2 --base $'--x`\n# $(touch owned)'
summary_has "\`\` --base '--x\` # \$(touch owned)' is no commit here; fetch it \`\`"

CUDA_VISIBLE_DEVICES=-1 gate 2 --device cuda
summary_has 'did not start on the device cuda'
[[ ! -e perfgate-out/results.json ]] || fail "a run without its device gave results"

mkdir docs
echo 'Our report' >docs/report.md
commit 'Write a report'
for job in ci/pipeline/pre-merge 'build/perfgate pre-merge'; do
  # shellcheck disable=SC2086
  exits 2 $job --device cpu --base main --out docs
  log_has 'report.md, which git tracks'
  [[ -z $(git status --porcelain) ]] || fail "the job touched a folder that it refused"
done

# with_settings SED_SCRIPT TEXT
with_settings() {
  sed -i "$1" ci/perfgate.ini
  gate 2
  summary_has "$2"
  git checkout --quiet ci/perfgate.ini
}
with_settings "\$a build = true; false" 'in double quotes'
with_settings 's/nightly =/nigthly =/' 'unknown key perfgate.nigthly'
with_settings 's/version = 1/version = 2/' 'this perfgate reads version 1'
with_settings 's|build/my_perf|../my_perf|' 'must be a path inside the repository'
with_settings 's|my_nightly|my_perf|' 'this repeats: my_perf'
with_settings 's/\[perfgate/&"/' 'cannot be read'
# With a BOM and CRLF, it is read as far as its build.
with_settings '1s/^/\xef\xbb\xbf/; s/bash build.sh/false/; s/$/\r/' 'the build failed'

mkdir -p baselines/cpu-retired "$sandbox/recordings"
exits 2 ci/pipeline/propose-baselines "$sandbox/recordings"
log_has 'no runner has recorded'
echo cpu-current >"$sandbox/recordings/runner-class"
cat >"$sandbox/recordings/results.json" <<'END'
{"schema_version": 1, "cases": [{"name": "A.B", "verdict": "regressed", "test": "A.B", "binary": "a",
  "environment": "cpu-current", "strict": false, "has_baseline": true, "change": "refused",
  "seconds": 1, "processes": 2, "metrics": [], "cause": [], "notes": []}]}
END
exits 1 ci/pipeline/propose-baselines "$sandbox/recordings"
summary_has 'no runner recorded `cpu-retired`' '`cpu-current` refused worse values'

echo true >>build.sh
git diff >"$sandbox/recordings/baselines.patch"
git checkout --quiet build.sh
exits 2 ci/pipeline/propose-baselines "$sandbox/recordings"
log_has 'changes more than baselines'
exits 2 ci/pipeline/push-proposal "$sandbox/recordings/baselines.patch" --branch update
log_has 'changes more than baselines'
