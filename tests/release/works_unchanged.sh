# What the releases wrote and showed still works. Those of 0.1.0 (commit 23b2f14) are beside this
# file, and those of 0.2.0 (commit 9434803) in their folder. Never edit them.
# shellcheck shell=bash
set -euo pipefail
perfgate=$1 layers=$2 operators=$3
release=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!PERFGATE_@}" "${!GIT_@}"

# The Package tests build and gate the example project, which both releases had. To change it,
# give them a copy of this one.
(cd "$release/../.." && sha256sum --check --quiet "$release/example.sha256")

# reported CODE RESULT...
reported() {
  local code=0
  "$perfgate" report "${@:2}" --csv - || code=$?
  ((code == $1))
}
cd "$release/results"
{ reported 1 check.json && reported 0 ops.json && reported 0 ./*linear*.json; } >"$scratch/now.csv" || exit 1
diff expected.csv "$scratch/now.csv"

reported 1 ../0.2.0/results/check.json | diff ../0.2.0/results/expected.csv -

# 0.2.0 was the first to keep a history.
cd "$scratch"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
git init --quiet
git --work-tree "$release/0.2.0/history" add .
git update-ref refs/perfgate/history \
  "$(git -c user.name=test -c user.email=test@example.invalid commit-tree -m Runs "$(git write-tree)")"
(exec -a perfgate "$perfgate" history --json history.json)
diff "$release/0.2.0/expected-history.json" history.json

# Each baseline is found under the name that it had, and its counts hold. No noise reaches the threshold.
for stored in "$release/baselines" "$release/0.2.0/baselines"; do
  rm -rf baselines
  cp -r "$stored" .
  "$perfgate" check "$layers" "$operators" --device cpu --baselines baselines --lock-dir . \
    --filter 'Linear.TrainStep:*TrainStep/gsm_layernorm:*softmax*' --threshold 100000% --json results.json
  "$perfgate" report results.json --csv counts.csv >/dev/null
  diff -r "$stored" baselines
  torch=$(grep -oEm1 'cpu-torch[0-9.]+' counts.csv)
  compgen -G "baselines/$torch-*" >/dev/null || exit 77 # The release stored none for this LibTorch.
  (($(grep -c '"output_memory","bytes",pass' counts.csv) == 3))
done
