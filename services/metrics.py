"""The roles' reports as Prometheus metrics and as TensorBoard scalars, from one table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from footfall.core.deployment import ServiceConfig
from footfall.core.reports import ActorsReport, EvaluatorReport, LearnerReport
from footfall.core.scores import ZooEntry
from footfall.services.rpc.addresses import advertised, cannot_listen, listening_ip
from footfall.services.starts import target_share
from footfall.services.tables import printable

Report = LearnerReport | ActorsReport | EvaluatorReport
_Values = dict[tuple[str, ...], float]  # by the labels' values


@dataclass(frozen=True)
class Measure[R: Report]:
    """A metric of one role. It is a counter if its name ends in `_total`, and absent while None."""

    name: str
    help: str
    read: Callable[[R], float | Mapping[str, float | None] | None]
    label: str | None = None  # where `read` gives several values, what their keys are


def _episode_ratios(report: EvaluatorReport) -> dict[str, float | None]:
    scores = report.latest
    if scores is None:
        return {}
    return {
        "fall_rate": scores.fall_rate,
        "success_rate": scores.success_rate,
        "fault_rate": scores.fault_rate if scores.episodes else None,
        "held_out_success_rate": scores.held_out_success_rate,
    }


def _of_each_task(name: str, help: str, score: str) -> Iterator[Measure[EvaluatorReport]]:
    def read(held_out: bool, report: EvaluatorReport) -> dict[str, float | None]:
        tasks = report.latest.tasks if report.latest else ()
        return {printable(t.name): getattr(t, score) for t in tasks if t.held_out == held_out}

    for prefix, kind, held_out in ("", "task", False), ("held_out_", "held-out task", True):
        words = f"{help} of each {kind} in the latest evaluation."
        yield Measure(f"{prefix}task_{name}", words, partial(read, held_out), "task")


def _named(numbers: Mapping[str, float]) -> dict[str, float]:
    return {printable(name): value for name, value in numbers.items()}


def _reset_step(entry: ZooEntry | None) -> int | None:
    return entry.start.reset_step if entry and entry.start else None


LEARNER: tuple[Measure[LearnerReport], ...] = (
    # These three go back on a resume, which Prometheus would take for a counter's restart from 0.
    Measure("steps", "Transitions stored in the whole run.", lambda r: r.steps),
    Measure("updates", "Updates in the whole run.", lambda r: r.updates),
    Measure("training_seconds", "Training time of the whole run.", lambda r: r.seconds),
    Measure("remaining_seconds", "Training time that is left.", lambda r: r.seconds_left),
    Measure("finished", "1 once the run has ended normally.", lambda r: r.activity == "finished"),
    Measure("stage", "The curriculum's stage, from 0.", lambda r: r.stage),
    Measure(
        "reset_step",
        "The reference's step at which this stage starts.",
        lambda r: r.start.reset_step if r.start else None,
    ),
    Measure(
        "reference_steps",
        "The reference's length.",
        lambda r: r.start.reference_steps if r.start else None,
    ),
    Measure(
        "target_reward",
        "The mean return that passes this stage.",
        lambda r: r.start.target if r.start else None,
    ),
    Measure("replay_transitions", "Transitions in the replay.", lambda r: r.replay_size),
    Measure(
        "replay_capacity_transitions", "What the replay can hold.", lambda r: r.replay_capacity
    ),
    Measure("target_replay_ratio", "Updates per step aimed at.", lambda r: r.updates_per_step),
    Measure(
        "replay_ratio",
        "Updates per step over the whole run.",
        lambda r: r.updates / r.steps if r.steps else None,
    ),
    Measure(
        "policy_lag_updates",
        "Updates since the weights behind the newest chunk.",
        lambda r: r.policy_lag,
    ),
    Measure("loss", "The algorithm's losses and estimates.", lambda r: dict(r.losses), "term"),
    Measure("updating_seconds_total", "Time spent on updates.", lambda r: r.updating_seconds),
    Measure("waiting_seconds_total", "Time spent waiting for steps.", lambda r: r.waiting_seconds),
    Measure(
        "dropped_chunks_total",
        "Chunks that were not stored.",
        lambda r: {"duplicate": r.duplicate_chunks, "malformed": r.malformed_chunks},
        "reason",
    ),
    Measure(
        "evaluation_backlog_seconds",
        "Training time from the last scored checkpoint to the newest.",
        lambda r: r.backlog_seconds,
    ),
    Measure(
        "disk_free_bytes",
        "Free space on the run directory's file system.",
        lambda r: r.disk_free_bytes if r.disk_total_bytes else None,
    ),
    Measure(
        "disk_size_bytes", "The size of that file system.", lambda r: r.disk_total_bytes or None
    ),
)

ACTORS: tuple[Measure[ActorsReport], ...] = (
    Measure("up", "Actors that are running.", lambda r: len(r.actors)),
    Measure("wanted", "Actors that were asked for.", lambda r: r.wanted),
    Measure("unplaced", "Actors for which the cluster has no CPU free.", lambda r: r.unplaced),
    Measure("drained", "1 once they have handed over all that they held.", lambda r: r.drained),
    Measure("steps_total", "Simulator steps.", lambda r: r.steps),
    Measure("episodes_total", "Training episodes.", lambda r: r.episodes),
    Measure("faults_total", "Simulator faults in training.", lambda r: r.faults),
    Measure("restarts_total", "Actors that were replaced.", lambda r: r.restarts),
    Measure("stepping_seconds_total", "Time stepping, over all.", lambda r: r.stepping_seconds),
    Measure("waiting_seconds_total", "Time paused, over all.", lambda r: r.waiting_seconds),
    Measure(
        "step_seconds", "The time of one step.", lambda r: r.task.step_seconds if r.task else None
    ),
    Measure("shaping_reward", "Mean trained-on return, lately.", lambda r: r.shaping_reward),
    Measure("env_reward", "Mean return of the simulator, lately.", lambda r: r.env_reward),
    Measure("info_mean", "What `env.info` names, lately.", lambda r: _named(r.info), "name"),
)

EVALUATOR: tuple[Measure[EvaluatorReport], ...] = (
    Measure(
        "shaping_reward",
        "Mean trained-on return in the latest evaluation.",
        lambda r: r.latest.shaping_reward if r.latest else None,
    ),
    Measure(
        "env_reward",
        "Mean return of the simulator in the latest evaluation.",
        lambda r: r.latest.env_reward if r.latest else None,
    ),
    Measure(
        "episode_steps",
        "Mean episode length in the latest evaluation.",
        lambda r: r.latest.length if r.latest else None,
    ),
    Measure(
        "info_mean",
        "What `env.info` names, in the latest evaluation.",
        lambda r: _named(r.latest.info) if r.latest else None,
        "name",
    ),
    Measure(
        "episode_ratio", "Shares of the latest evaluation's episodes.", _episode_ratios, "score"
    ),
    Measure(
        "reset_step",
        "The reference's step at which the latest evaluation started.",
        lambda r: _reset_step(r.latest),
    ),
    Measure(
        "target_ratio",
        "The latest evaluation's mean return, as a share of its stage's target.",
        lambda r: target_share(r.latest) if r.latest else None,
    ),
    *_of_each_task("success_ratio", "The success rate", "success_rate"),
    *_of_each_task("env_reward", "The mean return", "env_reward"),
    Measure("record", "The zoo's records in the latest stage.", lambda r: dict(r.records), "score"),
    Measure(
        "record_reset_step",
        "The reference's step from which those were set.",
        lambda r: _reset_step(r.best),
    ),
    Measure("evaluations_total", "Checkpoints that were scored.", lambda r: r.evaluations),
    Measure("faults_total", "Simulator faults in evaluation.", lambda r: r.faults),
    Measure("restarts_total", "Workers that were replaced.", lambda r: r.restarts),
    Measure("busy_seconds_total", "Time spent evaluating.", lambda r: r.busy_seconds),
)


@dataclass(frozen=True)
class _Reading:
    role: str
    name: str
    help: str
    labels: list[str]
    values: _Values


def _read_role[R: Report](
    role: str, measures: Iterable[Measure[R]], report: R
) -> Iterator[_Reading]:
    for measure in measures:
        read = measure.read(report)
        keyed = [((k,), v) for k, v in read.items()] if isinstance(read, Mapping) else [((), read)]
        values: _Values = {key: float(value) for key, value in keyed if value is not None}
        if values:
            labels = [measure.label] if measure.label else []
            yield _Reading(role, measure.name, measure.help, labels, values)


def _read(reports: Iterable[Report]) -> Iterator[_Reading]:
    for report in reports:
        match report:
            case LearnerReport():
                yield from _read_role("learner", LEARNER, report)
            case ActorsReport():
                yield from _read_role("actors", ACTORS, report)
            case EvaluatorReport():
                yield from _read_role("evaluator", EVALUATOR, report)


def scalars(reports: Iterable[Report]) -> dict[str, float]:
    """Every metric by a TensorBoard tag, such as `learner/steps` or `learner/loss/critic_loss`."""
    return {
        "/".join((reading.role, reading.name, *key)): value
        for reading in _read(reports)
        for key, value in reading.values.items()
    }


class _ReportCollector(Collector):
    def __init__(self, reports: Callable[[], Iterable[Report]]) -> None:
        self._reports = reports

    def collect(self) -> Iterator[Metric]:
        for reading in _read(self._reports()):
            kind = CounterMetricFamily if reading.name.endswith("_total") else GaugeMetricFamily
            family = kind(
                f"footfall_{reading.role}_{reading.name}", reading.help, labels=reading.labels
            )
            for key, value in reading.values.items():
                family.add_metric(key, value)
            yield family


@contextmanager
def serve_metrics(config: ServiceConfig, reports: Callable[[], Iterable[Report]]) -> Iterator[str]:
    """Yield the metrics URL. Each scrape calls `reports`, in its own thread: one for each role."""
    registry = CollectorRegistry()
    registry.register(_ReportCollector(reports))
    try:
        server, _ = start_http_server(config.metrics_port, str(listening_ip(config)), registry)
    except OSError as error:
        raise cannot_listen(config, "metrics_port", error) from error
    try:
        yield f"http://{advertised(config, server.server_port)}/metrics"
    finally:
        server.shutdown()
        server.server_close()
