# The pack: every dependency besides LibTorch and CUDA, as headers, sources and static libraries, for a
# machine with no network. It is made from Debian's or Ubuntu's packages, and is a CMake prefix.
# shellcheck shell=bash

pack_dir=$(realpath -m "${CI_PACK_DIR:-$deps_dir/gpu-pack}")
pack_googletest=$build_dir/googletest

# Prints the top-level entries of Boost that the project's includes reach. Whole libraries are
# packed because another compiler or standard library picks other headers within them.
boost_entries() {
  {
    echo '#include <boost/math/distributions.hpp>'
    grep -rhE '^#include <boost/' "$root"/{framework,src,perf_tests,tests} || true
  } | c++ -std=c++20 -M -x c++ - | grep -oE '/usr/include/boost/[^/ ]+' | sort -u
}

# pack_libdw FOLDER: its libdw.a is a linker script, which brings in all that the real one needs.
pack_libdw() {
  local name archive archives=()
  cp -RL /usr/include/elfutils /usr/include/{dwarf,gelf,libelf}.h "$1/include"
  for name in dw elf lzma bz2 zstd z; do
    archive=$(c++ -print-file-name="lib$name.a")
    [[ ! -f $archive ]] || { cp -L "$archive" "$1/lib/dw-$name.a" && archives+=("dw-$name.a"); }
  done
  echo "GROUP(${archives[*]})" >"$1/lib/libdw.a"
}

make_pack() {
  local packages=(g++ googletest nlohmann-json3-dev libcli11-dev libfmt-dev libboost-dev zlib1g-dev
    libssl-dev libdw-dev liblzma-dev libbz2-dev)
  local entries boost config
  dpkg-query --show --showformat='${Status}\n' "${packages[@]}" 2>&1 |
    awk '!/ok installed/ { exit 1 }' || apt_install "${packages[@]}"
  [[ ! -e $pack_dir || -d $pack_dir/googletest ]] ||
    die "$pack_dir exists and is not a pack; set CI_PACK_DIR to a new folder"

  local staging="$pack_dir.partial"
  rm -rf "$staging"
  mkdir -p "$staging/include/boost" "$staging/lib" "$staging/share/cmake"
  cp -RL /usr/src/googletest "$staging"
  cp -RL /usr/include/nlohmann /usr/include/{CLI,fmt} /usr/include/{zlib,zconf}.h "$staging/include"
  cp -RL /usr/include/openssl "/usr/include/$(c++ -print-multiarch)/openssl" "$staging/include"
  cp -L "$(c++ -print-file-name=libz.a)" "$(c++ -print-file-name=libcrypto.a)" "$staging/lib"
  pack_libdw "$staging"
  entries=$(boost_entries)
  mapfile -t boost <<<"$entries"
  cp -RL "${boost[@]}" "$staging/include/boost"
  for config in nlohmann_json CLI11; do
    cp -RL "/usr/share/cmake/$config" "$staging/share/cmake"
  done
  # Debian's own package file for fmt insists on the compiled library, which is not used.
  mkdir "$staging/share/cmake/fmt"
  cp "$(dirname "$(c++ -print-file-name=libz.a)")/cmake/fmt/fmt-config-version.cmake" \
    "$root/ci/lib/fmt-config.cmake" "$staging/share/cmake/fmt"
  rm -rf "$pack_dir"
  mv "$staging" "$pack_dir"
  say "packed $(du -sh --apparent-size "$pack_dir" | cut -f1) into $pack_dir"
}

# Makes the pack findable, and its GoogleTest once ci/lib/build-googletest has built it.
find_pack() {
  prepend CMAKE_PREFIX_PATH "$pack_dir"
  prepend CMAKE_PREFIX_PATH "$pack_googletest"
}
