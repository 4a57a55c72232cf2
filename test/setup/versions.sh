# shellcheck shell=bash
# Other versions of PostgreSQL, each with a current librdkafka, from conda-forge. Their PGXS passes
# flags that need a current compiler.

create_conda_postgres() {
	if ! command -v micromamba >/dev/null; then
		echo "this needs micromamba, to install PostgreSQL ${1##*-} from conda-forge" >&2
		return 1
	fi
	micromamba create --quiet --yes --prefix "$1" --channel conda-forge \
		"postgresql=${1##*-}" librdkafka jansson pcre2 libcurl zlib gcc

	# Some builds were configured on a C library that still had this header.
	echo '#include <locale.h>' >"$1/include/xlocale.h"
}

# Prints the settings, for env, that make test/run use that version.
conda_postgres() {
	local folder=$CACHE/postgresql-$1

	# Root's servers run as another user, who cannot read root's home.
	if [ "$(id -u)" = 0 ]; then
		folder=/var/cache/pg_kafka_sink/postgresql-$1
		mkdir -p "$(dirname "$folder")"
	fi
	fill_once "$folder" create_conda_postgres >&2 || return
	echo "PG_CONFIG=$folder/bin/pg_config"
	echo "PKG_CONFIG_PATH=$folder/lib/pkgconfig"
	echo "CC=$folder/bin/gcc"
}
