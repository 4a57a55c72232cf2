# shellcheck shell=bash

# Sets SHIM, a library to preload beside a sanitizer's.  Arguments: more sources for it.
build_sanitizer_shim() {
	SHIM=$(mktemp --suffix=.so)
	trap 'rm -f "$SHIM"' EXIT

	# A preloaded sanitizer starts inside another library's newlocale(). If it then fails to find
	# this symbol, its call of dlerror() breaks the C library's locale lock, and the server hangs.
	echo 'char *swift_demangle(void) { return 0; }' | gcc -shared -fPIC -xc - "$@" -o "$SHIM"
	chmod a+r "$SHIM"
}
