"""The files in which timm caches downloaded weights."""

from pathlib import Path

import timm
import torch
from huggingface_hub import constants


def list_cached_files(model_name: str) -> list[Path]:
    """List the cached downloads of a timm model, whose name may include a tag."""
    pretrained_cfg = timm.get_pretrained_cfg(model_name)
    if pretrained_cfg is None:  # a name with a source prefix, such as `hf-hub:`
        return []
    candidate_paths: list[Path] = []
    if pretrained_cfg.hf_hub_id:
        directory_name = "models--" + pretrained_cfg.hf_hub_id.replace("/", "--")
        candidate_paths.extend(Path(constants.HF_HUB_CACHE, directory_name).glob("snapshots/*/*"))
    if isinstance(pretrained_cfg.url, str):
        file_name = Path(pretrained_cfg.url).name
        candidate_paths.append(Path(torch.hub.get_dir(), "checkpoints", file_name))
    return [path for path in candidate_paths if path.is_file()]
