# A regression is caught, accepted with a reason and passed, on a runner with stored times.
source "${0%/*}/../project.sh" "$@"

# The first baselines arrive as a proposal.
git init --quiet --bare "$sandbox/remote"
git remote add origin "$sandbox/remote"
exits 0 ci/pipeline/update-baselines --device cpu --reason '' --out "$sandbox/recordings/cpu"
exits 0 ci/pipeline/propose-baselines "$sandbox/recordings"
summary_has 'Added: `Story.Step`' 'is recorded'
exits 0 ci/pipeline/push-proposal perfgate-out/baselines.patch --branch 'new/$(touch${IFS}owned)'
git pull --quiet --ff-only origin 'new/$(touch${IFS}owned)'

git switch --quiet --create clean
commit 'Change nothing'
PERFGATE_FILTER=No.Such gate 0
summary_has 'gate passed' 'against its stored times' 'No baseline is edited'
lacks "$sandbox/log" Building
[[ -z $(ls perfgate-out/evidence) ]] || fail "evidence was kept of a pass"

git switch --quiet --create slower
edit my_perf WORK=6 COPIES=1
gate 1
summary_has 'gate failed' 'aten::clone' 'It accepts a regression'
holds perfgate-out/report.html Story.Step
exits 1 "$perfgate" judge perfgate-out/evidence/Story.Step@*.json
log_has 'Story.Step: regressed' 'aten::clone'
[[ -z $(git status --porcelain) ]] || fail "the gate changed the working tree"

git apply perfgate-out/baselines.patch
commit 'Apply the patch'
gate 1 --no-patch
summary_has 'placeholder'

reason='<b>the new loss</b> $(touch owned) `x`'
sed -i "s|TODO: why this is acceptable|$reason|" baselines/*/Story.Step.json
commit 'Give the reason'
gate 0 --no-patch
summary_has '**Worse**: `Story.Step`' 'peak_memory 16 KiB -> 32 KiB' "Reason: \`\` $reason \`\`"
[[ -z $(ls perfgate-out/evidence) ]] || fail "the evidence of an earlier run was left"
[[ ! -e owned ]] || fail "a user's text ran as a command"
