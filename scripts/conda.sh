# Sourced by the other scripts: makes environments of conda-forge packages with micromamba.

# usage: conda_environment NAME PACKAGE...
# Prints the prefix of an environment that holds the packages. It lives in build/conda/NAME, or in
# $GYRE_CONDA_ROOT/NAME, and is reused for as long as the same packages are asked for.
conda_environment() (
  if (($# < 2)) || [[ ! $1 =~ ^[[:alnum:]][[:alnum:]._-]*$ ]]; then
    echo "usage: conda_environment NAME PACKAGE..." >&2
    return 2
  fi
  local root=${GYRE_CONDA_ROOT:-$(dirname "${BASH_SOURCE[0]}")/../build/conda}
  local prefix
  prefix=$(realpath -m "$root/$1") || return
  shift

  # .ci/run has two scripts that may ask for one environment at the same time.
  exec 9<"${BASH_SOURCE[0]}"
  flock 9

  # Written last, so that an interrupted install is never reused.
  local stamp=$prefix/.gyre-packages
  if [[ ! -f $stamp || $(<"$stamp") != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "micromamba is not on PATH; it is needed to install from conda-forge: $*" >&2
      return 1
    fi
    echo "Installing $* from conda-forge in $prefix" >&2
    if ! micromamba create --yes --quiet --prefix "$prefix" --override-channels \
      --channel conda-forge "$@" >&2; then
      echo "Could not install from conda-forge: $*" >&2
      return 1
    fi
    echo "$*" >"$stamp" || return
  fi
  echo "$prefix"
)

# Prints the prefix of zig, which has the headers of macOS, FreeBSD and NetBSD.
zig_environment() {
  conda_environment zig zig=0.15
}
