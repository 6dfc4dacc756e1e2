# A comparison is not green because it had nothing to compare, nor held up by a leaking base.
source "${0%/*}/../project.sh" "$@"

edit my_perf LEAK=yes THRESHOLD=50000
git switch --quiet --create mended
edit my_perf LEAK= THRESHOLD=100000
gate 1
holds perfgate-out/results.json '"name":"time"'
summary_has 'threshold 50000% -> 100000%'
git apply perfgate-out/baselines.patch
sed -i 's/TODO: why this is acceptable/it is noisy/' baselines/reasons/*
gate 0

edit my_perf TESTS=Renamed
gate 2
summary_has 'nothing was compared' '**Removed**: `Story.Step`'

git switch --quiet main
edit my_perf SKIP=licence
gate 3
summary_has 'Every case was skipped'
