"""Models by name, assembled as ONNX from their publishers' weights and then cached."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vxpipe.data.predictions import class_names
from vxpipe.errors import ModelError, show, suggest
from vxpipe.inference import labels, preprocessing
from vxpipe.inference.cache import cache_folder, cached
from vxpipe.inference.hub import download

_ASSEMBLY = 1
"""Part of each cached file's name. Raise it whenever the files would come out differently."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    repo: str
    revision: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Preprocessing in place of the publisher's."""


_DETR = Entry("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")

ZOO = {
    "resnet18": Entry("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": Entry("microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"),
    "detr-resnet-50": _DETR,
    "detr-resnet-50-320": replace(_DETR, settings={"shortest_edge": 320}),
}


def zoo_model(name: str) -> Path:
    """The path of a zoo model. Only the first call on a machine needs the network."""
    if name not in ZOO:
        raise ModelError(f"there is no zoo model {show(name)}", suggest(name, ZOO, "zoo models"))
    entry = ZOO[name]
    path = cache_folder() / "zoo" / f"{entry.revision[:12]}-{_ASSEMBLY}" / f"{name}.onnx"

    def make() -> bytes:
        _log.info("fetching %s to assemble zoo:%s; this happens once", entry.repo, name)
        return _assemble(entry)

    return cached(path, make)


def _assemble(entry: Entry) -> bytes:
    from onnx.helper import set_model_props
    from safetensors.numpy import load_file

    from vxpipe.inference.zoo import detr_network, resnet

    is_timm = entry.repo.startswith("timm/")
    files = ["model.safetensors", "config.json", *["preprocessor_config.json"] * (not is_timm)]
    folder = download(entry.repo, entry.revision, files)
    if not all((folder / file).is_file() for file in files):
        raise ModelError(f"{entry.repo} is only partly downloaded", "try again with the network")
    weights = load_file(folder / files[0])
    config, *processor = (json.loads((folder / file).read_bytes()) for file in files[1:])
    if is_timm:
        settings = preprocessing.from_timm(config["pretrained_cfg"])
    else:
        settings = preprocessing.from_hugging_face(processor[0])
    metadata = {"source": f"hf://{entry.repo}@{entry.revision}"}
    if config.get("model_type") == "detr":
        model, names = detr_network.detector(weights, config), class_names(config["id2label"])
        metadata["model_type"] = "detr"
    else:
        naming = resnet.TIMM if is_timm else resnet.TRANSFORMERS
        model = resnet.classifier(weights, naming, settings["size"])
        names = labels.built_in_labels("imagenet")
    metadata[preprocessing.METADATA_KEY] = json.dumps(settings | dict(entry.settings))
    metadata[labels.METADATA_KEY] = json.dumps(names)
    set_model_props(model, metadata)
    return bytes(model.SerializeToString())
