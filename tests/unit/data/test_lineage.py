import numpy as np

from evenscan.data.duplicates import HASH_BITS
from evenscan.data.lineage import Lineage, PatientKey
from support.factories import make_store_index

PATIENT_KEY = PatientKey(b"test key")


def make_images():
    """Return five images. 1 has the patient of 0, 2 is a duplicate of 0, and 3 is in 2's group."""
    rng = np.random.default_rng(0)
    fingerprints = [rng.bytes(HASH_BITS // 8) for _ in range(5)]
    fingerprints[2] = fingerprints[0]
    return make_store_index(5, patients=["p", "p", "q", "q", ""], fingerprint=fingerprints)


def test_has_seen_covers_duplicates_patients_and_groups():
    images = make_images()
    lineage = Lineage.from_images(images.iloc[:1], PATIENT_KEY)
    assert lineage.find_indices(images).tolist() == [0]
    assert np.flatnonzero(lineage.has_duplicate(images)).tolist() == [0, 2]
    assert np.flatnonzero(lineage.has_patient(images, PATIENT_KEY)).tolist() == [0, 1]
    assert np.flatnonzero(lineage.has_seen(images, PATIENT_KEY)).tolist() == [0, 1, 2, 3]


def test_patient_tokens_are_readable_only_with_their_key():
    lineage = Lineage.from_images(make_images(), PATIENT_KEY)
    other_key = PatientKey(b"other key")
    assert lineage.is_readable_with(PATIENT_KEY)
    assert not lineage.is_readable_with(other_key)
    assert lineage.drop_patients().is_readable_with(other_key)


def test_patient_key_is_created_once_with_owner_only_permissions(tmp_path):
    path = tmp_path / "patient.key"
    assert PatientKey.load_or_create(path) == PatientKey.load_or_create(path)
    assert path.stat().st_mode & 0o777 == 0o600
