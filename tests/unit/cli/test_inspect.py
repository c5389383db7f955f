import json

import pytest

from support.factories import write_files

IMAGE_COUNT = 40
MARKUP_LIKE_LABEL = "[b]"  # Rich would interpret this as markup


@pytest.fixture(autouse=True)
def write_manifest_source(tmp_path):
    """Write a manifest of 40 images, a mislabeled duplicate of 1.png and an unreadable file."""
    files = {"duplicate.png": 1, "corrupt.png": b"?"}
    lines = ["path,label,patient,site"]
    for index in range(IMAGE_COUNT):
        files[f"{index}.png"] = index
        label = "rare" if index % 4 == 0 else MARKUP_LIKE_LABEL
        lines.append(f"{index}.png,{label},p{index // 2},s{index % 2}")
    lines += ["duplicate.png,rare,,s0", "corrupt.png,rare,,s0"]
    files["manifest.csv"] = "\n".join(lines).encode()
    write_files(tmp_path, files)


def test_json_output_is_only_json_and_describes_the_source(invoke_cli, tmp_path):
    summary = json.loads(invoke_cli("inspect", "manifest.csv", "--json", "--verbose").stdout)
    assert summary["images"] == 41
    assert summary["classes"] == {"[b]": 30, "rare": 11}
    assert [file["path"] for file in summary["skipped"]] == [str(tmp_path / "corrupt.png")]
    expected_duplicates = [[str(tmp_path / "1.png"), str(tmp_path / "duplicate.png")]]
    assert summary["duplicates"] == expected_duplicates
    assert summary["conflicts"] == expected_duplicates
    assert summary["sites"] == {"s0": {"rare": 11, "[b]": 10}, "s1": {"[b]": 20}}
    assert sum(split["rare_groups"] for split in summary["parts"].values()) == 10


def test_text_output_shows_labels_verbatim_and_lists_errors(invoke_cli, tmp_path):
    output = invoke_cli("inspect", "manifest.csv").stdout
    assert MARKUP_LIKE_LABEL in output
    assert "would stop" in output
    assert not (tmp_path / "params.yaml").exists()
