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

BOUNDS = (25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)
_SUM = "sum"


class TalliedHistogram:
    def __init__(
        self, name: str, help: str, label: str, values: Sequence[str], registry: CollectorRegistry
    ) -> None:
        self._name, self._help, self._label = name, help, label
        self._bucket_of = partial(bisect_left, BOUNDS)
        self._buckets: list[str] = list(map(floatToGoString, (*BOUNDS, math.inf)))
        counter = Counter(name, help, [label, "part"], registry=registry)
        parts = (*self._buckets, _SUM)
        self._parts = {value: [counter.labels(value, part) for part in parts] for value in values}

    def observe_all(self, value: str, times: Sequence[float]) -> None:
        """`value` is that of the label."""
        *buckets, total = self._parts[value]
        total.inc(sum(times))
        for bucket, count in collections.Counter(map(self._bucket_of, times)).items():
            buckets[bucket].inc(count)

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
