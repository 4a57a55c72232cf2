"""Runs `make installcheck` on a scratch cluster, for the named tests or all of sql/ and specs/."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from harness.data.numbered import numbered
from harness.install.build import build_for_tests, pg_config
from harness.install.installation import private_installation
from harness.servers.broker import running_broker
from harness.servers.kafka import Kafka
from harness.servers.postgres import running_postgres
from harness.servers.server_log import signs_of_trouble
from harness.system import CHECKOUT, scratch_folder

_NEEDS_KAFKA = "concurrent_seek"


def _names(pattern: str) -> list[str]:
    return sorted(path.stem for path in CHECKOUT.glob(pattern))


def _isolation_tester() -> Path:
    return Path(pg_config("pgxs")).parents[1] / "test" / "isolation" / "pg_isolation_regress"


@contextmanager
def _kafka_settings() -> Iterator[dict[str, str]]:
    with ExitStack() as stack:
        address = os.environ.get("TEST_KAFKA_BROKERS")
        kafka = Kafka(address) if address else stack.enter_context(running_broker())
        stack.callback(kafka.delete_own_topics)
        topic = kafka.create_topic()
        topic.produce(numbered(range(10)))
        yield {"test.brokers": kafka.address, "test.topic": topic.name}


def main(names: list[str]) -> int:
    all_specs = _names("specs/*.spec")
    names = names or _names("sql/*.sql") + all_specs
    specs = [name for name in names if name in all_specs]
    if specs and not (tester := _isolation_tester()).exists():
        print(f"skipped {', '.join(specs)}: this PostgreSQL has no {tester}", flush=True)
        specs = []
    build = build_for_tests()
    with (
        private_installation(build) as installation,
        _kafka_settings() if _NEEDS_KAFKA in specs else nullcontext({}) as settings,
        # Without preloading, like the servers on which packagers run these tests.
        running_postgres(installation, shared_preload_libraries="", **settings) as postgres,
        scratch_folder("regress") as output,
    ):
        command = build.make_command(
            "installcheck",
            f"REGRESS={' '.join(name for name in names if name not in all_specs)}",
            f"ISOLATION={' '.join(specs)}",
            f"EXTRA_REGRESS_OPTS=--inputdir={CHECKOUT} --outputdir={output}",
        )
        status = subprocess.call(command, env=os.environ | postgres.environment())

        if (output / "results").exists():
            shutil.copytree(output / "results", CHECKOUT / "results", dirs_exist_ok=True)
        if (output / "regression.diffs").exists():
            print((output / "regression.diffs").read_text(errors="replace"))
            print("The actual output is in results/.")
        if trouble := signs_of_trouble(postgres.log()):
            print("The server's log shows:", *trouble, sep="\n")
            return 1
        return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
