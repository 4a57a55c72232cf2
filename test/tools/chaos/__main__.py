"""Streams messages through pipelines while injecting faults, and accounts for every offset."""

import argparse
import math
import os
import secrets
import signal

from chaos.run import mix, run_chaos
from harness.install.build import build_for_tests
from harness.install.releases import released_installation
from harness.servers.broker import running_cluster

# Each round has a new database and new topics, so a fault costs no more in a long run.
_ROUND_FAULTS = 500


def main() -> None:
    parser = argparse.ArgumentParser(prog="test/run chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=os.environ.get("FAULTS", "300"))
    parser.add_argument(
        "--seed", type=int, default=os.environ.get("SEED", secrets.randbelow(10**6))
    )
    arguments = parser.parse_args()
    # So that it cleans up after itself.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    rounds = math.ceil(arguments.faults / _ROUND_FAULTS)
    faults = mix(math.ceil(arguments.faults / rounds))
    total = rounds * len(faults)
    print(f"{total} faults; to repeat their order: make chaos SEED={arguments.seed}")
    build = build_for_tests()
    # Not in mid-stream, where it would take minutes.
    build.make()
    counts = []
    with running_cluster(3) as brokers:
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", flush=True)
            with released_installation("1.1") as old:
                counts.append(run_chaos(old, brokers, faults, arguments.seed + number, build))
            brokers[0].delete_own_topics()
    good, bad = map(sum, zip(*counts, strict=True))
    print(f"{total} faults: {good} messages written in order, {bad} dead letters")


main()
