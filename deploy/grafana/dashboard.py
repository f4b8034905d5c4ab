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


def hourly(counter: str, by: str = "") -> str:
    """Of a counter that comes from the database, and so is the same on every replica."""
    return f"max by ({by}) (increase(oddflow_{counter}_total[1h]))"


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
            figure("Alert rate", f"{ALERT_RATE} {DECIDING}", "percentunit"),
            figure("False-positive rate", f"{FALSE_POSITIVES} {DECIDING}", "percentunit"),
            figure(
                "False-positive budget used",
                f"{FALSE_POSITIVES} / detector:oddflow_budget:max",
                "percentunit",
                1,
                1.25,
            ),
            figure("Open cases that notify", "max(oddflow_notifying_cases)", "short", 1),
            figure(
                "Case budget used",
                "max(oddflow_notified_per_day) / max(oddflow_incident_budget)",
                "percentunit",
                1,
                1.25,
            ),
            figure(
                "Instances in trouble",
                "sum(1 - instance:oddflow_up) + (sum(oddflow_storage_failing) or vector(0))",
                "short",
                bad=1,
            ),
        ],
        "Alerts": [
            graph(
                "Alert rate",
                "percentunit",
                "The share of records that alert, by detector. Add detectors with --shadow.",
                {"{{detector}}": ALERT_RATE},
            ),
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
        ],
        "Cases": [
            graph(
                "Cases against the budget",
                "short",
                "Cases a day that notified and were not ruled attacks, over the traffic's last week.",
                {"measured": "max(oddflow_notified_per_day)", "budget": "max(oddflow_incident_budget)"},
            ).override_by_name("budget", red_line),
            graph(
                "Cases by status",
                "short",
                "All that are stored. Most open ones are too mild to notify.",
                {
                    "{{status}}": "max by (status) (oddflow_cases)",
                    "open and notifying": "max(oddflow_notifying_cases)",
                },
            ),
            graph(
                "Open incidents by behaviour",
                "short",
                "An incident can show several behaviours.",
                {
                    "{{behaviour}}": "max by (behaviour) (oddflow_open_incidents) > 0",
                    "dropped in the last hour": "sum(increase(oddflow_incidents_dropped_total[1h]))",
                },
            ),
        ],
        "Receivers": [
            graph(
                "Sent",
                "short",
                "Notifications that each receiver took in the last hour.",
                {"{{receiver}}": hourly("receiver_sent", "receiver")},
            ),
            graph(
                "Waiting",
                "short",
                "What each has not taken yet. Stranded ones are for a receiver that no process has.",
                {
                    "{{receiver}}": "max by (receiver) (oddflow_receiver_waiting)",
                    "stranded": "max(oddflow_notifications_stranded)",
                },
            ),
            graph(
                "Failures",
                "short",
                "Attempts that failed, and notifications that were given up, in the last hour.",
                {
                    "{{receiver}}": hourly("receiver_failures", "receiver"),
                    "{{receiver}}: given up": hourly("receiver_given_up", "receiver"),
                },
            ),
        ],
        "Event store": [
            figure("Events", "max(oddflow_kept_events)", "short"),
            figure("Size", "max(oddflow_kept_event_bytes)", "decbytes"),
            figure(
                "Room used", "max(oddflow_kept_event_bytes / oddflow_kept_event_bytes_limit)", "percentunit"
            ),
            figure("Kept since", "1000 * min(oddflow_kept_since_timestamp_seconds)", "dateTimeAsIso"),
            figure("Store failing", "max(oddflow_event_store_failing)", "bool_yes_no", bad=1),
            figure("Strays", "max(oddflow_stray_events)", "short"),
            graph(
                "Size against the limit",
                "decbytes",
                "At --keep-gb the oldest events go, even within --keep-days.",
                {"kept": "max(oddflow_kept_event_bytes)", "limit": "min(oddflow_kept_event_bytes_limit)"},
            )
            .override_by_name("limit", red_line)
            .span(12),
            graph(
                "Events not in the store",
                "short",
                "They wait while the store is away, and are lost only if too many do.",
                {"waiting": "max(oddflow_events_waiting)", "lost in the last hour": hourly("events_lost")},
            ).span(12),
        ],
        "Detectors": [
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
            score_heatmap(),
        ],
        "Traffic": [
            graph(
                "Input lag",
                "s",
                "How far the latest flow is behind the clock.",
                {"{{instance}}": "oddflow_input_lag_seconds"},
            ),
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
            ).span(12),
            graph(
                "Latency",
                "s",
                "Inside the service.",
                {
                    f"{{{{route}}}} p{rank}": f"histogram_quantile({rank / 100}, {seconds})"
                    for rank in (50, 99)
                },
            ).span(12),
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
