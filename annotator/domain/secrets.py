"""Removes API keys from the configuration that comes with results, since a study is passed on."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from annotator.domain.safe_text import storable
from annotator.domain.values import parsed

# Not `secret` or `password` alone, nor `tokens`: a test may be about the first two.
_SECRET_NAME = re.compile(
    r"(api|access|secret|private|subscription|account|signing)_?keys?(_?id)?$"
    r"|(open_?ai|anthropic|azure|aws|google|gemini|mistral|cohere|groq|router|together|hf)_?key$"
    r"|(^|(api|access|auth|bearer|refresh|session|hf|hub|sas|id|csrf|github)_?)token$"
    r"|(client|api|app|webhook)_?secret$|(db|database|proxy|keystore|pfx|cert)_?password$"
    r"|(authorization|cookies?|credentials?|headers|passphrase|connection_?string)$|^(auth|env)$"
)
_SECRET_VALUE = re.compile(
    r"\b(?:Bearer [\w.~+/=-]{16,}|(?:sk-|hf_|gsk_|AIza|nvapi-)[\w-]{20,})"
    r"|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)"
    r"|(?<=[?&])(?:api[_-]?key|key|token|access_token|sig)=[^&\s]+"
)
# As in `Authorization: Basic …` or `api_key='…'`. A value of letters alone is likelier a word.
_NAMED_VALUE = re.compile(
    r"""((?:api[ _-]?key|authorization|(?:access|auth)[_-]?token)["']?\s?[:=]\s{0,8}["']?)"""
    r"(?:(?:Bearer|Basic|Token) |(?=[a-z]{0,200}[\d_-]))[\w.~+/=-]{6,}",
    re.IGNORECASE,
)
# Every secret above has one of these. Looking for them is many times faster than the patterns.
_SIGNS = (
    *("key", "token", "secret", "pass", "auth", "cookie", "credential", "headers", "connection"),
    *("env", "bearer ", "sk-", "hf_", "gsk_", "aiza", "nvapi-", "://", "sig="),
)


def without_secrets(value: Any) -> Any:
    """Return the value without keys named as secrets, and with any that it quotes blanked."""
    if isinstance(value, dict):
        return {key: without_secrets(inner) for key, inner in value.items() if not is_secret(key)}
    if isinstance(value, list):
        return list(map(without_secrets, value))
    return text_without_secrets(value) if type(value) is str else value


@lru_cache(maxsize=1024)
def text_without_secrets(text: str) -> str:
    """Return the text with its secrets blanked. It may spell a list or an object."""
    # A limit such as max_tokens is in most configurations, and is no secret.
    if not any(map(text.lower().replace("_tokens", "").__contains__, _SIGNS)):
        return text
    with suppress(RecursionError):
        if (inside := parsed(text)) is not None:
            cleaned = without_secrets(inside)
            return text if cleaned == inside else storable(json.dumps(cleaned, ensure_ascii=False))
    return _NAMED_VALUE.sub(r"\1[secret]", _SECRET_VALUE.sub("[secret]", text))


@lru_cache(maxsize=1024)
def is_secret(name: object) -> bool:
    """Return whether a key or a column, or any part of a dotted one, is named as a secret."""
    parts = re.sub(r"[\s-]", "_", str(name).strip().lower()).split(".")
    return any(map(_SECRET_NAME.search, parts))
