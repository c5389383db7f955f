import numpy as np
import pytest

from evenscan.data.audit_metadata import AuditMetadata
from evenscan.data.config import IngestConfig
from evenscan.data.ingestion import ingest_source
from evenscan.data.sources.resolve import list_source
from evenscan.data.store import ImageStore
from evenscan.errors import UserError
from support.factories import encode_image, make_dicom_bytes, make_phantom_image, write_files

MANIFEST = b"""path,label,mask,view
a.png,A,masks/a.png,PA
b.png,B,masks/missing.png,pa
c.png,C,,AP
"""


def ingest_manifest(directory):
    config = IngestConfig(source="manifest.csv", size=64, manifest={"audit_by": ["view"]})
    ingest_source(
        list_source(config, directory),
        config,
        store_directory=directory / "store",
        audit_metadata_directory=directory / "audit",
        pixel_path=directory / "pixels",
    )


def test_audit_metadata_rows_match_store_rows(tmp_path, caplog):
    mask = np.zeros((64, 64), np.uint8)
    mask[:, :16] = 1
    files = {"a.png": 1, "b.png": 2, "c.png": 3, "masks/a.png": encode_image(mask)}
    ingest_manifest(write_files(tmp_path, {**files, "manifest.csv": MANIFEST}))

    labels = ImageStore(tmp_path / "store").table["label"].tolist()
    audit_metadata = AuditMetadata(tmp_path / "audit")
    views_by_label = dict(zip(labels, audit_metadata.columns["view"], strict=True))
    assert views_by_label == {"A": "PA", "B": "PA", "C": "AP"}
    assert audit_metadata.has_mask.tolist() == [label == "A" for label in labels]
    assert np.array_equal(audit_metadata.get_mask(labels.index("A"), 32), mask[::2, ::2])
    assert "masks/missing.png" in caplog.text


def test_source_with_errors_writes_no_output(tmp_path):
    write_files(tmp_path, {"a.png": 1, "b.png": 2, "c.png": b"", "manifest.csv": MANIFEST})
    with pytest.raises(UserError, match=r"c\.png"):
        ingest_manifest(tmp_path)
    assert not (tmp_path / "store").exists()
    assert not (tmp_path / "audit").exists()


def test_burned_in_annotation_tag_is_stored_for_each_image(tmp_path):
    files = {
        "a.png": make_dicom_bytes(make_phantom_image(1), BurnedInAnnotation="YES"),
        "b.png": make_dicom_bytes(make_phantom_image(2), BurnedInAnnotation="NO"),
        "c.png": 3,
    }
    ingest_manifest(write_files(tmp_path, {**files, "manifest.csv": MANIFEST}))
    is_annotated = AuditMetadata(tmp_path / "audit").has_burned_in_annotation
    assert ImageStore(tmp_path / "store").table["label"][is_annotated].tolist() == ["A"]
