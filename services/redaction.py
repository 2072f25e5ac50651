"""Keeps the credentials in an env's arguments out of the files that are passed on."""

import re
from typing import Any

HIDDEN = "(hidden)"

_NAME = (
    r"token|secret|passw|passphrase|credential|authori[sz]ation"
    r"|(?:api|access|private|licen[cs]e)[_-]?key"
)
_SECRET_KEY = re.compile(_NAME, re.IGNORECASE)
_IN_URL = re.compile(
    rf"(://)([^/\s]+)(?=@)|([?&][\w-]*(?:{_NAME})[\w-]*=)([^&\s]+)",
    re.IGNORECASE,
)


class Redactor:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def settings(self, value: Any, *, is_secret: bool = False) -> Any:
        """Plain settings, without the text under a key such as `api_key`, or a URL's login."""
        match value:
            case dict():
                return {
                    key: self.settings(
                        each, is_secret=is_secret or bool(_SECRET_KEY.search(str(key)))
                    )
                    for key, each in value.items()
                }
            case list():
                return [self.settings(each, is_secret=is_secret) for each in value]
            case str() if value and is_secret:
                return self._hide(value)
            case str():
                return _IN_URL.sub(lambda m: (m[1] or m[3]) + self._hide(m[2] or m[4]), value)
        return value

    def message(self, text: str) -> str:
        """Without what `settings` has hidden: a simulator's error may quote its arguments."""
        for secret in sorted(self._seen, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return text

    def _hide(self, secret: str) -> str:
        self._seen.add(secret)
        return HIDDEN
