"""pg_upgrade carries a running pipeline over to a new major version."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.data.numbered import create_table, numbered, stored_ids
from harness.database import Database
from harness.install.installation import Installation
from harness.pipeline import Pipeline, create_pipeline
from harness.servers.postgres import SUPERUSER, running_postgres
from harness.system import as_server, free_port, run

pytestmark = pytest.mark.timeout(900)

# The harness is bound to one PG_CONFIG, so another process holds the second installation.
HOLD_INSTALLATION = """
from harness.install.build import Build
from harness.install.installation import private_installation
with private_installation(Build()) as installation:
    print(installation.root, installation.bindir, sep="\\n", flush=True)
    input()
"""


@pytest.fixture
def new_installation():
    settings = dict(line.split("=", 1) for line in os.environ["TEST_NEW_POSTGRES"].splitlines())
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_INSTALLATION],
        env=os.environ | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as holder:
        root, bindir = (Path(holder.stdout.readline().strip()) for _ in range(2))
        yield Installation(root, bindir)
        holder.communicate("\n")


def upgrade(old, new):
    old.stop()
    new.stop()
    run(as_server([new.bindir / "pg_checksums", "--disable", "--no-sync", new.data]))
    options = [f"--old-bindir={old.bindir}", f"--new-bindir={new.bindir}", "--no-sync"]
    options += [f"--old-datadir={old.data}", f"--new-datadir={new.data}"]
    options += [f"--old-port={free_port()}", f"--new-port={free_port()}", f"--username={SUPERUSER}"]
    try:
        run(as_server([new.bindir / "pg_upgrade", *options]), cwd=new.folder)
    finally:
        # Only a failure leaves them.
        for log in new.data.glob("pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log"):
            print(log.read_text()[-2000:])
    new.start()


def test_a_running_pipeline_goes_on_after_pg_upgrade(installation, new_installation, shared_kafka):
    topic = shared_kafka.create_topic()
    topic.produce([*numbered(range(100)), b"not json"])
    with running_postgres(installation) as old, running_postgres(new_installation) as new:
        db = old.create_database()
        db.create_server(shared_kafka.address)
        create_table(db)
        create_pipeline(db, topic).wait()
        upgrade(old, new)

        topic.produce(numbered(range(100, 200)))
        with Database(new.address(db.name)) as upgraded:
            pipeline = Pipeline(upgraded, "p")
            pipeline.wait()
            assert upgraded.value("SHOW server_version").startswith("18")
            assert stored_ids(upgraded) == list(range(200))
            assert pipeline.counts() == (200, 0, 1)
            assert [letter["raw_value"] for letter in pipeline.dead_letters()] == [b"not json"]
