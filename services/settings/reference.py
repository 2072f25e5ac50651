"""Writes the table of `docs/config.md`: `python -m footfall.services.settings.reference`."""

import dataclasses
import json

from footfall.services.settings.schema import fields


def table() -> str:
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, field in fields():
        default = field.default_factory() if callable(field.default_factory) else field.default
        if dataclasses.is_dataclass(default):
            name, shown = f"**`{key}`**", ""
        elif default is dataclasses.MISSING:
            name, shown = f"`{key}`", "required"
        else:
            name, shown = f"`{key}`", f"`{json.dumps(default)}`"
        lines.append(f"| {name} | {shown} | {field.metadata['description']} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
