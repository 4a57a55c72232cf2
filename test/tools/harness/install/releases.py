"""The released versions, built from the repository's history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.install.build import Build
from harness.install.installation import Installation, private_installation
from harness.system import CHECKOUT, run

FOLDER = CHECKOUT / "test" / "released"

# For each version: its commit, and the names that its SQL script does not show.
RELEASES: dict[str, dict[str, Any]] = {
    path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))
}


@contextmanager
def released_installation(version: str) -> Iterator[Installation]:
    source = CHECKOUT / "build" / f"release-{version}"
    source.mkdir(parents=True, exist_ok=True)
    archive = source / "source.tar"
    run(["git", "-C", CHECKOUT, "archive", "--output", archive, RELEASES[version]["commit"]])
    run(["tar", "--extract", "--file", archive, "--directory", source])

    # Unoptimized, since building it takes longer than any test of it.
    with private_installation(Build(source, COPT="-O0")) as installation:
        yield installation
