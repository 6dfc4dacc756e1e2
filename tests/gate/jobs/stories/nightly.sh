# Shards merge to the cases of one run, and a missing one is an error. Slurm is a stand-in.
source "${0%/*}/../project.sh" "$@"

edit my_nightly 'TESTS=A B C' THRESHOLD=100000
mkdir "$sandbox/bin"
cat >"$sandbox/bin/sbatch" <<'END'
#!/usr/bin/env bash
tasks=0
while [[ $1 == --* ]]; do
  [[ $1 != --array=* ]] || tasks=${1##*-}
  [[ $1 != --dependency=* || $1 == --dependency=afterany:77 ]] || exit 9
  shift
done
cp "$1" "$TMPDIR/spooled"
((tasks > 0)) || exec bash "$TMPDIR/spooled" "${@:2}"
for ((task = 1; task <= tasks; ++task)); do
  SLURM_ARRAY_TASK_ID=$task bash "$TMPDIR/spooled" "${@:2}" >&2
done
echo '77;cluster'
END
chmod +x "$sandbox/bin/sbatch"

names() { grep -o '"test": "[^"]*"' "$1" | sort; }

# With no stored times, a strict night is undecided.
PATH=$sandbox/bin:$PATH exits 3 ci/pipeline/slurm/submit-nightly --device cpu --shards 2
summary_has 'could not be judged'
holds perfgate-out/history.html Story.C
exits 3 ci/pipeline/nightly-shard --device cpu --shard 1/1 --out "$sandbox/whole"
[[ $(names perfgate-out/results.json) == "$(names "$sandbox/whole/shard-1-of-1.json")" ]] ||
  fail "the shards and the whole run have other cases"
(($(names perfgate-out/results.json | wc -l) == 3)) || fail "the shards lost a case"

# After a build that fails, last night's shard is not there to stand in.
echo false >>build.sh
exits 2 ci/pipeline/nightly-shard --device cpu --shard 1/1 --out "$sandbox/whole"
git checkout --quiet build.sh
exits 2 ci/pipeline/nightly-merge "$sandbox/whole"
summary_has 'every shard is missing'

rm perfgate-out/shards-*/shard-2-of-2.json
exits 2 ci/pipeline/nightly-merge perfgate-out
summary_has missing
exits 2 ci/pipeline/nightly-merge src
summary_has 'every shard is missing'

# An sbatch that takes the array and refuses the merge.
cat >"$sandbox/bin/sbatch" <<'END'
#!/usr/bin/env bash
[[ $1 == --parsable ]] && printf '%s\n' "$@" >"$TMPDIR/asked" && echo 78
END
submit() {
  PATH=$sandbox/bin:$PATH exits 2 ci/pipeline/slurm/submit-nightly --device cuda --shards 2 "$@"
}
# shellcheck disable=SC2016
echo 'echo "$PERFGATE_DEVICE" >"$TMPDIR/built-for"' >>build.sh
submit --out "$sandbox/5%j" -- --partition=gpu --gres=scratch:1
log_has 'once job 78 has ended'
holds "$sandbox/asked" --gpus=1 '/5%%j/shards-'
holds "$sandbox/built-for" cuda
submit -- --gres=gpu:h100:1
lacks "$sandbox/asked" --gpus
