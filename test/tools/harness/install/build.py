"""Builds the extension outside the source tree, in a folder for each compiler set-up."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.system import CHECKOUT, Command, run

PG_CONFIG = str(Path(shutil.which(os.environ.get("PG_CONFIG", "pg_config")) or "").absolute())

_SOURCES = ["Makefile", "*.control", "src/**/*.c", "src/**/*.cc", "src/**/*.h", "src/**/*.sql"]
_SOURCES += ["monitoring/*"]


def pg_config(name: str) -> str:
    return run([PG_CONFIG, f"--{name}"]).strip()


class Build:
    def __init__(self, source: Path = CHECKOUT, **variables: str) -> None:
        """The variables are make's, and add to those of the environment."""
        self._source = source
        inherited = ("CC", "CXX", "COPT", "PKG_CONFIG_PATH")
        self._variables = {name: os.environ[name] for name in inherited if name in os.environ}
        self._variables |= {"PG_CONFIG": PG_CONFIG, **variables}

        version = pg_config("version").split()[1]
        digest = hashlib.sha256(repr(sorted(self._variables.items())).encode()).hexdigest()
        self.folder = source / "build" / f"pg{version}-{digest[:8]}"

    def make_command(self, *arguments: str) -> Command:
        # An outer make's options, such as its job server, do not apply here.
        make = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "--silent", "-C", self.folder]
        return [*make, *(f"{name}={value}" for name, value in self._variables.items()), *arguments]

    def make(self, *arguments: str) -> None:
        with self._locked():
            self._copy_sources()
            print(f"building in {self.folder.relative_to(CHECKOUT)}", file=sys.stderr)
            run(self.make_command(f"--jobs={os.cpu_count()}", "--keep-going", *arguments))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _copy_sources(self) -> None:
        """Touches only what has changed, so that make rebuilds only that."""
        wanted = _sources_in(self._source)
        for name in _sources_in(self.folder) - wanted:
            (self.folder / name).unlink()
        for name in wanted:
            content, copy = (self._source / name).read_bytes(), self.folder / name
            if not copy.exists() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)


def build_for_tests(**variables: str) -> Build:
    return Build(injection_points="yes", **variables)


def _sources_in(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for pattern in _SOURCES for path in folder.glob(pattern)}
