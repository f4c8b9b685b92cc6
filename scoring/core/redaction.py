"""Keeps the operator's secrets out of whatever is stored or shown."""

import os
import re
from collections.abc import Mapping

MASK = "[hidden]"
# Shorter values are placeholders such as "none", and masking them would mangle ordinary words.
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)([^/\s@]+)(@)")


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """Find the secret values among these variables, longest first."""
    found = {value for name, value in environment.items() if _SECRET_NAME.search(name)}
    found |= {match[2] for value in environment.values() if (match := _URL_PASSWORD.search(value))}
    return sorted((value for value in found if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def redact(message: str, environment: Mapping[str, str] = os.environ) -> str:
    """Mask the keys and passwords that a message from a service or an exception may quote."""
    for secret in secrets_in(environment):
        message = message.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}\3", message)
