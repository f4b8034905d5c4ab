"""Builds the Grafana dashboard. After a change, run `python deploy/grafana/dashboard.py`."""

from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueGraphMode
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DynamicConfigValue,
    Threshold,
    ThresholdsMode,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

OUTPUT = Path(__file__).parent / "provisioning/dashboards/oddflow.json"
SOURCE = DataSourceRef(type_val="prometheus", uid="prometheus")

# Keeps the detector that decides, and drops the shadows.
DECIDING = "and on (detector) detector:oddflow_budget:max"
FALSE_POSITIVES = "detector:oddflow_false_positive_rate:recent"
BUDGET = "max(detector:oddflow_budget:max)"


def rate(metric: str, by: str = "", only: str = "") -> str:
    return f"sum by ({by}) (rate(oddflow_{metric}[$__rate_interval]) {only})"


ALERT_RATE = rate('records_total{verdict="anomaly"}', "detector") + " / " + rate("records_total", "detector")


def figure(
    title: str, expression: str, unit: str, warn: float | None = None, bad: float | None = None
) -> Any:
    limits = [
        Threshold(value, colour) for value, colour in ((warn, "orange"), (bad, "red")) if value is not None
    ]
    steps = [Threshold(None, "green" if limits else "text"), *limits]
    return (
        stat.Panel()
        .title(title)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().expr(expression).ref_id("A").instant())
        .unit(unit)
        .no_value("-")
        .graph_mode(BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .span(4)
        .height(4)
    )


def graph(title: str, unit: str, description: str, series: dict[str, str]) -> Any:
    panel = timeseries.Panel().title(title).description(description).datasource(SOURCE).unit(unit).min(0)
    for name, (legend, expression) in zip("ABCD", series.items(), strict=False):
        panel.with_target(prometheus.Dataquery().expr(expression).legend_format(legend).ref_id(name))
    return panel.legend(common.VizLegendOptions().show_legend(True)).fill_opacity(8).span(8).height(8)


def score_heatmap() -> Any:
    buckets = rate("score_bucket", "le", DECIDING)
    query = (
        prometheus.Dataquery()
        .expr(buckets)
        .format(PromQueryFormat.HEATMAP)
        .legend_format("{{le}}")
        .ref_id("A")
    )
    return (
        heatmap.Panel()
        .title("Scores")
        .datasource(SOURCE)
        .with_target(query)
        .calculate(False)
        .span(8)
        .height(8)
    )


