"""The ways of filling the empty table t with a dataset. Each measures its own load."""

from collections.abc import Callable

from psycopg import sql

from bench.dataset import Dataset
from bench.meter import Meter
from harness.database import Database
from harness.pipeline import create_pipeline, running_workers
from harness.wait import wait_until_equal


def copy(db: Database, dataset: Dataset) -> Meter:
    """Text COPY of the finished rows, from a file that the server reads itself."""
    with db.session() as session:
        pid = session.value("SELECT pg_backend_pid()")
        with Meter() as meter:
            meter.watch(pid)
            session.execute(sql.SQL("COPY t FROM {}").format(str(dataset.rows_file)))
    return meter


def pg_kafka_sink(db: Database, dataset: Dataset) -> Meter:
    """One worker with default options, from the pipeline's creation to its last commit."""
    with Meter() as meter:
        pipeline = create_pipeline(db, dataset.topic, **dataset.workload.pipeline)
        meter.watch(pipeline.worker_pid())
        pipeline.wait(timeout=3600)
    pipeline.delete()
    wait_until_equal(lambda: running_workers(db), [])
    return meter


# The one that defines the right result, and to which the others are compared.
BASELINE = "copy"

CONTENDERS: dict[str, Callable[[Database, Dataset], Meter]] = {
    contender.__name__: contender for contender in [copy, pg_kafka_sink]
}
