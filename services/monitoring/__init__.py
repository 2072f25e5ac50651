"""Prometheus and Grafana files for a served run."""
