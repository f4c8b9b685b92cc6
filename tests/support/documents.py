"""The examples in the project's own documents."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_blocks(document, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / document).read_text("utf-8"), re.DOTALL | re.MULTILINE)