def build() -> str:
    red_line = [
        DynamicConfigValue("color", {"mode": "fixed", "fixedColor": "red"}),
        DynamicConfigValue("custom.fillOpacity", 0),
    ]
    seconds = rate('request_seconds_bucket{route!="other"}', "le, route")
    rows = {
        "Now": [
            figure("Open cases that notify", "max(oddflow_notifying_cases)", "short", 1),
            figure(
                "Case budget used",
                "max(oddflow_notified_per_day) / max(oddflow_incident_budget)",
                "percentunit",
                1,
                1.25,
            ),
            figure(
                "False-positive budget used",
                f"{FALSE_POSITIVES} / detector:oddflow_budget:max",
                "percentunit",
                1,
                1.25,
            ),
            figure("Input lag", "max(oddflow_input_lag_seconds)", "s", 600, 1800),
            figure("Features drifting", "sum(max by (feature) (oddflow_feature_drift))", "short", 1),
            figure(
                "Instances in trouble",
                "sum(1 - instance:oddflow_up) + (sum(oddflow_storage_failing) or vector(0))",
                "short",
                bad=1,
            ),
        ],
        "Incidents": [
            graph(
                "Notifications against the budget",
                "short",
                "Cases a day that notified and were not ruled attacks, over the traffic's last week.",
                {"measured": "max(oddflow_notified_per_day)", "budget": "max(oddflow_incident_budget)"},
            ).override_by_name("budget", red_line),
            graph(
                "Open incidents by behaviour",
                "short",
                "An incident can show several behaviours.",
                {"{{behaviour}}": "max by (behaviour) (oddflow_open_incidents) > 0"},
            ),
            graph(
                "Delivery",
                "short",
                "Notifications that wait for a receiver, and what was given up or removed in the last hour.",
                {
                    "waiting": "max(oddflow_notifications_waiting)",
                    "failing receivers": "sum(max by (receiver) (oddflow_receiver_failing)) or vector(0)",
                    "given up": "sum(increase(oddflow_webhook_failures_total[1h]))",
                    "incidents dropped": "sum(increase(oddflow_incidents_dropped_total[1h]))",
                },
            ),
        ],
        "Alerts": [
            graph(
                "False positives against the budget",
                "percentunit",
                "From the last hour's labelled records and the audit samples. Empty until there are some.",
                {
                    "measured": f"{FALSE_POSITIVES} {DECIDING}",
                    "budget": BUDGET,
                    "threshold in force": "min(oddflow_effective_budget)",
                },
            ).override_by_name("budget", red_line),
            graph(
                "Alerts by family",
                "cps",
                "The family is that of the nearest known attack.",
                {
                    "{{family}}": rate("alerts_total", "family", DECIDING),
                    "suppressed by feedback": rate("suppressed_alerts_total"),
                },
            ),
            graph(
                "Incidents by status",
                "short",
                "All that are stored.",
                {"{{status}}": "max by (status) (oddflow_incidents)"},
            ),
        ],
        "Detectors": [
            graph(
                "Alert rate by detector",
                "percentunit",
                "Add detectors with --shadow.",
                {"{{detector}}": ALERT_RATE},
            ),
            graph(
                "False positives by detector",
                "percentunit",
                "Add detectors with --shadow.",
                {"{{detector}}": FALSE_POSITIVES},
            ),
            graph(
                "Detection by detector",
                "percentunit",
                "On labelled attacks.",
                {"{{detector}}": "detector:oddflow_detection_rate:recent"},
            ),
        ],
        "Traffic": [
            score_heatmap(),
            graph(
                "Drift",
                "short",
                "1 for 15 minutes after a feature moves.",
                {
                    "anything": "max(oddflow_drift)",
                    "{{feature}}": "max by (feature) (oddflow_feature_drift) > 0",
                },
            ),
            graph(
                "Normaliser",
                "short",
                "How far the five most moved means are from training, in deviations.",
                {"{{feature}}": "topk(5, max by (feature) (abs(oddflow_normaliser_shift)))"},
            ),
        ],
        "Service": [
            graph(
                "Throughput",
                "cps",
                "Records scored, flows judged, and input refused.",
                {
                    "records": rate("records_total", only=DECIDING),
                    "flows": "max(rate(oddflow_flows_total[$__rate_interval]))",
                    "refused: {{reason}}": rate("rejected_total", "reason"),
                },
            ),
            graph(
                "Input lag",
                "s",
                "How far the latest flow is behind the clock.",
                {"{{instance}}": "oddflow_input_lag_seconds"},
            ),
            graph(
                "Latency",
                "s",
                "Inside the service.",
                {
                    f"{{{{route}}}} p{rank}": f"histogram_quantile({rank / 100}, {seconds})"
                    for rank in (50, 99)
                },
            ),
        ],
        "Kept events": [
            figure("Events", "max(oddflow_kept_events)", "short"),
            figure("Size", "max(oddflow_kept_event_bytes)", "decbytes"),
            figure("Kept since", "1000 * min(oddflow_kept_since_timestamp_seconds)", "dateTimeAsIso"),
            figure("Store failing", "max(oddflow_event_store_failing)", "bool_yes_no", bad=1),
            figure("Strays", "max(oddflow_stray_events)", "short"),
        ],
    }
    board = (
        dashboard.Dashboard("oddflow")
        .uid("oddflow")
        .refresh("10s")
        .time("now-30m", "now")
        .timezone("browser")
    )
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    return JSONEncoder(sort_keys=True, indent=1).encode(board.build()) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(build())
