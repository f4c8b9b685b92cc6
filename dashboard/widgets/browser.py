"""What a page asks of the reader's browser, and what it knows of it. The other half is in pages.js."""

from contextlib import suppress
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st
from jinja2.utils import htmlsafe_json_dumps
from streamlit.runtime.scriptrunner import get_script_run_ctx


def call(function: str, *arguments: Any) -> None:
    """Call one of the functions that pages.js offers."""
    # Streamlit runs a script only if it differs from the one that was in its place.
    script = f"scoredeck.{function}(...{htmlsafe_json_dumps(arguments)}); // {uuid4().hex}"
    st.html(f'<i class="sd-hidden"></i><script>{script}</script>', unsafe_allow_javascript=True)


def time_zone() -> ZoneInfo | None:
    """Give the reader's time zone. `None` outside a page, as for a share link, or if it is not a known one."""
    if get_script_run_ctx(suppress_warning=True):
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(st.context.timezone or "")
    return None
