"""A private PostgreSQL installation that holds this checkout's extension.

PostgreSQL finds its libraries and shared files relative to the real path of its executable. So
copies of three programs, among links to everything else, are an installation of their own.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.install.build import Build, pg_config
from harness.system import run, scratch_folder

_COPIED_PROGRAMS = {"postgres", "initdb", "pg_ctl"}


@dataclass(frozen=True)
class Installation:
    root: Path
    bindir: Path

    def install(self, build: Build) -> None:
        build.make("install", f"DESTDIR={self.root}")
        _open_to_all(self.root)


@contextmanager
def private_installation(source: Build | Callable[[Path], object]) -> Iterator[Installation]:
    """The source is a build, or a function that installs below the folder that it is given."""
    bindir, sharedir = Path(pg_config("bindir")), Path(pg_config("sharedir"))
    pkglibdir = Path(pg_config("pkglibdir"))
    folders = {bindir, sharedir, sharedir / "extension", pkglibdir}
    # For a server that finds its shared libraries relative to itself.
    folders.add(bindir.parent / "lib")

    with scratch_folder("install") as root:
        _mirror([folder for folder in folders if folder.is_dir()], root)
        _redirect_padded_paths(_below(root, bindir / "postgres"), [sharedir, pkglibdir], root)
        installation = Installation(root, _below(root, bindir))
        if isinstance(source, Build):
            installation.install(source)
        else:
            source(root)
            _open_to_all(root)
        yield installation


def _open_to_all(root: Path) -> None:
    # Whatever our umask; chmod does not follow the links.
    run(["chmod", "-R", "a+rX", root])


def _mirror(folders: list[Path], root: Path) -> None:
    for folder in folders:
        _below(root, folder).mkdir(parents=True, exist_ok=True)
    for folder in folders:
        for original in folder.iterdir():
            mirrored = _below(root, original)
            if mirrored.exists() or original.name.startswith("pg_kafka_sink"):
                continue
            if original.name in _COPIED_PROGRAMS:
                shutil.copy(original, mirrored)
            else:
                mirrored.symlink_to(original)


def _redirect_padded_paths(program: Path, folders: list[Path], root: Path) -> None:
    """For conda's builds, which do not relocate themselves.

    conda writes its prefix over a long placeholder in the executable. That breaks PostgreSQL's
    search for relative paths, but leaves room to do the same again. Other builds have no such room.
    """
    content = program.read_bytes()
    for folder in folders:
        redirected = bytes(_below(root, folder)) + b"\0"
        content = content.replace(bytes(folder).ljust(len(redirected), b"\0"), redirected)
    program.write_bytes(content)


def _below(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")
