# Runs clang-tidy once on each unit of sources, with the CPU build's command or else the CUDA build's.
# shellcheck shell=bash

tidy_dir="$build_dir/lint"

# configure_for_tidy ROUTE
configure_for_tidy() {
  CI_DEPS=$1 CI_BUILD_DIR="$tidy_dir/$1" "$root/ci/build" --configure-only \
    -DPERFGATE_BUILD_BENCHMARKS=ON -DPERFGATE_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python_tools" >&2
}

# tidy_one UNIT: holds back the output, so that parallel runs do not interleave.
tidy_one() {
  local output
  output=$("$lint_bin/clang-tidy" --quiet --config-file=.clang-tidy -p "$tidy_dir" "$1" 2>&1) || {
    printf '%s\n' "$output"
    return 1
  }
}

# tidy -- SOURCE...
tidy() {
  local route databases=() unbuilt
  shift
  require_google_benchmark
  for route in conda-cpu wheel; do
    configure_for_tidy "$route" || return
    databases+=(--database "$tidy_dir/$route/compile_commands.json")
    unbuilt=$("$lint_bin/python" "$root/ci/lib/select_commands.py" "${databases[@]}" \
      --output "$tidy_dir/compile_commands.json" --units "$tidy_dir/units" "$@") || return
    [[ -n $unbuilt ]] || break
  done
  if [[ -n $unbuilt ]]; then
    say "no CMake target compiles these, so they cannot be linted: ${unbuilt//$'\n'/ }"
    return 1
  fi

  export -f tidy_one
  export tidy_dir lint_bin
  # shellcheck disable=SC2016 # $1 belongs to the inner shell.
  xargs -0 -n 1 -P "$(job_count)" bash -c 'tidy_one "$1"' tidy <"$tidy_dir/units"
}
