"""Where vxpipe keeps what it can make again."""

from __future__ import annotations

import os
from pathlib import Path


def cache_folder() -> Path:
    """`VXPIPE_CACHE`, or else the platform's place for caches."""
    import platformdirs

    return Path(os.environ.get("VXPIPE_CACHE") or platformdirs.user_cache_dir("vxpipe", False))
