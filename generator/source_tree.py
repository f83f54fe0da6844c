"""Where the checkout or the installed copy of it lies, and which version it is."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def read_version() -> str:
    header = (ROOT / "include/indexsmith.h").read_text(encoding="utf-8")
    return str(re.findall(r'#define IXS_VERSION_STRING "(.*)"', header)[0])
