# Sourced by the other scripts: installs Debian packages that are missing.

# usage: as_root COMMAND...
as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# usage: need_packages PACKAGE...
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian-like system; assuming the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing ${missing[*]}" >&2
  # .ci/run has two scripts that may install at the same time.
  as_root flock "${BASH_SOURCE[0]}" apt-get update -qq >&2
  as_root flock "${BASH_SOURCE[0]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# usage: need_command COMMAND PACKAGE
need_command() {
  command -v "$1" >/dev/null || need_packages "$2"
}

need_build_tools() {
  need_command cc gcc
  need_command make make
  need_command cmake cmake
  need_packages libc6-dev
}
