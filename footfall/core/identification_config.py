"""The settings of `footfall identify`. Parameters are measured in shares of their ranges."""

from dataclasses import dataclass
from typing import Literal

from footfall.core.errors import InputError
from footfall.core.setting import Section, setting


@dataclass(frozen=True)
class ProbeConfig(Section):
    count: int = setting(4, "Probes that an offline fit sees, each from its own episode.", ge=1)
    held_out: int = setting(4, "Further probes, on which prediction error is measured.", ge=1)
    steps: int = setting(15, "Steps in a probe, or in a recording's window.", ge=1, le=10_000)
    actions: Literal["random", "policy"] = setting(
        "random", "`random`, or those of the `policy` with the nominal guess."
    )
    start: Literal["first", "past"] = setting(
        "past", "A probe is its episode's `first` steps, or is drawn from its `past`."
    )
    episode_steps: int = setting(60, "The most steps in that past.", ge=1)
    past_termination: bool = setting(False, "Carry on after a fall.")


@dataclass(frozen=True)
class SearchConfig(Section):
    iterations: int = setting(4, "Of CEM.", ge=0)
    population: int = setting(24, "Candidates in each.", ge=2, le=1_000_000)
    elites: int = setting(5, "The best of them, around which the next are drawn.", ge=2)
    sigma: float = setting(0.3, "Their first spread, as a share of each range.", gt=0)
    restarts: int = setting(3, "The most searches. They stop at one that fits exactly.", ge=1)
    polish: int = setting(12, "The most least-squares steps after CEM. 0: CEM alone.", ge=0)

    def __post_init__(self) -> None:
        if self.elites > self.population:
            raise InputError(
                f"{self.elites} elites are more than a population of {self.population}"
            )


@dataclass(frozen=True)
class OnlineSearchConfig(SearchConfig):
    iterations: int = setting(1, "Of CEM.", ge=0)
    population: int = setting(10, "Candidates in each.", ge=2, le=1_000_000)
    elites: int = setting(3, "The best of them, around which the next are drawn.", ge=2)
    sigma: float = setting(0.1, "Their first spread, as a share of each range.", gt=0)
    restarts: int = setting(1, "The most searches. They stop at one that fits exactly.", ge=1)
    polish: int = setting(4, "The most least-squares steps after CEM. 0: CEM alone.", ge=0)


@dataclass(frozen=True)
class OnlineConfig(Section):
    window: int = setting(15, "Steps in a window.", ge=1, le=10_000)
    every: int = setting(1, "Windows from one refit to the next.", ge=1)
    keep: int = setting(3, "The latest windows, which a refit sees.", ge=1)
    blend: float = setting(
        1.0, "The new fit's weight in its average with the estimate.", gt=0, le=1
    )
    early: int = setting(
        30, "A draw's first steps, after each of which an exact fit is taken at once.", ge=0
    )
    rest: int = setting(
        7, "The most refits that are skipped in a row, while noisy fits agree.", ge=0
    )
    ensemble: int = setting(5, "Estimates whose actions the `ensemble` averages.", ge=1, le=1000)
    search: OnlineSearchConfig = setting(OnlineSearchConfig(), "Each refit.")


@dataclass(frozen=True)
class IdentificationConfig(Section):
    draws: int = setting(8, "Draws of the parameters.", ge=1, le=100_000)
    episodes: int = setting(1, "For each draw, with the estimate carried over.", ge=1, le=1000)
    guess: dict[str, float] = setting(
        {}, "The nominal guess, in the parameters' own units. Unset: the middle of each range."
    )
    change: dict[str, float] = setting(
        {}, "Parameters that take these values, in their own units, during each episode."
    )
    change_step: int = setting(300, "The steps before that change.", ge=1)
    resolution: float = setting(
        1e-4, "The least noise that is assumed in a position or a velocity.", gt=0
    )
    most_spread: float = setting(
        0.1, "A parameter with a wider spread, as a share of its range, is not identified.", gt=0
    )
    recording_windows: int = setting(
        16, "The most windows of a recording that are fitted, evenly spaced.", ge=1
    )
    cache: bool = setting(True, "Keep the probes' episodes in `~/.cache/footfall/probes`.")
    probes: ProbeConfig = setting(ProbeConfig(), "The data of an offline fit.")
    offline: SearchConfig = setting(SearchConfig(), "The fit to probes or to a recording.")
    online: OnlineConfig = setting(OnlineConfig(), "The fits during an episode.")
