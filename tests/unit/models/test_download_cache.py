"""Tests of `list_cached_files`."""

from huggingface_hub import constants

from evenscan.models.download_cache import list_cached_files


def test_only_the_files_of_the_named_model_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    path = tmp_path / "models--timm--resnet18.a1_in1k/snapshots/0123/model.safetensors"
    path.parent.mkdir(parents=True)
    path.touch()
    assert list_cached_files("resnet18") == list_cached_files("resnet18.a1_in1k") == [path]
    assert list_cached_files("resnet18.tv_in1k") == []
