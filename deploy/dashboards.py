"""Writes the Grafana dashboards: `python -m deploy.dashboards`."""

from pathlib import Path

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ScaleDistributionConfig, VizLegendOptions
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common, units
from grafana_foundation_sdk.models import dashboard as model

FOLDER = Path(__file__).parent / "grafana" / "dashboards"
SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
CHOSEN = 'collection=~"$collection"'
BY_COLLECTION = "{{collection}}"


def rate(series: str, by: str) -> str:
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def quantile(share: float, name: str, by: str, chosen: str = "") -> str:
    buckets = rate(f"enfold_{name}_seconds_bucket{{{chosen}}}", f"le, {by}")
    return f"histogram_quantile({share}, {buckets})"


def state(name: str) -> str:
    """Every replica reports the same collections."""
    return f"max by (collection) (enfold_{name}{{{CHOSEN}}})"


def audited(outcomes: str, guarantee: str = ".+") -> str:
    """In the last hour, as deploy/prometheus/rules.yml records it."""
    chosen = f'{CHOSEN}, guarantee=~"{guarantee}", outcome=~"{outcomes}"'
    return f"sum by (collection, guarantee) (enfold:audit_matches:1h{{{chosen}}})"


def graph(
    title: str, about: str, unit: str, queries: dict[str, str], log: bool = False
) -> timeseries.Panel:
    """`queries` maps each legend to its expression."""
    panel = timeseries.Panel().title(title).description(about).unit(unit).datasource(SOURCE)
    panel.legend(VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST))
    for name, (legend, expression) in zip("ABCD", queries.items(), strict=False):
        panel.with_target(
            prometheus.Dataquery().ref_id(name).expr(expression).legend_format(legend)
        )
    if log:
        panel.scale_distribution(
            ScaleDistributionConfig().type(common.ScaleDistribution.LOG).log(10)
        )
    return panel.span(12).height(8)


def figure(
    title: str, about: str, unit: str, expression: str, colours: dict[float | None, str]
) -> stat.Panel:
    """`colours` maps the value from which each applies; None is the lowest."""
    steps = [model.Threshold(value=value, color=colour) for value, colour in colours.items()]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)
    query = prometheus.Dataquery().ref_id("A").expr(expression).instant()
    panel = stat.Panel().title(title).description(about).unit(unit).datasource(SOURCE)
    panel.with_target(query.legend_format(BY_COLLECTION)).thresholds(thresholds)
    return panel.no_value("not measured").span(8).height(5)


