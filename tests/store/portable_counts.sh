# The committed counts hold on a CPU without AVX2, where many layers take other paths. No time is
# stored for such a machine, so nothing here rests on one.
# shellcheck shell=bash
set -euo pipefail
perfgate=$1 binary=$2

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!PERFGATE_@}"
cp -r "$(dirname "$0")"/../../baselines/cpu-* "$scratch"
ATEN_CPU_CAPABILITY=default ONEDNN_MAX_CPU_ISA=SSE41 "$perfgate" check "$binary" --device cpu \
  --filter '*TrainStep/gsm_*:*TrainStep/conv:*TrainStep/lstm' \
  --baselines "$scratch" --lock-dir "$scratch"
