"""A short run of what "make chaos" does at length."""

import pytest

from chaos.broker_faults import BROKER_SHARES
from chaos.faults import SHARES
from chaos.point_faults import POINT_SHARES, POINTS, crash_at, fail_at_a_point
from chaos.run import run_chaos
from harness.injection import points_in_source
from harness.install.build import build_for_tests
from harness.install.releases import released_installation
from harness.servers.broker import running_cluster
from harness.wait import wait_until


def test_every_offset_is_accounted_for_after_one_fault_of_each_kind(installation, shared_broker):
    faults = [*SHARES, fail_at_a_point, crash_at("commit: offsets stored")]
    good, bad = run_chaos(installation, [shared_broker], faults, seed=1)

    assert good > bad > 0


def test_there_is_a_crash_for_every_injection_point():
    assert set(POINTS) == points_in_source()


@pytest.mark.drill
@pytest.mark.timeout(600)
def test_every_offset_is_accounted_for_after_an_update_and_a_crash_at_each_point(shared_broker):
    build = build_for_tests()
    build.make()
    with released_installation("1.1") as old:
        good, bad = run_chaos(old, [shared_broker], list(POINT_SHARES), seed=1, update_to=build)

    assert good > bad > 0


@pytest.mark.drill
@pytest.mark.timeout(600)
def test_every_offset_is_accounted_for_after_one_fault_of_each_kind_among_brokers(installation):
    with running_cluster(3) as brokers:
        good, bad = run_chaos(installation, brokers, list(BROKER_SHARES), seed=1)

    assert good > bad > 0


@pytest.mark.drill
@pytest.mark.parametrize("step", [-3, 3], ids=["doubled", "lost"])
def test_the_audit_notices_messages_that_are_doubled_or_lost(installation, shared_broker, step):
    def move_an_offset(scene):
        journal = scene.pipelines[0]
        journal.pause()
        stored = journal.next_offsets()[0]
        wait_until(lambda: scene.stream.topic.end_offsets()[0] > stored + step)
        scene.db.execute(
            "UPDATE kafka_sink.progress SET next_offset = greatest(next_offset + %s, 0),"
            " last_offset = NULL WHERE partition = 0"
            " AND pipeline_id = (SELECT id FROM kafka_sink.pipeline WHERE name = 'journal')",
            [step],
        )
        journal.update(enabled=True)

    with pytest.raises(AssertionError, match=r"found .*, expected"):
        run_chaos(installation, [shared_broker], [move_an_offset], seed=1)
