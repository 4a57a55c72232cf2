"""A short run of what "make chaos" does at length."""

from chaos.faults import SHARES, restart_broker
from chaos.run import run_chaos


def test_every_offset_is_accounted_for_after_one_fault_of_each_kind(installation, shared_broker):
    # A broker's restart is slow, and has a test of its own.
    faults = [fault for fault in SHARES if fault is not restart_broker]

    good, bad = run_chaos(installation, shared_broker, faults, seed=1)

    assert good > bad > 0
