"""YAML as people type it: version 1.2, so `3e-4` is a number, but with `yes`, `no` and `None`."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from footfall.core.errors import InputError

# As text these would all be true to an env that takes them as an argument.
_WORDS = {"yes": True, "on": True, "no": False, "off": False}
_WORDS_AS_TYPED: dict[str, bool | None] = {"None": None} | {
    spelling: value
    for word, value in _WORDS.items()
    for spelling in (word, word.title(), word.upper())
}
_TEXT = "tag:yaml.org,2002:str"


class _Constructor(SafeConstructor):
    def construct_text(self, node: ScalarNode) -> Any:
        if node.style:  # JSON writers escape an emoji as two halves
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return _WORDS_AS_TYPED.get(node.value, node.value)


class _Representer(SafeRepresenter):
    def represent_text(self, text: str) -> ScalarNode:
        return self.represent_scalar(_TEXT, text, style="'" if text in _WORDS_AS_TYPED else None)


_Constructor.add_constructor(_TEXT, _Constructor.construct_text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_text)
_Representer.add_representer(str, _Representer.represent_text)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    return yaml


def parse(text: bytes | str, source: str) -> Any:
    try:
        return _yaml().load(text)
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{source}, line {mark.line + 1}" if mark else source
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(f"{where}: {problem}") from error


def dump(plain: Any) -> str:
    _yaml().dump(plain, text := StringIO())
    return text.getvalue()
