"""Files from the Hugging Face hub, kept in its own cache."""

from __future__ import annotations

import re
from functools import cache
from glob import escape
from pathlib import Path, PurePosixPath

from vxpipe.errors import Mismatch, ModelError, show
from vxpipe.inference.model import CONFIG_FILES
from vxpipe.inference.weights import external_data

_REFERENCE = re.compile(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?/(.+)")


@cache
def hub_model(reference: str) -> Path:
    """Fetch `hf://owner/repo[@revision]/file.onnx`, with its external data and config files."""
    match = _REFERENCE.fullmatch(reference)
    if match is None or ".." in match[3].split("/"):
        raise Mismatch("hf://owner/repo/path/file.onnx", show(reference), "name a file in the repo")
    repo, revision, file = match[1], match[2], PurePosixPath(match[3])
    configs = [str(folder / name) for folder in file.parents[:2] for name in CONFIG_FILES]
    path = download(repo, revision, [str(file), *configs]) / file
    if not path.is_file():
        raise ModelError(
            f"{repo} has no file '{file}', or it is not cached and the hub is out of reach",
            "check the path on the repository's Files page",
        )
    locations = external_data(path)
    if missing := [str(file.parent / n) for n in locations if not (path.parent / n).exists()]:
        download(repo, revision, missing)
    return path


def download(repo: str, revision: str | None, files: list[str]) -> Path:
    """Fetch those of `files` that exist, and return the folder that mirrors the repository."""
    from huggingface_hub import snapshot_download

    try:
        patterns = [escape(file) for file in files]
        return Path(snapshot_download(repo, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub's, its HTTP client's, or the disk's
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise ModelError(
            f"cannot fetch {repo} from the Hugging Face hub: {cause}",
            "check the name and the network; a private repository needs HF_TOKEN",
        ) from error
