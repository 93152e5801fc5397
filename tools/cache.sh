# shellcheck shell=bash
# For the install-* scripts. Programs that tests need go into a cache outside the tree, and only if
# they are not there yet.

# Usage: install_once NAME INSTALLER PACKAGE...
# Unless the cache's folder NAME holds just these packages, calls INSTALLER FOLDER PACKAGE...
install_once() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/muster/$1 installer=$2
  shift 2
  [[ $(cat "$prefix/installed" 2>/dev/null) == "$*" ]] && return 0

  echo "Installing $* into $prefix" >&2
  rm -rf "$prefix"
  "$installer" "$prefix" "$@"
  echo "$*" >"$prefix/installed"
}

from_conda_forge() {
  local prefix=$1
  shift
  if ! command -v micromamba >/dev/null; then
    echo "That takes micromamba, which is not on PATH. It is one file: bin/micromamba in" \
      "conda-forge's package of that name. See \"Micromamba Installation\" in Mamba's manual." >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "$@" >/dev/null
}

from_npm() {
  local prefix=$1
  shift
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --no-update-notifier \
    "$@" >/dev/null
}
