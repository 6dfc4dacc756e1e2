# Runs steps against a deadline, on a machine that may be taken away at any moment. After each step
# there is one archive of all that the steps have left, and beside it a table of them.
# shellcheck shell=bash

stem='' work='' stage='' deadline=0 failures=0
readonly seconds_to_wind_up=8

# open_log STEM FOLDER: steps run in FOLDER, which starts as what STEM.tar.gz holds.
open_log() {
  stem=$1 work=$2
  [[ $stem != "$work"/* ]] || die "--out must lie outside $work, which every run empties"
  rm -rf "$work"
  mkdir -p "${stem%/*}" "$work/logs" "$work/results" || die "cannot write to ${stem%/*}"
  [[ ! -e $stem.tar.gz ]] || tar -xzf "$stem.tar.gz" -C "$work" ||
    die "$stem.tar.gz cannot be read; move it away, or choose another --out"
  cd "$work" || exit 2
  [[ -f table.txt ]] || row stage step result seconds 'last line of its log' >table.txt
}

row() { printf '%-6s %-46s %-9s %7s  %.150s\n' "$@"; }

say_in_table() { printf '%s\n' "$1" >>table.txt && publish; }

# publish [ROW]: ROW ends the table, but not for good.
publish() {
  tar -czf "$stem.partial" . && mv "$stem.partial" "$stem.tar.gz"
  { cat table.txt && printf %s "${1:+$1$'\n'}"; } >"$stem.partial" && mv "$stem.partial" "$stem.txt"
}

# begin_stage NAME SECONDS
begin_stage() { stage=$1 deadline=$((SECONDS + $2 - seconds_to_wind_up)); }

seconds_left() { echo $((deadline - SECONDS)); }

# at_most SECONDS: that many, or what is left.
at_most() { echo $(($1 < deadline - SECONDS ? $1 : deadline - SECONDS)); }

# Sets `log` to a file that no earlier step has used.
choose_log() {
  local earlier=(logs/*.log)
  [[ -e ${earlier[0]} ]] || earlier=()
  printf -v log 'logs/%03d-%s-%s.log' $((${#earlier[@]} + 1)) "$stage" "${1//[^[:alnum:]._]/-}"
}

# step_within SECONDS NAME COMMAND...: sets `result`, and never fails.
step_within() {
  local limit=$1 name=$2 started=$SECONDS code=0 log last=''
  result='no time'
  if ((limit > 0)); then
    say "$stage: $name"
    choose_log "$name"
    publish "$(row "$stage" "$name" 'cut off' '' '')"
    timeout --kill-after=3 "$limit" "${@:3}" </dev/null >"$log" 2>&1 || code=$?
    case $code in
      0) result=passed ;;
      124) result='timed out' ;;
      *) result="exit $code" ;;
    esac
    ((code == 0)) || tail -n 15 "$log" >&2
    last=$(sed -E '/^\s*$|^Total Test time|^Label Time|sec\*proc/d' "$log" | tail -n 1 | tr -d '[:cntrl:]')
  fi
  [[ $result == passed ]] || ((++failures))
  row "$stage" "$name" "$result" $((SECONDS - started)) "$last" >>table.txt
  publish
}

# step NAME COMMAND...: one that hangs leaves a third of the time to the others.
step() {
  local left
  left=$(seconds_left)
  step_within $((left > 30 ? left * 2 / 3 : left)) "$@"
}

close_log() {
  cat "$stem.txt"
  say "wrote $stem.tar.gz"
  exit $((failures > 0))
}