def board(
    uid: str, title: str, *panels: timeseries.Panel | stat.Panel | dashboard.Row
) -> model.Dashboard:
    collection = (
        dashboard.QueryVariable("collection")
        .datasource(SOURCE)
        .query("label_values(enfold_sets, collection)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )
    others = dashboard.DashboardLink("Enfold").type(model.DashboardLinkType.DASHBOARDS)
    built = dashboard.Dashboard(f"Enfold: {title}").uid(f"enfold-{uid}").tags(["enfold"])
    built.with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    built.with_variable(collection).link(others.tags(["enfold"]).keep_time(True))
    for panel in panels:
        if isinstance(panel, dashboard.Row):
            built.with_row(panel)
        else:
            built.with_panel(panel)
    return built.refresh("30s").time("now-6h", "now").build()


def quality() -> model.Dashboard:
    leakage = f"enfold:leakage:5m{{{CHOSEN}}}"
    return board(
        "quality",
        "leakage and recall",
        figure(
            "Recall of exact searches",
            "Audits of the last hour. Anything below 100% is a fault: run `enfold check`.",
            units.PercentUnit,
            f"{audited('found', 'exact')} / {audited('found|missed', 'exact')}",
            {None: "red", 1: "green"},
        ),
        figure(
            "Matches missed or wrong",
            "In audited exact searches of the last hour.",
            units.Short,
            audited("missed|wrong", "exact"),
            {None: "green", 1: "red"},
        ),
        figure(
            "Leakage",
            "The share of non-matching sets that passed dominance. It costs time, never matches.",
            units.PercentUnit,
            leakage,
            {None: "green", 0.05: "orange"},
        ),
        graph(
            "Recall",
            "Over an hour. `measured` searches asked for a min_recall below 1.",
            units.PercentUnit,
            {"{{collection}} {{guarantee}}": f"{audited('found')} / {audited('found|missed')}"},
        ),
        graph(
            "Leakage",
            "Live searches, beside held-out queries at the last training.",
            "sci",
            {BY_COLLECTION: leakage, "{{collection}} trained": state("training_leakage_after")},
            log=True,
        ),
        graph(
            "Sets left after each stage",
            "A second, over all searches without a filter.",
            units.Short,
            {"{{stage}}": rate(f"enfold_candidates_total{{{CHOSEN}}}", "stage")},
            log=True,
        ),
        graph(
            "Audits",
            "Searches answered again by brute force, a minute.",
            units.Short,
            {"{{outcome}}": "60 * " + rate(f"enfold_audits_total{{{CHOSEN}}}", "outcome")},
        ),
        graph(
            "Gram layer: separation",
            "In the last /overlap/embed request. The first should be far below the second.",
            "sci",
            {
                "{{collection}} largest forbidden": state("gram_forbidden_similarity"),
                "{{collection}} smallest allowed": state("gram_allowed_magnitude"),
            },
            log=True,
        ),
        graph(
            "Gram layer: effective rank",
            "In the last /overlap/embed request.",
            units.Short,
            {BY_COLLECTION: state("gram_effective_rank")},
        ),
    )


def traffic() -> model.Dashboard:
    served = 'route!~"/livez|/readyz|/metrics"'
    lookups = "enfold_cache_lookups_total"
    hits = rate(f'{lookups}{{outcome="hit"}}', "cache")
    return board(
        "traffic",
        "latency and traffic",
        graph(
            "Requests",
            "Without probes and scrapes.",
            units.RequestsPerSecond,
            {"{{route}}": rate(f"enfold_request_seconds_count{{{served}}}", "route")},
        ),
        graph(
            "Errors",
            "Requests refused by a key or a limit have the route `other`.",
            units.RequestsPerSecond,
            {"{{status}} {{route}}": rate("enfold_errors_total", "status, route")},
        ),
        graph(
            "Latency by route",
            "From the request's headers to the end of its reply.",
            units.Seconds,
            {
                "p50 {{route}}": quantile(0.5, "request", "route", served),
                "p99 {{route}}": quantile(0.99, "request", "route", served),
            },
            log=True,
        ),
        graph(
            "Latency by search stage",
            "New texts are embedded in `stand_ins`. Leakage shows in `verification`.",
            units.Seconds,
            {
                "p50 {{stage}}": quantile(0.5, "search_stage", "stage"),
                "p99 {{stage}}": quantile(0.99, "search_stage", "stage"),
            },
            log=True,
        ),
        graph(
            "Cache hits",
            "A miss in `segments` is a damaged file that was rebuilt.",
            units.PercentUnit,
            {"{{cache}}": f"{hits} / {rate(lookups, 'cache')}"},
        ),
        graph(
            "Database reachable",
            "1 while the database answers each replica.",
            units.Short,
            {"{{instance}}": "enfold_database_up"},
        ),
    )


def indexing() -> model.Dashboard:
    def plain(title: str, about: str, unit: str, name: str) -> timeseries.Panel:
        return graph(title, about, unit, {BY_COLLECTION: state(name)})

    def of_shards(title: str, about: str, unit: str, name: str) -> timeseries.Panel:
        series = f"max by (collection, shard, replica) (enfold_shard_{name}{{{CHOSEN}}})"
        return graph(title, about, unit, {"{{collection}} {{shard}}.{{replica}}": series})

    return board(
        "indexing",
        "indexing and training",
        plain("Sets", "Live sets.", units.Short, "sets"),
        plain("Index size", "On each host.", units.BytesIEC, "index_bytes"),
        plain("Segments", "Compaction keeps this low.", units.Short, "segments"),
        plain("Code width", "It grows with the collection.", units.Short, "encoder_width"),
        plain("Encoder version", "Raised by training or a repair.", units.Short, "encoder_version"),
        graph(
            "Trainings",
            "In any process.",
            units.Short,
            {
                "{{collection}} ended": state("trainings"),
                "{{collection}} under way": state("training"),
            },
        ),
        graph(
            "Leakage at the last training",
            "On queries that it did not learn from.",
            "sci",
            {
                "{{collection}} before": state("training_leakage_before"),
                "{{collection}} after": state("training_leakage_after"),
            },
            log=True,
        ),
        plain("Time of the last training", "With re-encoding.", units.Seconds, "training_seconds"),
        dashboard.Row("Shards"),
        graph(
            "Replicas ready",
            "As the front that sees the fewest. At 0, its searches get 503.",
            units.Short,
            {"shard {{shard}}": "min by (shard) (sum without (replica) (enfold_shard_ready))"},
        ),
        of_shards("Lag", "Writes not yet applied. A search waits for them.", units.Short, "lag"),
        of_shards("Sets in each shard", "They should be about even.", units.Short, "sets"),
        of_shards("Index size of each replica", "On its node.", units.BytesIEC, "index_bytes"),
        of_shards(
            "Encoder of each replica",
            "Each adopts a new one in its own time.",
            units.Short,
            "encoder_version",
        ),
    )


def files() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {
        FOLDER / f"{make.__name__}.json": encoder.encode(make()) + "\n"
        for make in (quality, traffic, indexing)
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
