# The manual: the API reference is current; links, paths and test names resolve; C samples run.
need_command python3 python3
need_packages libcmocka-dev
configure_tree unit
build_tree unit gyre_static

# Every check runs even if an earlier one fails, so that one run reports all errors.
failed=0
python3 scripts/api_reference.py --check || failed=1
python3 test/docs/check_links.py || failed=1
python3 test/docs/check_references_test.py || failed=1
python3 test/docs/check_references.py || failed=1
python3 test/docs/run_samples.py build/unit/libgyre.a || failed=1
((failed == 0))
