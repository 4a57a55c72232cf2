# shellcheck shell=bash
# Measures what overlapping calls gains, and what a local lookup costs.

need_build_tools
need_python
need_kafka
exec "$VENV/bin/python" -m bench.lookups "$@"
