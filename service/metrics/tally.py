"""A histogram that takes many times at once, which prometheus_client's own does not.

Among several workers each write goes to a shared file, so a write for each search would slow a
batch. The times are kept in counters, which the workers sum, and become a histogram at the scrape.
"""

import collections
import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.metrics_core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

_SUM = "sum"


class Tally:
    """The times that have one value of the label."""

    def __init__(self, bounds: Sequence[float], buckets: Sequence[Counter], total: Counter) -> None:
        self._bucket_of, self._buckets, self._total = partial(bisect_left, bounds), buckets, total

    def observe_all(self, times: Sequence[float]) -> None:
        self._total.inc(sum(times))
        for bucket, count in collections.Counter(map(self._bucket_of, times)).items():
            self._buckets[bucket].inc(count)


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
        parts: dict[str, dict[str, float]] = {}
        for sample in family.samples:
            if sample.name.endswith("_total"):
                counted = parts.setdefault(sample.labels[self._label], {})
                counted[sample.labels["part"]] = sample.value
        histogram = HistogramMetricFamily(self._name, self._help, labels=[self._label])
        for value, counted in parts.items():
            up_to = accumulate(counted.get(bucket, 0) for bucket in self._buckets)
            buckets = list(zip(self._buckets, up_to, strict=True))
            histogram.add_metric([value], buckets, counted.get(_SUM, 0))
        return histogram
