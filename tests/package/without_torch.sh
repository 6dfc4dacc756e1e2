# With no LibTorch in reach, perfgate builds and installs, and getting started's two paths for plain C++
# lead to a red with its function, its commit and its history.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

"${CXX:-c++}" -E -x c++ - <<<'#include <benchmark/benchmark.h>' >/dev/null || exit 77
no_torch=(-C "$own_build/tests/package/initial_cache.cmake" -DCMAKE_DISABLE_FIND_PACKAGE_{Torch,OpenSSL,ZLIB}"=ON")
exits 0 cmake -S "$checkout" -B "$scratch/build" -G "$generator" "${no_torch[@]}" \
  -DPERFGATE_WITH_TORCH=OFF -DPERFGATE_BUILD_TESTS=OFF
exits 0 cmake --build "$scratch/build" --config Release --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}"
exits 0 cmake --install "$scratch/build" --config Release --prefix "$scratch/installed"
rm -r "$scratch/build"
export PATH=$scratch/installed/bin:$PATH PERFGATE_THRESHOLD=200% PERFGATE_BUDGET=0.001
unset PERFGATE_STRICT
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
commit() { git add --all && git -c user.name=test -c user.email=test@example.invalid commit --quiet -m "$1"; }

cp -r "$checkout/examples/words" "$project"
cd "$project"
mkdir ci baselines
echo '{"schema_version": 1, "threshold": "80%"}' >baselines/perfgate.json
printf 'cmake -B build -DCMAKE_BUILD_TYPE=Release%s\ncmake --build build --parallel 2\n' \
  "$(printf ' %q' "${no_torch[@]}")" >build.sh
cat >ci/perfgate.ini <<'END'
[perfgate]
version = 1
build = bash -e build.sh
pre-merge = build/words_perf
pre-merge = build/words_bench
END
git init --quiet --initial-branch main
exits 0 bash -e build.sh
exits 1 grep -i torch <(ldd build/words_perf build/words_bench)
exits 0 perfgate record build/words_perf build/words_bench
exits 0 run_ctest
commit Begin
exits 0 perfgate check build/words_perf build/words_bench --json "$scratch/night.json"
exits 0 perfgate history add "$scratch/night.json"
exits 0 perfgate history --json "$scratch/history.json"
for name in Words.Count BM_Count/4096; do
  exits 0 grep -F "$name" "$scratch/history.json"
done

git switch --quiet --create slower
edit='letter = std::tolower(letter, std::locale());'
grep -qF "$edit" "$checkout/docs/getting-started.md" || fail "getting started has another edit"
folding="letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;"
replace words.cpp "$folding" "$edit"
commit "Follow the locale"
export PERFGATE_THRESHOLD=80% # The edit triples the time.
exits 1 perfgate pre-merge --device cpu --base main --no-patch
for name in Words.Count BM_Count/4096; do
  said "$name: regressed"
done
said "cause: fold_case in words_perf"
said "cause: fold_case in words_bench"
exits 8 run_ctest -R BM_Count/4096

for name in Words.Count BM_Count/4096; do
  exits 0 perfgate bisect main HEAD --filter "$name"
  said "$name changed in $(git rev-parse HEAD): Follow the locale"
done

if [[ -n ${CI_NEWEST_BENCHMARK:-} ]]; then
  exits 0 cmake -B build "-Dbenchmark_DIR=$CI_NEWEST_BENCHMARK/lib/cmake/benchmark"
  git switch --quiet main
  exits 0 cmake --build build --parallel 2
  exits 0 grep -F "$CI_NEWEST_BENCHMARK/lib/libbenchmark" <(ldd build/words_bench)
  exits 0 perfgate record build/words_bench
  replace words.cpp "$folding" "$edit"
  exits 0 cmake --build build --parallel 2
  exits 1 perfgate check build/words_bench
  said "BM_Count/4096: regressed"
fi
