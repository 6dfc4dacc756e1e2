# The three installers (conda, pip, apt), and the rule that makes an install safe to interrupt.
# shellcheck shell=bash

require_online() {
  [[ -z ${CI_OFFLINE:-} ]] || die "CI_OFFLINE is set, and this is not installed: $*"
}

# install_once FOLDER FUNCTION ARGUMENT...: calls FUNCTION FOLDER ARGUMENT... to fill FOLDER,
# unless that has already succeeded with the same arguments. The stamp is written last, so an
# interrupted install starts again from nothing; the lock makes parallel jobs wait for each other.
install_once() {
  local folder=$1 installer=$2
  shift 2
  # Environments hold absolute paths, so one that was moved does not count as installed.
  local stamp="$folder/.installed" wanted="$folder $*" lock
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return

  require_online "$folder"
  mkdir -p "${folder%/*}"
  exec {lock}>"$folder.lock"
  flock "$lock"
  if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
    say "installing into $folder: $*"
    rm -f "$stamp"
    rm -rf "$folder"
    "$installer" "$folder" "$@" >&2 || die "could not install $folder; run again to retry"
    printf '%s\n' "$wanted" >"$stamp"
  fi
  exec {lock}>&-
}

# Prints the path of a conda client, or fails.
conda_client() { type -P micromamba || type -P mamba || type -P conda; }

# conda_create FOLDER PACKAGE...
conda_create() {
  local client
  client=$(conda_client) || die "micromamba, mamba or conda must be on PATH to install $1"
  "$client" create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# venv_create FOLDER REQUIREMENT...
venv_create() {
  python3 -c 'import ensurepip, venv' 2>/dev/null || apt_install python3 python3-venv
  python3 -m venv "$1" &&
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check "${@:2}"
}

# apt_install PACKAGE...
apt_install() {
  require_online "$@"
  have apt-get || die "install your distribution's equivalents of these Debian packages: $*." \
    "Or put micromamba, mamba or conda on PATH and leave CI_DEPS unset"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    have sudo || die "there is no sudo; as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "installing with apt: $*"
  "${apt[@]}" update >&2 || say "apt-get update failed; trying with the lists at hand"
  "${apt[@]}" install --yes --no-install-recommends "$@" >&2 || die "apt could not install: $*"
}

# Sets python_tools to an interpreter that can build the pip package, and lint and test it.
require_python_tools() {
  python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    apt_install python3-dev
  install_once "$deps_dir/python" venv_create "${python_tool_packages[@]}"
  python_tools=$deps_dir/python/bin/python
}

# Only benchmarks/ and one folder of tests need it, so no route installs it.
require_google_benchmark() {
  "${CXX:-c++}" -E -x c++ - <<<'#include <benchmark/benchmark.h>' &>/dev/null ||
    apt_install libbenchmark-dev
}
