import os
import time

import pytest

from evenscan.data.config import IngestConfig
from evenscan.data.sources.resolve import KAGGLE_DATASET, compute_source_digest
from evenscan.errors import UserError
from support.factories import get_labels_by_file, scan_test_source, write_files


def test_missing_source_raises(tmp_path):
    with pytest.raises(UserError, match="missing does not exist"):
        scan_test_source(tmp_path / "missing")


def test_audit_by_without_manifest_raises(tmp_path):
    with pytest.raises(UserError, match=r"audit_by \(\['view'\]\) needs a manifest"):
        scan_test_source(tmp_path, manifest={"audit_by": ["view"]})


def test_unknown_dicom_keyword_raises(tmp_path):
    with pytest.raises(UserError, match=r"ingest\.keep_tags: `View` is not a DICOM keyword"):
        scan_test_source(tmp_path, keep_tags={"View": ["PA"]})


def test_kaggle_source_is_read_from_download_directory(tmp_path, monkeypatch, capsys):
    def download_dataset(handle):
        assert handle == KAGGLE_DATASET
        print("Downloading")
        return str(tmp_path)

    write_files(tmp_path, {"Dataset/COVID/images/a.png": 1, "Dataset/Normal/images/b.png": 2})
    monkeypatch.setattr("kagglehub.dataset_download", download_dataset)
    assert get_labels_by_file(scan_test_source("kaggle")) == {"a.png": "COVID", "b.png": "Normal"}
    assert capsys.readouterr().out == ""


def test_failed_kaggle_download_raises(monkeypatch):
    def fail_download(handle):
        raise ConnectionError("offline")

    monkeypatch.setattr("kagglehub.dataset_download", fail_download)
    with pytest.raises(UserError, match=r"Could not download .*ConnectionError: offline"):
        scan_test_source("kaggle")


@pytest.mark.parametrize("source", [".", "manifest.csv"])
def test_source_digest_changes_when_files_are_rewritten_or_removed(tmp_path, source):
    manifest = b"path,label\nA/1.png,A\nB/2.png,B\n"
    write_files(tmp_path, {"A/1.png": 1, "B/2.png": 2, "manifest.csv": manifest})
    config = IngestConfig(source=source)
    digests = [compute_source_digest(config, tmp_path)]

    write_files(tmp_path, {".DS_Store": b"x"})
    assert compute_source_digest(config, tmp_path) == digests[0]

    for changed_files in ({"A/1.png": 3}, {"manifest.csv": manifest + b"\n"}):
        write_files(tmp_path, changed_files)
        digests.append(compute_source_digest(config, tmp_path))
    (tmp_path / "B/2.png").unlink()
    digests.append(compute_source_digest(config, tmp_path))
    assert len(set(digests)) == len(digests)


@pytest.mark.parametrize("name", ["A/1.png", "manifest.csv"])
def test_source_digest_changes_when_size_and_modification_time_are_kept(tmp_path, name):
    write_files(tmp_path, {"A/1.png": b"A", "manifest.csv": b"path,label\nA/1.png,A"})
    config = IngestConfig(source="manifest.csv")
    digest = compute_source_digest(config, tmp_path)

    path = tmp_path / name
    stat_result = path.stat()
    time.sleep(0.02)  # longer than a tick of the kernel's timestamp clock
    path.write_bytes(path.read_bytes()[:-1] + b"B")
    os.utime(path, ns=(stat_result.st_atime_ns, stat_result.st_mtime_ns))
    assert compute_source_digest(config, tmp_path) != digest


def test_source_digest_is_unchanged_when_the_project_is_moved(tmp_path):
    old_directory = write_files(tmp_path / "old", {"source/A/1.png": b"A"})
    config = IngestConfig(source="source")
    digest = compute_source_digest(config, old_directory)
    assert compute_source_digest(config, old_directory.rename(tmp_path / "new")) == digest


def test_cached_kaggle_dataset_is_read_offline(tmp_path, monkeypatch):
    def fail_connection(*arguments, **options):
        raise ConnectionError("offline")

    monkeypatch.setattr("socket.getaddrinfo", fail_connection)
    monkeypatch.setattr("socket.socket.connect", fail_connection)
    monkeypatch.setenv("KAGGLEHUB_CACHE", str(tmp_path))
    files = {"versions/5/COVID/a.png": 1, "versions/5/Normal/b.png": 2, "5.complete": b""}
    write_files(tmp_path / "datasets/tawsifurrahman/covid19-radiography-database", files)
    assert get_labels_by_file(scan_test_source("kaggle")) == {"a.png": "COVID", "b.png": "Normal"}
