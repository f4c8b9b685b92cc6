"""The keys and the folders of this machine, which an error, a tool's result or a recorded answer may quote."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import msgspec

from scoring.agents.conversation import SHORTEST_KEY
from scoring.agents.locations import split_commit
from scoring.agents.repositories import project_of
from scoring.core import settings
from scoring.core.redaction import MASK, secrets_in


class PrivateText:
    def __init__(self, agent: str) -> None:
        places = {Path.home(): "~", settings.home(): "[scoredeck]", Path(sys.prefix): "[python]"}
        committed = split_commit(agent)
        if (folder := committed[0] if committed else Path(agent)).is_absolute():
            places[project_of(folder, folder.parent)] = "."
        self._aliases = {str(place): alias for place, alias in places.items() if place != place.parent}
        # Whole paths only: /root is no part of /root_agent.yaml, nor of a URL.
        paths = [rf"(?<![\w./~-]){re.escape(path)}(?![\w-])" for path in sorted(self._aliases, key=len, reverse=True)]
        keys = [secret for secret in secrets_in(os.environ) if len(secret) >= SHORTEST_KEY]
        self._pattern = re.compile("|".join([*map(re.escape, keys), *paths]))
        self._signs = [msgspec.json.encode(text)[1:-1] for text in (*keys, *self._aliases)]

    def left_out[T](self, value: T, kind: type[T]) -> T:
        """Return the value with the keys masked and the folders shortened."""
        encoded = msgspec.json.encode(value)
        if not any(sign in encoded for sign in self._signs):
            return value
        return msgspec.convert(self._masked(msgspec.json.decode(encoded)), kind)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._aliases.get(found[0], MASK), value)
        if isinstance(value, dict):
            return {self._masked(key): self._masked(inner) for key, inner in value.items()}
        return list(map(self._masked, value)) if isinstance(value, list) else value
