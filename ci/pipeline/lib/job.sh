# The jobs are commands of perfgate, which the project's own build may have to make first.
# shellcheck shell=bash
set -euo pipefail
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
declare -A option=()
operands=()

die() {
  printf '%s: error: %s\n' "${0##*/}" "${*//[[:cntrl:]]/ }" >&2
  exit 2
}

setting() { git config --file "$top/ci/perfgate.ini" --no-includes --get-all "perfgate.$1"; }
build() { (cd "$top" && unset "${!PERFGATE_@}" && PERFGATE_DEVICE=${option[device]:-} bash -eo pipefail -c "$1" </dev/null); }

# require_untracked FOLDER NAME...
require_untracked() {
  local tracked
  tracked=$(git -C "$1" --literal-pathspecs ls-files -- "${@:2}" 2>/dev/null) || true
  [[ -z $tracked ]] || die "--out $1: the job would replace ${tracked%%$'\n'*}, which git tracks; give another"
}

# read_options NAMES ARGUMENT...: puts the value of each --name in `option`, and the other words in `operands`.
read_options() {
  local valid=$1 name && shift
  while (($#)); do
    case $1 in
      -h | --help) sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" && exit ;;
      --) operands+=("${@:2}") && break ;;
      --no-*) option[${1#--}]=yes ;;
      --?*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
      --*) option[${1#--}]=${2:-} && { (($# < 2)) || shift; } ;;
      *) operands+=("$1") ;;
    esac
    shift
  done
  [[ -z $valid ]] || for name in "${!option[@]}"; do [[ $name =~ ^($valid)$ ]] || die "unknown option '--$name'"; done
  top=$(git rev-parse --show-toplevel) || die "run this inside the project's git repository"
}

# run_job COMMAND ARGUMENT...
run_job() {
  local program commands out stale failure='ci/perfgate.ini cannot be read, or its program is not there; a build command with ; or # must be in double quotes'
  read_options '' "$@"
  out=${option[out]:-perfgate-out}
  # If the build fails or is killed, a later job must not take an earlier run's files for this one's.
  case $1 in
    pre-merge) stale=(results.json baselines.patch review.md) ;;
    nightly-shard) stale=("shard-${option[shard]:-}.json") && stale=("${stale[0]//\//-of-}") ;;
    nightly-merge) stale=(results.json history.html) ;;
    update-baselines) stale=(results.json baselines.patch runner-class) ;;
    *) stale=(baselines.patch review.md) ;;
  esac
  [[ $1 != propose-baselines || ! -e $out/runner-class ]] || die "--out holds a recording; give another"
  require_untracked "$out" "${stale[@]}" summary.md junit.xml report.html report.md
  rm -f -- "${stale[@]/#/"$out"/}"
  program=$(setting program | tail -n 1) || program=perfgate
  [[ $program != [!/]*/* ]] || program=$top/$program
  if [[ -z ${option[no-build]:-} ]] && { [[ $program == */* ]] || ! hash "$program" 2>/dev/null; }; then
    commands=$(setting build-program) || { commands=$(setting build) && set -- "$@" --no-build; } || true
    build "$commands" || program='' failure='the build failed; the log says why'
  fi
  ! command -v "$program" >/dev/null || exec "$program" "$@"
  [[ -d $out ]] || { mkdir -p -- "$out" && echo '*' >"$out/.gitignore"; }
  rm -f -- "$out"/{junit.xml,report.html,report.md}
  echo "**Error:** $failure" >"$out/summary.md"
  die "$failure"
}
