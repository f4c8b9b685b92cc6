"""Where a judge's requests go, from the operator's environment as Google's and OpenAI's clients read it."""

import os
import re
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from scoring.llm import google_login
from scoring.llm.failures import JudgeStopped

DEFAULT_MODEL = "gemini-flash-latest"
SAFETY_METRIC = "safety_v1"

_OPENAI = "openai/"
# A model's name can come from a form, and Gemini's becomes part of a URL.
_GEMINI_NAME = re.compile(r"(tunedModels/)?\w[\w.@-]*", re.ASCII)


class Endpoint(Struct, frozen=True):
    protocol: Literal["gemini", "openai", "safety"]
    url: str
    model: str
    # What to check when the service refuses the credentials.
    credentials: str
    key: str = ""
    uses_google_login: bool = False

    def __repr__(self) -> str:
        return f"{self.model} at {urlsplit(self.url).netloc.rpartition('@')[2]}"


def model_name(text: str) -> str:
    """Give a model one spelling, from those of ADK, LiteLLM and MLflow."""
    name = re.sub(r"^(gemini:?/|models/)", "", re.sub(r"^openai:/", _OPENAI, text))
    if re.match(r"gpt-|o\d+(-|$)", name):
        name = _OPENAI + name
    if re.fullmatch(rf"{_OPENAI}\S+", name) or _GEMINI_NAME.fullmatch(name):
        return name
    raise ValueError(f"Name a Gemini model, such as {DEFAULT_MODEL}, or openai/NAME on any OpenAI-compatible endpoint.")


def model_endpoint(model: str) -> Endpoint:
    """Find a model's endpoint. Raises `JudgeStopped`, saying what to set, if the environment lacks something."""
    if model.startswith(_OPENAI):
        return _openai(model.removeprefix(_OPENAI))
    key = _key("GOOGLE_API_KEY") or _key("GEMINI_API_KEY")
    variable = "GOOGLE_API_KEY" if _setting("GOOGLE_API_KEY") else "GEMINI_API_KEY"
    if (_setting("GOOGLE_GENAI_USE_ENTERPRISE") or _setting("GOOGLE_GENAI_USE_VERTEXAI")).lower() in ("true", "1"):
        path = f"publishers/google/models/{model}:generateContent"
        if _setting("GOOGLE_CLOUD_PROJECT"):
            return _in_project("gemini", path, model)
        if key:
            return Endpoint("gemini", f"{_vertex_root('global')}/{path}", model, variable, key)
        raise JudgeStopped("Set GOOGLE_CLOUD_PROJECT to use this judge on Vertex AI.")
    if not key:
        raise JudgeStopped(
            "Set GEMINI_API_KEY to use this judge. For Vertex AI, set GOOGLE_GENAI_USE_VERTEXAI=true and "
            "GOOGLE_CLOUD_PROJECT. For another service, name the model as openai/NAME."
        )
    root = _base_url("GOOGLE_GEMINI_BASE_URL") or "https://generativelanguage.googleapis.com"
    resource = model if "/" in model else f"models/{model}"
    return Endpoint("gemini", f"{root}/v1beta/{resource}:generateContent", model, variable, key)


def safety_endpoint() -> Endpoint:
    """Find the endpoint of Vertex AI's safety metric. Raises `JudgeStopped` as `model_endpoint` does."""
    if missing := [name for name in ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION") if not _setting(name)]:
        raise JudgeStopped(f"Set {' and '.join(missing)}: Safety runs on Vertex AI, and an API key is not enough.")
    return _in_project("safety", ":evaluateInstances", SAFETY_METRIC)


def _openai(model: str) -> Endpoint:
    root, key = _base_url("OPENAI_BASE_URL") or _base_url("OPENAI_API_BASE"), _key("OPENAI_API_KEY")
    if not root and not key:
        raise JudgeStopped("Set OPENAI_API_KEY to use this judge, or OPENAI_BASE_URL for a model of your own.")
    return Endpoint("openai", f"{root or 'https://api.openai.com/v1'}/chat/completions", model, "OPENAI_API_KEY", key)


def _in_project(protocol: Literal["gemini", "safety"], path: str, model: str) -> Endpoint:
    location = _setting("GOOGLE_CLOUD_LOCATION") or "global"
    signed_in = google_login.is_available()
    # A gateway may add the credentials itself, as google-genai allows.
    if not signed_in and not _setting("GOOGLE_VERTEX_BASE_URL"):
        raise JudgeStopped(google_login.HOW_TO_SIGN_IN)
    url = f"{_vertex_root(location)}/projects/{_setting('GOOGLE_CLOUD_PROJECT')}/locations/{location}/{path}"
    credentials = "GOOGLE_CLOUD_PROJECT, and that your Google credentials may use Vertex AI there"
    return Endpoint(protocol, url, model, credentials, uses_google_login=signed_in)


def _vertex_root(location: str) -> str:
    if location in ("us", "eu"):
        host = f"aiplatform.{location}.rep.googleapis.com"
    else:
        host = "aiplatform.googleapis.com" if location == "global" else f"{location}-aiplatform.googleapis.com"
    return f"{_base_url('GOOGLE_VERTEX_BASE_URL') or f'https://{host}'}/v1beta1"


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _key(name: str) -> str:
    key = _setting(name)
    if not (key.isascii() and key.isprintable()):
        raise JudgeStopped(f"{name} holds a line break or another character that no key has. Set it again.")
    return key


def _base_url(name: str) -> str:
    url = _setting(name)
    if url and not re.match(r"https?://[^/]", url):
        raise JudgeStopped(f"Set {name} to an address that starts with http:// or https://.")
    return url.rstrip("/")
