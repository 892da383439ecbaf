"""A histogram that takes many times at once, which prometheus_client's own does not.

Among several workers each write goes to a shared file, so a write for each search would slow a
batch. The times are kept in counters, which the workers sum, and become a histogram at the scrape.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.metrics_core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

_SUM = "sum"


class Tally:
    """The times that have one value of the label."""

    def __init__(self, bounds: Sequence[float], buckets: Sequence[Counter], total: Counter) -> None:
        self._bounds, self._buckets, self._total = bounds, buckets, total

    def observe(self, seconds: float) -> None:
        self._total.inc(seconds)
        self._buckets[bisect_left(self._bounds, seconds)].inc()

    def observe_all(self, times: list[float]) -> None:
        self._total.inc(sum(times))
        times, below = sorted(times), 0
        for bound, bucket in zip(self._bounds, self._buckets, strict=True):
            if count := bisect_right(times, bound) - below:
                bucket.inc(count)
                below += count


class TalliedHistogram:
    def __init__(
        self, name: str, help: str, label: str, bounds: Sequence[float], registry: CollectorRegistry
    ) -> None:
        self._name, self._help, self._label = name, help, label
        self._bounds = [*bounds, math.inf]
        self._buckets: list[str] = list(map(floatToGoString, self._bounds))
        self._counter = Counter(name, help, [label, "part"], registry=registry)

    def tally(self, value: str) -> Tally:
        buckets = [self._counter.labels(value, bucket) for bucket in self._buckets]
        return Tally(self._bounds, buckets, self._counter.labels(value, _SUM))

    def restated(self, family: Metric) -> Metric:
        """This histogram if `family` holds its counters, and otherwise `family` itself."""
        if family.name != self._name:
            return family
        parts: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for sample in family.samples:
            if sample.name.endswith("_total"):
                parts[sample.labels[self._label]][sample.labels["part"]] = sample.value
        histogram = HistogramMetricFamily(self._name, self._help, labels=[self._label])
        for value, counted in parts.items():
            up_to = accumulate(counted[bucket] for bucket in self._buckets)
            buckets = list(zip(self._buckets, up_to, strict=True))
            histogram.add_metric([value], buckets, counted[_SUM])
        return histogram
