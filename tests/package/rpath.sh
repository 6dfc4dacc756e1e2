# With the option that the getting-started page gives, installed programs find a LibTorch that lies
# inside the clone, as the one in .deps does.
# shellcheck shell=bash source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

exits 0 cmake -S "$checkout" -B "$scratch/build" -G "$generator" \
  -C "$own_build/tests/package/initial_cache.cmake" \
  -DPERFGATE_BUILD_TESTS=OFF -DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON
for program in perfgate-ops perfgate-replay; do
  exits 0 grep -A 2 -F "FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/$program\"" \
    "$scratch/build/cmake_install.cmake"
  grep -F NEW_RPATH "$log" | grep -F "$torch_libraries" || fail "$program would not find LibTorch"
done
