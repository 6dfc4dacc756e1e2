# What a branch takes out of the gate needs a reason, which its patch has a place for.
source "${0%/*}/../project.sh" "$@"

edit my_perf 'TESTS=Step Moved' THRESHOLD=50000
on_other_class record --tier pre-merge
record --tier pre-merge
class=$(<"$sandbox/recording/runner-class")
sed 's/Story.Moved/Story.Gone/' "baselines/$class/Story.Moved.json" >"baselines/$class/Story.Gone.json"
commit 'Add a case'

git switch --quiet --create lenient
edit my_perf TESTS=Step THRESHOLD=100000
edit my_nightly 'TESTS=Large Moved'
gate 1
summary_has '**Removed**: `Story.Gone`' '**Moved to the nightly tier**: `Story.Moved`' \
  '`Story.Step`: `threshold 50000% -> 100000%`'
summary_has 'more lenient with no reason'

# Recorded together with the nightly tier, the moved case keeps its baseline.
exits 0 ci/pipeline/update-baselines --device cpu --tier all --filter Story.Moved --out "$sandbox/all"
holds "$sandbox/all/baselines.patch" "+++ b/baselines/$class/Story.Moved.json" '+  "binary": "my_nightly"'

git apply perfgate-out/baselines.patch
[[ $(ls "baselines/$class") == Story.Step.json ]] || fail "the patch did not prune"
git diff -- "baselines/$class/Story.Step.json" >"$sandbox/diff"
holds "$sandbox/diff" '"threshold_percent": 100000'
lacks "$sandbox/diff" '+  "recorded"'
gate 1 --no-patch
summary_has 'placeholder'
sed -i 's/TODO: why this is acceptable/too slow for a merge/' baselines/reasons/*
gate 0 --no-patch
summary_has '**Removed**: `Story.Gone`. Reason: `too slow for a merge`'

# `record` gives the same reasons, on any number of runners.
git checkout --quiet baselines
git clean --quiet --force baselines
exits 0 ci/pipeline/update-baselines --device cpu --reason 'not needed' --out "$sandbox/both/one"
on_other_class exits 0 ci/pipeline/update-baselines --device cpu --reason 'not needed' --out "$sandbox/both/other"
exits 0 ci/pipeline/propose-baselines "$sandbox/both"
git apply perfgate-out/baselines.patch
gate 0 --no-patch
summary_has '`threshold 50000% -> 100000%`. Reason: `not needed`'
