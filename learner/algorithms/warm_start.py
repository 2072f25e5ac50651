"""Copying a trained model into a new policy."""

from dataclasses import asdict
from typing import Any

import torch

from footfall.core.errors import InputError
from footfall.core.policy import Policy

WARM_LOG_STD = -2.0  # log σ around actions that came without one


@torch.no_grad()
def copy_policy(source: Policy, policy: Policy) -> None:
    """Make `policy` act as `source` does, and fix its statistics. One head seeds all."""
    _check_fit(source, policy)
    policy.statistics.fix(source.statistics.mean, source.statistics.spread.square())

    given, actor = source.actor, policy.actor
    for name, parameter in actor.named_parameters():
        if name == "log_std" and not source.config.on_policy:
            parameter.fill_(WARM_LOG_STD)
        elif not name.startswith("out."):
            parameter.copy_(given.get_parameter(name))
    # SAC's last layer has the means' columns, then log σ's; the others' only the first.
    shared = min(given.out.bias.shape[-1], actor.out.bias.shape[-1])
    actor.out.weight.zero_()[..., :shared] = given.out.weight[..., :shared]
    actor.out.bias.fill_(WARM_LOG_STD)[..., :shared] = given.out.bias[..., :shared]

    if source.critic is not None and policy.critic is not None:
        policy.critic.load_state_dict(source.critic.state_dict())
    if source.inference is not None and policy.inference is not None:
        policy.inference.load_state_dict(source.inference.state_dict())


def _check_fit(source: Policy, policy: Policy) -> None:
    for size in ("observation_size", "action_size"):
        theirs, ours = getattr(source.spaces, size), getattr(policy.spaces, size)
        if theirs != ours:
            raise InputError(
                f"the model to start from has an {size.replace('_', ' ')} of {theirs}, "
                f"but the env's is {ours}"
            )
    if source.spaces.images != policy.spaces.images:
        raise InputError("the model to start from has no convolutions for the env's images")
    if source.config.embeds_tasks != policy.config.embeds_tasks:
        raise InputError(
            f"{policy.config.name} cannot start from a {source.config.name} model: only one of "
            "them reads a latent"
        )
    ensemble = source.critic is not None
    settings = _settings(policy, ensemble)
    for key, theirs in _settings(source, ensemble).items():
        if theirs != settings[key]:
            raise InputError(
                f"algorithm.{key} is {settings[key]}, but the model to start from has {theirs}"
            )


def _settings(policy: Policy, ensemble: bool) -> dict[str, Any]:
    """The settings that decide what the weights compute. An ensemble's critics are among them."""
    config = asdict(policy.config)
    keys = ["task_heads", "normalise_observations", "observation_clip"]
    settings = {key: config[key] for key in (["heads", "critics"] if ensemble else []) + keys}
    for network in ("actor", "critic") if ensemble else ("actor",):
        settings |= {f"{network}.{key}": value for key, value in config[network].items()}
    if policy.config.embeds_tasks:
        settings |= {f"embedding.{key}": value for key, value in config["embedding"].items()}
    return settings
