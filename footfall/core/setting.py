"""How a setting is declared.

Settings are plain dataclasses, so that the learner's maths imports without pydantic, which reads
their bounds and descriptions from the fields' metadata.
"""

from copy import deepcopy
from dataclasses import field
from typing import Any, ClassVar


class Section:
    """A group of settings that refuses unknown keys and non-finite numbers."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "coerce_numbers_to_str": True,
    }


def setting(default: Any, description: str, **bounds: float) -> Any:
    """A dataclass field with its line of the config reference and its `ge`, `gt`, `le`, `lt`."""
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=lambda: deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)
