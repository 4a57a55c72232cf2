# shellcheck shell=bash
# Installs from the archive, a clone and the package, and upgrades a cluster to PostgreSQL 18.

# shellcheck source=test/setup/versions.sh
. test/setup/versions.sh

need_packages git dpkg-dev
TEST_NEW_POSTGRES=$(conda_postgres 18)
export TEST_NEW_POSTGRES
exec test/run pytest test/release "$@"
