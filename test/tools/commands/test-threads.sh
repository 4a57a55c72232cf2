# shellcheck shell=bash
# Runs the tests that talk most to Kafka, or those that are given, under ThreadSanitizer.

# shellcheck source=test/tools/setup/sanitizers.sh
. test/tools/setup/sanitizers.sh

need_build_tools
export COPT="-O1 -fsanitize=thread -fno-omit-frame-pointer"

build_sanitizer_shim test/tools/setup/thread_sanitizer_shim.c
TEST_SERVER_PRELOAD="$SHIM $(gcc -print-file-name=libtsan.so)"
export TEST_SERVER_PRELOAD

# Only the extension is instrumented, so only its own reads and writes can be judged.
export TSAN_OPTIONS=ignore_interceptors_accesses=1:detect_deadlocks=0:report_mutex_bugs=0
TSAN_OPTIONS+=:report_signal_unsafe=0:report_thread_leaks=0:die_after_fork=0

[ $# != 0 ] || set -- test/delivery/test_{read_ahead,exactly_once,kafka_client,outages,topics}.py
test/run pytest "$@"
