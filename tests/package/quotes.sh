# The getting-started page shows the example's files as they are.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

page=$(<"$checkout/docs/getting-started.md")
for file in "$checkout"/examples/attention/{CMakeLists.txt,attention_perf.cpp} \
  "$checkout"/examples/words/{CMakeLists.txt,words_perf.cpp,words_bench.cpp}; do
  [[ $page == *"$(<"$file")"* ]] || fail "docs/getting-started.md does not quote $file"
done
