# The stages of ci/gpu-check. They run in the folder that is archived, and read `device`.
# shellcheck shell=bash

perfgate="$build_dir/bin/perfgate"
layers="$build_dir/bin/layers_perf"
with_deps=(env PERFGATE_DEVICE=cuda "$root/ci/with-deps") # A rehearsal builds the CUDA path too.
# The rates are for a slowdown of 5%, so that is what every baseline here is recorded for.
gating=(--baselines baselines --threshold 5%)
first_case=Linear.TrainStep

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

# run_tests NAME FOLDER [VARIABLE=VALUE...] ctest [CTEST_ARGUMENT...]
run_tests() {
  step "$1" "${with_deps[@]}" env "PERFGATE_DEVICE=$device" "${@:3}" --test-dir "$build_dir/$2" \
    --no-tests=error --output-on-failure
}

record() {
  step "record $1" "$perfgate" record "$layers" --missing --filter "$1" "${gating[@]}"
}

stage_tests() {
  build gpu_tests layers_perf
  [[ $device == cpu ]] || step 'the card' nvidia-smi --query
  run_tests 'the device' tests/gpu ctest --exclude-regex '^Gpu(Gate|Hidden)'
  record "$first_case"
  run_tests "gate $first_case" perf_tests PERFGATE_STRICT=1 "PERFGATE_FILTER=$first_case" \
    "PERFGATE_BASELINES=$work/baselines" "PERFGATE_JSON=$work/results/gate.json" \
    ctest --label-regex '^pre-merge$' --tests-regex "^$first_case\$"
  run_tests 'the gate' tests/gpu ctest --tests-regex '^Gpu(Gate|Hidden)'
}

# Launch-bound, compute-bound and memory-bound steps, with a replay and without.
choose_cases() {
  if [[ $device == cuda ]]; then
    cases=("$first_case" LargeOperator.Forward/mm LargeLayer.TrainStep/gsm_linear
      LargeOperator.Forward/softmax LargeLayer.TrainStep/conv Layers/Layer.TrainStep/gsm_dpmha)
  else
    cases=("$first_case" Layers/Layer.TrainStep/{gsm_linear,conv,layernorm,embedding,gsm_dpmha})
  fi
}

calibrate() {
  step "calibrate $1" "$perfgate" calibrate "$layers" --filter "$1" --runs 2 "${gating[@]}" \
    --json "results/calibrate-${EPOCHREALTIME//[!0-9]/}.json"
}

torch_python() { type -P "$deps_dir/wheel/bin/python" || echo python3; }

stage_rates() {
  local cases name run started longest=0
  build layers_perf
  choose_cases
  for name in "${cases[@]}"; do # Each case is finished before the next, in case time runs out.
    record "$name"
    started=$SECONDS
    calibrate "$name"
    longest=$((SECONDS - started > longest ? SECONDS - started : longest))
    if [[ $name == "${cases[1]}" ]]; then
      step torch.profiler "$(torch_python)" "$root/ci/lib/profiler_agreement.py" baselines "$device"
    fi
  done
  for ((run = 0; run < 4 * ${#cases[@]} && $(seconds_left) > 2 * longest; ++run)); do
    calibrate "${cases[run % ${#cases[@]}]}"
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
  local cases mode timer=cuda-event dpnn_tests='^Dpnn.*/cuda$'
  [[ $device == cuda ]] || timer=host dpnn_tests='^Dpnn.*/cpu$'
  build layers_perf perfgate_ops_cli perfgate_replay layer_bench dpnn_tests
  choose_cases
  step compare "$perfgate" compare "$layers" "$layers" --strict \
    --filter "${cases[0]}:${cases[1]}" --json results/compare.json
  run_tests dpnn tests/dpnn ctest --tests-regex "$dpnn_tests" --parallel 4
  step 'private steps' "$perfgate" check "$layers" --filter 'PrivateStep.*' --baselines baselines \
    --device "$device" --json results/private-steps.json
  step trace "$perfgate" check "$layers" --filter "$first_case" --baselines baselines \
    --trace-dir results/traces
  step replay "$perfgate" replay "results/traces/$first_case.json" --strict --device "$device" \
    --json results/replay.json
  for mode in discrete continuous continuous_events; do
    step "ops $mode" "$perfgate" ops --catalogue --size small -b --device "$device" \
      --exec-mode "$mode" --cuda-l2-cache off -o "results/ops-$mode"
  done
  step layer_bench "$build_dir/bin/layer_bench" --device "$device" --timer "$timer" \
    --batch_sizes 16 --num_runs 2 --num_repeats 2 --root results/layer_bench
  [[ $device == cpu ]] || run_nsight
}
