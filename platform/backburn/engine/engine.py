"""One process's handle on a deployment. The API, the pages and the commands all work through it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from backburn.analysis.masking import Masker
from backburn.core import jsons, limits
from backburn.core.errors import Invalid
from backburn.deploy.keys import Keys
from backburn.engine.cache.destinations import DestinationCache
from backburn.engine.cache.stream import Sources
from backburn.engine.cache.streams import StreamCache
from backburn.log.append import Appender
from backburn.policyset.isolation import Workers


@dataclass(frozen=True)
class Engine(Sources):
    data: Path
    keys: Keys
    appender: Appender
    cache: StreamCache
    destinations: DestinationCache
    workers: Workers
    clock: Callable[[], datetime]

    def comment(self, text: str) -> str:
        """A person's words, fit to be logged."""
        if len(text) > limits.COMMENT_CHARACTERS:
            raise Invalid(
                f"The comment is over the limit of {limits.COMMENT_CHARACTERS:,} characters."
            )
        return str(Masker(self.keys.digest).mask(text, jsons.dumps(text))).strip()
