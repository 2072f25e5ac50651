"""The dashboard's queries, so that they can be tried on a Prometheus without Grafana."""

import json
from pathlib import Path

DASHBOARD = Path(__file__).parent / "grafana/dashboards/footfall.json"


def panel_queries(rate_interval: str = "1m") -> dict[str, str]:
    """PromQL by panel and legend, with Grafana's one variable filled in."""
    return {
        f"{panel['title']}: {target['legendFormat']}": target["expr"].replace(
            "$__rate_interval", rate_interval
        )
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel.get("targets", ())
    }
