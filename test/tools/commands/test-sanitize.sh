# shellcheck shell=bash
# Runs the suites, or the test/run command that is given, under AddressSanitizer and UBSan.
# Only the extension is instrumented, so overruns within a block of palloc's go unseen.

# shellcheck source=test/tools/setup/sanitizers.sh
. test/tools/setup/sanitizers.sh

need_build_tools
export COPT="-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"

# shellcheck disable=SC2119
build_sanitizer_shim
TEST_SERVER_PRELOAD="$(gcc -print-file-name=libasan.so) $SHIM"
export TEST_SERVER_PRELOAD

# PostgreSQL frees nothing at exit, and its stack depth check needs the real stack.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1

[ $# != 0 ] || set -- test
test/run "$@"
