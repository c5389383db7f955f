"""Groups of images that must stay in one split, because they share an id or are duplicates.

Every `images` argument is a table with the columns of `SourceScan.images`.
"""

import hashlib
from functools import cache

import pandas as pd

from evenscan.data.config import IngestConfig
from evenscan.data.datasets import Indices
from evenscan.data.duplicates import label_connected_components
from evenscan.data.splits import MERGED_GROUP_PREFIX
from evenscan.data.text import casefold_text, normalize_id

# A patient or study id that exceeds both limits is taken for an anonymizer's placeholder.
MAX_IMAGES_PER_PATIENT = 20
MAX_IMAGE_FRACTION_PER_PATIENT = 0.2

PATIENT_DIGEST_LENGTH = 32  # hexadecimal digits


def compute_patient_digests(
    raw_patient_ids: "pd.Series[str]", sites: "pd.Series[str]", config: IngestConfig
) -> list[str]:
    """Hash each image's normalized patient id. A missing or ignored id gives ""."""
    ignored_ids = {"", *map(normalize_id, config.ignore_patients)}

    @cache
    def compute_digest(raw_patient_id: str, site: str) -> str:
        patient_id = normalize_id(raw_patient_id)
        if patient_id in ignored_ids:
            return ""
        namespace = casefold_text(site) if config.patients_within_site else ""
        digest = hashlib.sha256(f"{namespace}\0{patient_id}".encode())
        return digest.hexdigest()[:PATIENT_DIGEST_LENGTH]

    return list(map(compute_digest, raw_patient_ids, sites))


def compute_group_ids(images: pd.DataFrame, config: IngestConfig) -> "pd.Series[str]":
    """Return each image's group id, which is the smallest image id in the group.

    Images are in one group if a chain of duplicates, patient ids and DICOM ids connects them. A
    group that is connected only because of DICOM ids has the id `MERGED_GROUP_PREFIX` + the id of
    its anchor: an image with a patient id of the manifest if there is one, or else of DICOM.
    """
    patient_components = _merge_components(
        images["duplicate_cluster"].to_numpy(), images["patient"]
    )
    components = patient_components
    for dicom_ids in _get_dicom_ids(images, config):
        components = _merge_components(components, dicom_ids.mask(_is_placeholder(dicom_ids), ""))

    members = images[["id", "patient"]].assign(
        component=components,
        patient_component=patient_components,
        has_no_patient=images["patient"] == "",
        is_dicom_patient=images["raw_patient_id"] == images["dicom_patient_id"],
    )
    group_ids = members.sort_values("id").groupby("component")["id"].transform("first")
    is_merged = members.groupby("component")["patient_component"].transform("nunique") > 1
    anchors_first = members[is_merged].sort_values(
        ["has_no_patient", "is_dicom_patient", "patient", "id"]
    )
    anchor_ids = anchors_first.groupby("component")["id"].transform("first")
    group_ids.update(MERGED_GROUP_PREFIX + anchor_ids)
    return group_ids.reindex(images.index)


def find_placeholder_patient_errors(images: pd.DataFrame) -> list[str]:
    """Return an error message for each patient id that has implausibly many images."""
    placeholder_images = images[_is_placeholder(images["patient"])]
    placeholders = placeholder_images.groupby("patient")["raw_patient_id"].agg(["first", "size"])
    return [
        f"{image_count:,} of {len(images):,} images have the patient id `{patient_id}`, which "
        "looks like an anonymizer's placeholder. Supply real or pseudonymous ids in a manifest, or "
        "add this id to ingest.ignore_patients to treat each of its images as a different patient."
        for patient_id, image_count in placeholders.itertuples(index=False)
    ]


def find_patient_warnings(images: pd.DataFrame) -> list[str]:
    """Return warnings about missing patient ids, and ids that were merged by normalization."""
    warnings = []
    identified_images = images[images["patient"] != ""]
    unidentified_count = len(images) - len(identified_images)
    if unidentified_count:
        warnings.append(
            f"{unidentified_count:,} images have no patient id. Duplicates stay in one split, but "
            "two different images of one person can be in different splits and inflate the metrics."
        )
    spellings = identified_images[["patient", "raw_patient_id"]].drop_duplicates()
    merged_count = int(spellings["patient"].duplicated().sum())
    if merged_count:
        warnings.append(
            f"{merged_count:,} patient ids differ from another only in leading zeros, letter case "
            "or spaces. Each such pair counts as one patient."
        )
    return warnings


def find_dicom_id_warnings(images: pd.DataFrame, config: IngestConfig) -> list[str]:
    """Return warnings about the DICOM ids that have merged groups, or that are placeholders."""
    warnings = []
    merged_count = images["group"][images["group"].str.startswith(MERGED_GROUP_PREFIX)].nunique()
    if merged_count:
        warnings.append(
            f"{merged_count:,} groups have images with different or missing patient ids, but the "
            "same DICOM PatientID or StudyInstanceUID. Each is kept within one split."
        )
    for dicom_ids in _get_dicom_ids(images, config):
        placeholder_count = _is_placeholder(dicom_ids).sum()
        if placeholder_count:
            warnings.append(
                f"{placeholder_count:,} images have a DICOM {dicom_ids.name} that looks like an "
                "anonymizer's placeholder, so it does not link them."
            )
    return warnings


def _get_dicom_ids(images: pd.DataFrame, config: IngestConfig) -> list["pd.Series[str]"]:
    """Return each image's PatientID digest, and its StudyInstanceUID. An ignored id gives "".

    They are not compared with the manifest's ids, which may be pseudonyms from the same range.
    """
    patient_digests = compute_patient_digests(images["dicom_patient_id"], images["site"], config)
    study_uids = images["study_uid"].mask(images["study_uid"].isin(config.ignore_patients), "")
    return [
        pd.Series(patient_digests, images.index, name="PatientID"),
        study_uids.rename("StudyInstanceUID"),
    ]


def _is_placeholder(ids: "pd.Series[str]") -> "pd.Series[bool]":
    """Return, for each image, whether implausibly many images have its id. "" is no id."""
    has_id = ids != ""
    image_counts = ids.groupby(ids).transform("size")
    max_image_count = max(MAX_IMAGES_PER_PATIENT, MAX_IMAGE_FRACTION_PER_PATIENT * has_id.sum())
    has_all_images = (image_counts == len(ids)) & (len(ids) > 1)
    return has_id & ((image_counts > max_image_count) | has_all_images)


def _merge_components(components: Indices, ids: "pd.Series[str]") -> Indices:
    """Return each image's component, after merging those that share an id. "" is no id.

    This labels a bipartite graph of components and ids, in which each image with an id is an edge.
    """
    has_id = (ids != "").to_numpy()
    id_indices, unique_ids = pd.factorize(ids)
    component_count = components.max() + 1
    node_components = label_connected_components(
        component_count + len(unique_ids), components[has_id], component_count + id_indices[has_id]
    )
    return node_components[components]
