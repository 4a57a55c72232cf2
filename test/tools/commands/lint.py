"""Runs the named linters, or all of them, and reports every one that objects."""

import os
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from commands.layers import dependencies, violations
from harness.install.build import build_for_tests
from harness.system import CHECKOUT, run


def files(*patterns: str) -> list[Path]:
    found = (path for pattern in patterns for path in CHECKOUT.glob(pattern))
    return sorted(path.relative_to(CHECKOUT) for path in found)


def c_format() -> None:
    run(["clang-format", "--dry-run", "--Werror", *files("src/**/*.[ch]", "test/**/*.[ch]")])


def c_warnings() -> None:
    build_for_tests(COPT="-Werror").make()


def c_layers() -> None:
    build = build_for_tests(COPT="-Werror")
    build.make()
    if found := violations(dependencies(build.folder)):
        raise RuntimeError("\n".join(found))


def c_tidy() -> None:
    build = build_for_tests(COPT="-Werror")
    # Generated includes exist only in the build's folder.
    build.make()
    flags = shlex.split(run(build.make_command("--eval=flags: ; $(info $(CPPFLAGS))", "flags")))
    flags.append(f"-I{build.folder / 'src'}")

    # The tests build only with injection points, so this is what checks the users' build.
    users_flags = [flag for flag in flags if flag != "-DWITH_INJECTION_POINTS"]

    def findings(source: Path) -> str:
        chosen = flags if source.name == "injection.c" else users_flags
        try:
            # Assertions tell the analyzer what cannot happen.
            run(["clang-tidy", "--quiet", source, "--", *chosen, "-DUSE_ASSERT_CHECKING"])
        except RuntimeError as failure:
            return str(failure).partition("\n")[2]
        return ""

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if report := "".join(pool.map(findings, files("src/**/*.c"))):
            raise RuntimeError(report)


def python() -> None:
    run([sys.executable, "-m", "ruff", "check"])
    run([sys.executable, "-m", "ruff", "format", "--diff"])


def shell() -> None:
    run(["shellcheck", *files(".ci/run", "test/run", "test/**/*.sh", "packaging/**/*.sh")])


LINTERS = {f.__name__: f for f in (c_format, c_warnings, c_layers, c_tidy, python, shell)}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(LINTERS):
        sys.exit(f"no linter {', '.join(unknown)}; there are {', '.join(LINTERS)}")
    status = 0
    for name in names or LINTERS:
        try:
            LINTERS[name]()
        except RuntimeError as failure:
            print(f"{name}: FAILED\n{failure}", flush=True)
            status = 1
        else:
            print(f"{name}: ok", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
