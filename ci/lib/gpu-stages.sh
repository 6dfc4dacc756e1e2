# The stages of ci/gpu-check. They run in the folder that is archived, and read `device`.
# shellcheck shell=bash

# Together they leave a half-hour loan 8 minutes for a rerun, and over 2 to start two machines.
declare -A stage_seconds=([tests]=570 [rates]=480 [tools]=110)

perfgate="$build_dir/bin/perfgate"
layers="$build_dir/bin/layers_perf"
with_deps=(env PERFGATE_DEVICE=cuda "$root/ci/with-deps") # A rehearsal builds the CUDA path too.
first_case=Linear.TrainStep
# The meters that are left off. Stacks cost each case one process more, and gate nothing.
without=stacks

on_a_card() { [[ $device == cuda && -z ${CI_ON_MOCK_GPU:-} ]]; }

# build TARGET...
build() {
  local target
  if [[ -d $pack_dir ]]; then
    step 'build GoogleTest' "$root/ci/lib/build-googletest" "$pack_dir/googletest" "$pack_googletest"
  fi
  step_within "$(seconds_left)" build "${with_deps[@]}" "$root/ci/build" perfgate_cli "$@"
  [[ $result == exit* ]] || return 0
  for target in perfgate_cli "$@"; do # One that does not compile must not cost the others.
    step "build $target" "${with_deps[@]}" "$root/ci/build" "$target"
  done
}

# run_tests SECONDS NAME FOLDER [VARIABLE=VALUE...] ctest [CTEST_ARGUMENT...]
run_tests() {
  step_within "$(at_most "$1")" "$2" "${with_deps[@]}" env "PERFGATE_DEVICE=$device" "${@:4}" \
    --test-dir "$build_dir/$3" --no-tests=error --output-on-failure
}

# record SECONDS NAME SHARDS ARGUMENT...: stores what is missing. While some case fails, it tries that
# again with more meters off. Later steps leave off those with which it succeeded.
record() {
  local off
  for off in stacks heap,stacks kernels,stacks heap,kernels,stacks; do
    [[ $off == *"${without%stacks}"* ]] || continue
    step_within "$(at_most "$1")" "record $2 without $off" "$root/ci/lib/record-in-shards" "$3" \
      "$perfgate" --missing --without "$off" --timeout 20 "${@:4}"
    [[ $result != passed ]] || without=$off
    [[ $result != passed && $(seconds_left) -gt 0 ]] || return 0
  done
}

stage_tests() {
  local cases
  build gpu_tests "${pre_merge_targets[@]}"
  ! on_a_card || step 'the card' nvidia-smi --query
  # One case shows whether some meter misbehaves on this card, before that can cost the others.
  record 60 "$first_case" 1 "$layers" --filter "$first_case" --baselines baselines --budget 10
  run_tests 45 "gate $first_case" perf_tests PERFGATE_STRICT=1 PERFGATE_BUDGET=4 "PERFGATE_FILTER=$first_case" \
    "PERFGATE_BASELINES=$work/baselines" "PERFGATE_JSON=$work/results/gate.json" \
    "PERFGATE_WITHOUT=$without" ctest --label-regex '^pre-merge$' --tests-regex "^$first_case\$"
  run_tests 45 'the device' tests/gpu ctest --label-regex '^gpu$' --exclude-regex '^Gpu(Gate|Hidden)'
  run_tests 120 'the gate' tests/gpu ctest --tests-regex '^GpuGate'

  # Three processes for each case are all that there is time for.
  record "$(seconds_left)" 'the tier' "$(($(job_count) < 8 ? 2 : 4))" "${pre_merge_binaries[@]}" \
    --baselines baselines --budget 3
  cases=$(for binary in "${pre_merge_binaries[@]}"; do "$binary" --gtest_list_tests; done |
    grep -c '^  ') || true
  say_in_table "The archive has $(find baselines -name '*.json' | wc -l) baselines, for $cases tests."
}

# A launch-bound step with a replay, and a compute-bound one without.
choose_cases() {
  cases=("$first_case" LargeOperator.Forward/mm)
  [[ $device == cuda ]] || cases[1]=Layers/Layer.TrainStep/conv
}

torch_python() { type -P "$deps_dir/wheel/bin/python" || echo python3; }

stage_rates() {
  # The pairs need the build behind these baselines, which an earlier command's machine has lost.
  local cases run gating=(--baselines rates-baselines --threshold 5%)
  build layers_perf
  choose_cases
  rm -rf rates-baselines
  record 60 'two cases' 1 "$layers" --filter "${cases[0]}:${cases[1]}" "${gating[@]}" --budget 20
  step_within "$(at_most 30)" torch.profiler "$(torch_python)" \
    "$root/ci/lib/profiler_agreement.py" rates-baselines "$device"
  # Each run gates twice, within its share of the time that is left, so that all ten are reached.
  for ((run = 0; run < 10; ++run)); do
    step_within "$(at_most 120)" "calibrate ${cases[run % 2]}" "$perfgate" calibrate "$layers" \
      --filter "${cases[run % 2]}" --runs 1 "${gating[@]}" --without "$without" \
      --budget $(($(seconds_left) / (11 - run) / 2 + 1)) --json "results/calibrate-${EPOCHREALTIME//[!0-9]/}.json"
  done
  step_within 5 'all calibrations' awk -f "$root/ci/lib/calibration_totals.awk" results/calibrate-*
}

run_nsight() {
  local tool extra=()
  # Its default holds the Tensor Cores' boost state, and older versions lack the flag.
  if have ncu && [[ $(ncu --help) == *--pipeline-boost-state* ]]; then
    echo '--pipeline-boost-state dynamic' >results/ncu.args
    extra=(--ncu-args-file results/ncu.args)
  fi
  for tool in ncu nsys; do
    ! have "$tool" || step "ops --$tool" "$perfgate" ops --catalogue mm --size small \
      --device "$device" "--$tool" "${extra[@]}" -o "results/$tool"
  done
}

stage_tools() {
  local cases mode timer=cuda-event
  [[ $device == cuda ]] || timer=host
  build layers_perf perfgate_ops_cli perfgate_replay layer_bench dpnn_tests
  choose_cases
  if [[ $device == cpu ]] || on_a_card; then # The mock computes nothing.
    run_tests 120 dpnn tests/dpnn ctest --tests-regex "^Dpnn.*/$device\$" --parallel 8
  fi
  step trace "$perfgate" check "$layers" --filter "$first_case" --baselines none \
    --without "$without" --trace-dir results/traces
  step replay "$perfgate" replay "results/traces/$first_case.json" --strict --device "$device" \
    --json results/replay.json
  for mode in discrete continuous continuous_events; do
    step "ops $mode" "$perfgate" ops --catalogue --size small -b --device "$device" \
      --exec-mode "$mode" --cuda-l2-cache off -o "results/ops-$mode"
  done
  step layer_bench "$build_dir/bin/layer_bench" --device "$device" --timer "$timer" \
    --batch_sizes 16 --num_runs 2 --num_repeats 2 --root results/layer_bench
  step compare "$perfgate" compare "$layers" "$layers" --strict --without "$without" \
    --filter "${cases[1]}" --json results/compare.json
  ! on_a_card || run_nsight
}
