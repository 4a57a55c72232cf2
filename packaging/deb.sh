#!/usr/bin/env bash
# Packs an installed tree as a Debian package, in the current folder.
# usage: deb.sh TREE VERSION POSTGRESQL_MAJOR
set -euo pipefail

tree=$(realpath "$1") version=$2 major=$3
package=postgresql-$major-pg-kafka-sink
docs=$tree/usr/share/doc/$package
library=$(find "$tree" -name pg_kafka_sink.so)

mkdir -p "$docs" "$tree/DEBIAN"
cp -r README.md doc "$docs"
cp LICENSE "$docs/copyright"
strip --strip-unneeded "$library"

# dpkg-shlibdeps insists on a source package around it.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/debian"
echo "Source: pg-kafka-sink" >"$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps -O --warnings=0 "$library")

cat >"$tree/DEBIAN/control" <<EOF
Package: $package
Version: $version-1
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The pg_kafka_sink contributors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: load Kafka topics into PostgreSQL $major tables, exactly once
 Background workers consume Kafka topics, run each message through a chain of
 processors, and commit the rows together with their offsets.
EOF
chmod -R u=rwX,go=rX "$tree"
dpkg-deb --root-owner-group --build "$tree" .
