"""Uploading a file of cases, with a preview, and an ADK config with it or after it."""

import json
import re
from contextlib import suppress

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dashboard.pages.datasets.downloads import template_button
from dashboard.pages.datasets.news import announce_saved
from dashboard.widgets import address
from dashboard.widgets.page import actor, announce, refusals_shown, show
from scoring.core.datasets import Dataset
from scoring.core.spec import ScorerSpec
from scoring.core.text import LONGEST_NAME, counted, shorten
from scoring.services import datasets, scorers, sources
from scoring.services.sources import ENCODINGS, ROLES, Preview, ReadOptions, Source
from scoring.wording.markdown import literal

_LARGEST_CONFIG_BYTES = 1_000_000
_COMMAND_LINE_HINT = re.compile(r" \(on the command line: [^)]*\)")
_KINDS = "A spreadsheet (.xlsx, .csv, .tsv), JSON, or an ADK eval set with or without its test_config.json"


class _Upload:
    """A chosen file, and how to read it. It is on disk only while it is being read."""

    def __init__(self, file: UploadedFile) -> None:
        self.key, self.name, self.content = file.file_id, file.name, file.getvalue()
        self.is_config = _is_config(file)
        self.read_with(ReadOptions())

    def read_with(self, options: ReadOptions) -> None:
        self.options = options
        self.preview = Preview() if self.is_config else sources.preview_upload(self.name, self.content, options)


def upload_dataset() -> Dataset | None:
    """Draw the uploader. Returns the dataset, once, when it has been stored or given an ADK config's checks."""
    uploads = _uploads()
    of_cases, configs = ([upload for upload in uploads if upload.is_config is kind] for kind in (False, True))
    if not uploads:
        template_button()
        return None
    if len(of_cases) > 1 or len(configs) > 1:
        show("basics.notice", "warn", "One at a time.", "Keep one file of cases, and at most one ADK config.")
        return None
    if of_cases:
        _preview(of_cases[0])
    with refusals_shown():
        checks = _checks(configs[0]) if configs else []
        dataset = _store(of_cases[0]) if of_cases else _dataset_for_checks() if checks else None
        if dataset:
            if checks:
                datasets.suggest_scorers(actor(), dataset, checks)
                announce(f"New run is filled in with {counted(len(checks), 'check')} from {configs[0].name}.")
            # A new uploader is the only way to empty one.
            st.session_state.uploads_done = st.session_state.get("uploads_done", 0) + 1
        return dataset
    return None


def upload_is_waiting() -> bool:
    """Tell whether a file has been chosen and not yet put to use."""
    return bool(st.session_state.get(_uploader_key()))


def _uploader_key() -> str:
    return f"files{st.session_state.get('uploads_done', 0)}"


def name_and_store(source: Source, key: str) -> Dataset | None:
    """Draw the last step of every import. The source is read only when the button is clicked."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Dataset name", shorten(source.name, LONGEST_NAME), key=f"dataset_name{key}").strip()
        storing = st.button("Use these cases", type="primary", icon=":material/check:")
    earlier = next(iter(datasets.versions(name)), None)
    if earlier:
        advice = "Earlier versions and their runs stay as they are. For a separate dataset, change the name."
        show("basics.notice", "plain", f"This becomes version {earlier.version + 1} of an existing dataset.", advice)
    if storing:
        with refusals_shown(), st.spinner("Reading and checking every case…"):
            dataset = datasets.add(actor(), source, name)
            announce_saved(dataset, earlier)
            return dataset
    return None


def _uploads() -> list[_Upload]:
    chosen = st.file_uploader(_KINDS, accept_multiple_files=True, key=_uploader_key())
    known = st.session_state.get("uploads", {})
    st.session_state.uploads = {file.file_id: known.get(file.file_id) or _Upload(file) for file in chosen}
    return list(st.session_state.uploads.values())


def _is_config(file: UploadedFile) -> bool:
    if file.name.lower().endswith(".json") and file.size <= _LARGEST_CONFIG_BYTES:
        with suppress(ValueError, RecursionError):
            content = json.loads(file.getvalue())
            return isinstance(content, dict) and isinstance(content.get("criteria"), dict)
    return False


def _preview(upload: _Upload) -> None:
    preview = upload.preview
    with st.container(horizontal=True):
        if len(preview.sheets) > 1:
            _sheet_picker(upload)
        if not upload.name.lower().endswith((".xlsx", ".xlsm")) and upload.name.lower().endswith(sources.SUFFIXES):
            _encoding_picker(upload)
    with st.container():
        if preview.problem:
            show("basics.notice", "bad", "This cannot be read yet.", _COMMAND_LINE_HINT.sub("", preview.problem))
        for note in preview.notes:
            show("basics.notice", "warn", "Not everything is read.", note)
        if preview.columns:
            show("datasets.preview", preview, ROLES)
    if preview.columns:
        key = f"roles{upload.key}"
        if preview.problem:
            st.session_state[key] = True
        with (roles := st.expander("Change what the columns hold", key=key, type="compact", on_change="rerun")):
            if roles.open:
                _role_pickers(upload)


def _sheet_picker(upload: _Upload) -> None:
    key, preview = f"sheet{upload.key}", upload.preview
    st.session_state[key] = upload.options.sheet or (None if preview.problem else preview.sheet)

    def picked() -> None:
        upload.read_with(ReadOptions(sheet=st.session_state[key]))

    st.selectbox("Sheet", preview.sheets, key=key, on_change=picked, width=300)


def _encoding_picker(upload: _Upload) -> None:
    key = f"encoding{upload.key}"

    def picked() -> None:
        upload.read_with(ReadOptions(encoding=st.session_state[key]))

    st.selectbox("Encoding", list(ENCODINGS), format_func=ENCODINGS.__getitem__, key=key, on_change=picked, width=300)


def _role_pickers(upload: _Upload) -> None:
    def picked(column: str, key: str) -> None:
        options = upload.options
        upload.read_with(
            ReadOptions(options.encoding, options.columns | {column: st.session_state[key]}, options.sheet)
        )

    with st.grid(4, min_column_width=210):
        for number, column in enumerate(upload.preview.columns):
            key = f"role{upload.key}_{number}"
            st.session_state[key] = upload.preview.roles[column]
            label = literal(shorten(column, 40))
            st.selectbox(
                label, list(ROLES), format_func=ROLES.__getitem__, key=key, on_change=picked, args=(column, key)
            )


def _store(upload: _Upload) -> Dataset | None:
    if upload.preview.problem:
        return None
    return name_and_store(sources.from_upload(upload.name, upload.content, upload.options), upload.key)


def _checks(config: _Upload) -> list[ScorerSpec]:
    with sources.as_file(config.content) as path:
        found, unused = scorers.from_adk_config(path, config.name, strict=False)
    checks = [scorer.spec() for scorer in found]
    show("datasets.criteria", config.name, checks, unused)
    return checks


def _dataset_for_checks() -> Dataset | None:
    stored = {str(dataset.id): dataset for dataset in datasets.listed()}
    if not stored:
        show("basics.small", "Now add the eval set that these checks are for.")
        return None
    start = list(stored).index(address.get("dataset")) if address.get("dataset") in stored else 0
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox("For the cases of", list(stored), start, lambda number: stored[number].label)
        return stored[chosen] if st.button("Use these checks", type="primary", icon=":material/check:") else None
