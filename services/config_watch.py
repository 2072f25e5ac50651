"""Notices when the actor count in a config file is edited."""

import logging
from pathlib import Path

from footfall.core.errors import InputError
from footfall.services.settings.sources import Sources

log = logging.getLogger(__name__)


class ActorCountWatch:
    def __init__(self, file: Path) -> None:
        self._file = file.absolute()
        self._content: bytes | None = None
        self._count: int | None = None
        self.changed()

    def changed(self) -> int | None:
        """The file's new count, once for each edit."""
        try:
            content = self._file.read_bytes() if self._file.is_file() else None
            if content is None or content == self._content:
                return None
            self._content = content
            count = Sources(str(self._file)).config().actors.count
        except (InputError, OSError) as error:
            log.warning("the edit to %s is ignored: %s", self._file, error)
            return None
        before, self._count = self._count, count or self._count
        return count if count != before else None
