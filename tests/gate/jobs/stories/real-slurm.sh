# A night in two shards, on the cluster that ci/test-slurm has started.
source "${0%/*}/../project.sh" "$@"

night() { exits "$1" timeout 600 ci/pipeline/slurm/submit-nightly --device cpu --shards 2 "${@:2}"; }

edit my_nightly 'TESTS=A B C' THRESHOLD=100000
record --tier nightly
night 0
summary_has 'The nightly gate passed'
holds perfgate-out/results.json Story.A Story.B Story.C
holds perfgate-out/history.html Story.C
ls perfgate-out/shards-*/{shard-1-of-2.json,shard-2-of-2.json,1.log,2.log,merge.log} >/dev/null

edit my_nightly COPIES=1
night 1 --out "$sandbox/5%j" -- --partition=all
holds "$sandbox/5%j/summary.md" 'The nightly gate failed' 'aten::clone'

night 2 -- --partition=none
log_has 'sbatch refused the array'
