"""A scratch PostgreSQL cluster."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from harness.database import Database
from harness.install.installation import Installation
from harness.system import (
    LOOPBACK,
    as_server,
    free_port,
    run,
    scratch_folder,
    spawn_server,
    unique_name,
)
from harness.wait import TIMEOUT, wait_until

SUPERUSER = "postgres"

_SETTINGS = {
    "shared_preload_libraries": "pg_kafka_sink",
    "max_worker_processes": 80,
    "max_connections": 100,
    # What the server wrote outlives its crashes; only the machine's would need fsync.
    "fsync": "off",
    "timezone": "UTC",
    "log_line_prefix": "%m [%p] %b %d: ",
    "log_checkpoints": "off",
}

_STOP_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}

Settings = Mapping[str, Any]


class Postgres:
    """Trusts its socket, which is in a private folder; over TCP a role needs a password."""

    def __init__(self, installation: Installation, folder: Path, settings: Settings) -> None:
        self.bindir = installation.bindir
        self.folder = folder
        self.data = folder / "data"
        self.port = free_port()
        self._log = folder / "postgres.log"
        self._settings = {**_SETTINGS, **settings}
        self._extra_settings: Settings = {}
        self._template: str | None = None
        self._process: subprocess.Popen | None = None

    def initialize(self, *initdb_options: str) -> None:
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", f"--username={SUPERUSER}"]
        options += ["--auth-local=trust", "--auth-host=scram-sha-256", *initdb_options]
        run(as_server([self.bindir / "initdb", *options, self.data]), cwd=self.folder)
        self._configure()

    def initialize_as_standby(self, primary: "Postgres", *backup_options: str) -> None:
        options = ["--no-sync", "--checkpoint=fast", "--write-recovery-conf", *backup_options]
        command = [self.bindir / "pg_basebackup", *options, "--pgdata", self.data]
        run(as_server(command), cwd=self.folder, env=os.environ | primary.environment())
        self._configure()

    def promote(self) -> None:
        with Database(self.address()) as maintenance:
            assert maintenance.value("SELECT pg_promote()")

    def _configure(self) -> None:
        address = {
            "listen_addresses": LOOPBACK,
            "port": self.port,
            "unix_socket_directories": self.folder,
        }
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{k} = '{v}'\n" for k, v in (self._settings | address).items())
            file.write(os.environ.get("TEST_SERVER_SETTINGS", "") + "\n")

    def start(self, **settings: Any) -> None:
        """The settings last until the next start."""
        self._extra_settings = settings
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [self.bindir / "postgres", "-D", self.data, *options]
        # A sanitizer's runtime must come first, and only in the server.
        if preload := os.environ.get("TEST_SERVER_PRELOAD"):
            command = ["env", f"LD_PRELOAD={preload}", *command]
        self._process = spawn_server(command, self._log)
        self.wait_until_ready()

    def stop(self, mode: str = "fast") -> None:
        if not self.is_running:
            return
        self._process.send_signal(_STOP_SIGNALS[mode])
        self._process.wait(TIMEOUT)

    def restart(self, mode: str = "fast", **settings: Any) -> None:
        self.stop(mode)
        self.start(**settings)

    def restore(self) -> None:
        """Undoes a stop, or a start with settings."""
        if not self.is_running or self._extra_settings:
            self.restart()
        self.wait_until_ready()

    def kill_backend(self, pid: int) -> None:
        """Sends SIGKILL to one of this server's processes, and waits out the crash recovery."""
        position = self.log_position()
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: "reinitializing" in self.log(since=position))
        self.wait_until_ready()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def wait_until_ready(self) -> None:
        wait_until(self._accepts_connections)

    def _accepts_connections(self) -> bool:
        if not self.is_running:
            raise RuntimeError(f"PostgreSQL has exited:\n{self.log()[-4000:]}")
        try:
            psycopg.connect(**self.address()).close()
        except psycopg.OperationalError:
            return False
        return True

    def address(self, database: str = "postgres") -> dict[str, Any]:
        return {"host": str(self.folder), "port": self.port, "user": SUPERUSER, "dbname": database}

    def environment(self, database: str = "postgres") -> dict[str, str]:
        """The address, for psql and its like."""
        return {
            "PGHOST": str(self.folder),
            "PGPORT": str(self.port),
            "PGUSER": SUPERUSER,
            "PGDATABASE": database,
        }

    def log_position(self) -> int:
        return self._log.stat().st_size

    def log(self, since: int = 0) -> str:
        with self._log.open("rb") as file:
            file.seek(since)
            return file.read().decode(errors="replace")

    def create_database(self, options: str = "", extension: bool = True) -> Database:
        name = unique_name("db")
        if extension and self._template and not options:
            options, extension = f"TEMPLATE {self._template} STRATEGY FILE_COPY", False
        with Database(self.address()) as maintenance:
            maintenance.execute(f"CREATE DATABASE {name} {options}")
        database = Database(self.address(name))
        if extension:
            database.execute("CREATE EXTENSION pg_kafka_sink")
        return database

    def keep_template(self) -> None:
        """Later databases get the extension by a copy, which takes a third of the time."""
        with self.create_database() as template, Database(self.address()) as maintenance:
            maintenance.execute(
                f"ALTER DATABASE {template.name} IS_TEMPLATE true ALLOW_CONNECTIONS false"
            )
        self._template = template.name

    def drop_database(self, database: Database) -> None:
        database.close()
        with Database(self.address()) as maintenance:
            maintenance.execute(f"DROP DATABASE IF EXISTS {database.name} WITH (FORCE)")


@contextmanager
def blank_postgres(installation: Installation, **settings: Any) -> Iterator[Postgres]:
    """A cluster that has yet to be initialized and started."""
    with scratch_folder("pg") as folder:
        postgres = Postgres(installation, folder, settings)
        try:
            yield postgres
        finally:
            postgres.stop("immediate")


@contextmanager
def running_postgres(installation: Installation, **settings: Any) -> Iterator[Postgres]:
    with blank_postgres(installation, **settings) as postgres:
        postgres.initialize()
        postgres.start()
        yield postgres
