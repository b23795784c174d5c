# Hand-offs between threads under ThreadSanitizer, with few threads and many, on one CPU and on two.
need_packages libcmocka-dev
configure_tree tsan -DCMAKE_BUILD_TYPE=Debug -DGYRE_SANITIZE=thread
build_tree tsan stress
hand_offs=250000
[[ -z ${GYRE_TEST_LONG+set} ]] || hand_offs=25000000

# usage: run_stress CPUS WORKERS LOOPS [MOCK_CPUS]
run_stress() {
  TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS-}" build/tsan/test/stress/stress $hand_offs "$@"
}

for cpus in 1 2; do
  run_stress $cpus 4 3
  run_stress $cpus 64 16
  run_stress $cpus 64 16 64
done
