"""The table of results."""

from collections.abc import Mapping, Sequence
from statistics import median

from bench.contenders import BASELINE
from bench.dataset import Dataset
from bench.meter import Meter

_HEADINGS = ["contender", "rows/s", "ratio to COPY", "CPU µs a row", "peak private MB"]


def report(dataset: Dataset, results: Mapping[str, Sequence[Meter]]) -> str:
    """Ratios are taken within a round, which cancels the machine's slower drifts."""
    table = [_HEADINGS]
    for name, rounds in results.items():
        pairs = zip(results[BASELINE], rounds, strict=True)
        table.append(
            [
                name,
                _spread([dataset.count / meter.seconds for meter in rounds], ",.0f"),
                _spread([baseline.seconds / meter.seconds for baseline, meter in pairs], ".2f"),
                _spread([meter.cpu_seconds / dataset.count * 1e6 for meter in rounds], ".2f"),
                _spread([meter.peak_bytes / 2**20 for meter in rounds], ".0f"),
            ]
        )

    title = (
        f"{dataset.workload.name}: {dataset.count:,} messages"
        f" of {dataset.message_bytes / dataset.count:.0f} bytes;"
        f" median (range) of {len(results[BASELINE])} rounds"
    )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join(["", title, *lines, ""])


def _spread(values: Sequence[float], style: str) -> str:
    return f"{median(values):{style}} ({min(values):{style}} to {max(values):{style}})"
