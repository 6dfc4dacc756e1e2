# A team's repository in a scratch folder, with the pipeline scripts copied in. A story sources this
# with two arguments: the perfgate program and the binary of cases.cpp.
# shellcheck shell=bash
set -euo pipefail

perfgate=$1 cases=$2
templates=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../../ci/pipeline" && pwd)
sandbox=$(mktemp -d -t "perfgate's story-XXXXXX")
trap 'rm -rf "$sandbox"' EXIT
unset "${!PERFGATE_@}" "${!GIT_@}" "${!GTEST_@}" ONEDNN_MAX_CPU_ISA SKIP LEAK GITHUB_SHA CI_COMMIT_SHA BUILDKITE_COMMIT
export PERFGATE_LOCK_DIR=$sandbox PERFGATE_CACHE_DIR=$sandbox/cache TMPDIR=$sandbox
export GIT_CONFIG_GLOBAL=$sandbox/gitconfig GIT_CONFIG_NOSYSTEM=1
git config --global user.name Test
git config --global user.email test@example.invalid

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]}: $*"
  tail -n 200 "$sandbox/log" perfgate-out/summary.md | tr '[]' '()'
  exit 1
}

# exits CODE COMMAND...
exits() {
  local status=0
  "${@:2}" >"$sandbox/log" 2>&1 || status=$?
  ((status == $1)) || fail "exit code $status, not $1, from: ${*:2}"
}

# holds FILE TEXT...
holds() {
  local text
  for text in "${@:2}"; do grep -qF -- "$text" "$1" || fail "$1 lacks: $text"; done
}
lacks() { ! grep -qF -- "$2" "$1" || fail "$1 has: $2"; }
summary_has() { holds perfgate-out/summary.md "$@"; }
log_has() { holds "$sandbox/log" "$@"; }

commit() { git add --all && git commit --quiet --allow-empty --message "$1"; }

# edit BINARY VARIABLE=VALUE...: commits a change to the source of my_perf or my_nightly.
edit() {
  printf 'export %q\n' "${@:2}" >>"src/$1"
  commit "Edit $1"
}

# gate CODE [OPTION...]
gate() { exits "$1" ci/pipeline/pre-merge --device cpu --base main "${@:2}"; }

# record [OPTION...]: updates this class's baselines, and commits them.
record() {
  exits 0 ci/pipeline/update-baselines --device cpu --out "$sandbox/recording" "$@"
  git apply "$sandbox/recording/baselines.patch"
  commit Record
}

# A cap on the instruction set makes this machine another class of runner.
on_other_class() { ONEDNN_MAX_CPU_ISA=SSE41 "$@"; }

git init --quiet --initial-branch=main "$sandbox/project"
cd "$sandbox/project"
mkdir ci src
cp -R "$templates" ci/pipeline
echo /build/ >.gitignore
# Times must more than double to fail, and the stories make them six times as long.
echo 'export WORK=1 COPIES=0 THRESHOLD=200' | tee src/my_perf >src/my_nightly
cat >build.sh <<END
mkdir -p build
ln -sf ${perfgate@Q} build/perfgate
ln -sf ${cases@Q} build/cases
for name in my_perf my_nightly; do
  { echo '#!/usr/bin/env bash'; cat src/\$name; echo 'exec "\${0%/*}/cases" "\$@"'; } >build/\$name
  chmod +x build/\$name
done
END
cat >ci/perfgate.ini <<END
[perfgate]
version = 1
build = bash build.sh
program = build/perfgate
pre-merge = build/my_perf
nightly = build/my_nightly
END
edit my_perf TESTS=Step
edit my_nightly TESTS=Large
