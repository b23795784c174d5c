# Sourced by scripts/test, for its suites: builds and tests a tree under build/.

# usage: configure_tree NAME [CMAKE_OPTION...]
configure_tree() {
  need_command ninja ninja-build
  cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DGYRE_WERROR=ON "${@:2}" >/dev/null
}

# usage: build_tree NAME [TARGET...]
build_tree() {
  echo "Building build/$1"
  ninja -C "build/$1" --quiet "${@:2}"
}

# usage: test_tree NAME [CTEST_OPTION...]
# Most tests spend their time waiting, so more run at once than there are CPUs.
test_tree() {
  (cd "build/$1" && ctest --parallel $((2 * $(nproc))) --output-on-failure --no-tests=error "${@:2}")
}

# usage: check_layers NAME [NM_PROGRAM]
# Checks the dependency order on the undefined symbols of the objects in the tree's libgyre.a. Ninja
# lists them, because the tree may also hold objects of files that have since been moved.
check_layers() {
  local objects
  objects=$(ninja -C "build/$1" -t inputs libgyre.a | grep '\.\(o\|obj\)$')
  mapfile -t objects <<<"$objects"
  python3 scripts/layers.py --nm "${2:-nm}" "${objects[@]/#/build/$1/}"
}

# usage: run_cmocka_tests NAME [CMAKE_OPTION...]
run_cmocka_tests() {
  need_packages libcmocka-dev
  configure_tree "$@"
  build_tree "$1" cmocka_tests
  test_tree "$1" --label-regex cmocka
}

# usage: run_on_poller POLLER
# The pollers share a tree, since only a few files differ between them. It is not optimized.
run_on_poller() {
  need_packages libcmocka-dev
  need_command python3 python3
  need_command curl curl
  configure_tree pollers -DCMAKE_BUILD_TYPE=None -DGYRE_GENERIC=ON "-DGYRE_POLLER=$1"
  build_tree pollers
  check_layers pollers
  test_tree pollers
}
