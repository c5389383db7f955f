"""Lineage: the images and patients that a model was fitted on.

A lineage holds only hashes and keyed tokens, so it may be stored outside the project directory.
Every `images` argument is a table with the columns of `ImageStore.index`.
"""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from evenscan.data.datasets import Indices
from evenscan.data.duplicates import has_similar_hash
from evenscan.errors import check_format_version
from evenscan.utils.atomic_io import write_atomically

FORMAT_VERSION = 1
SECRET_BYTES = 32
PROJECT_ID_BYTES = 4
TOKEN_BYTES = 12


@dataclass(frozen=True)
class PatientKey:
    """The project's secret HMAC key, which turns patient ids into tokens.

    Without the key, a token cannot be traced to a patient by enumerating record numbers.
    """

    secret: bytes

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Load the key at `path`, after generating one if the file does not exist."""
        if not path.exists():
            with FileLock(path.with_suffix(".lock")):  # queued experiments start concurrently
                if not path.exists():
                    with write_atomically(path) as temporary_path:
                        temporary_path.touch(mode=0o600)
                        temporary_path.write_text(secrets.token_hex(SECRET_BYTES))
        return cls(path.read_bytes().strip())

    @property
    def project_id(self) -> str:
        """A public identifier of the key. It is stored in the registry and prefixes each token."""
        return self._compute_hmac(b"name")[:PROJECT_ID_BYTES].hex()

    def compute_tokens(self, patients: "pd.Series[str]") -> "pd.Series[str]":
        """Map each patient digest to its token. An unknown patient, "", stays empty."""
        project_id = self.project_id

        def compute_token(patient: str) -> str:
            if not patient:
                return ""
            return project_id + self._compute_hmac(patient.encode())[:TOKEN_BYTES].hex()

        return patients.map(compute_token)

    def _compute_hmac(self, message: bytes) -> bytes:
        return hmac.digest(self.secret, message, "sha256")


@dataclass(frozen=True)
class Lineage:
    """The real images that a model or a synthetic pool was derived from. `a | b` is the union.

    Attributes:
        table: One row per image: `id` (content hash), `fingerprint` (perceptual hash) and
            `patient` (a token, or "" if the patient is unknown).
    """

    table: pd.DataFrame

    @classmethod
    def from_images(cls, images: pd.DataFrame, patient_key: PatientKey) -> Self:
        """Build the lineage of `images`."""
        patient_tokens = patient_key.compute_tokens(images["patient"])
        table = images[["id", "fingerprint"]].assign(patient=patient_tokens)
        return cls(table.reset_index(drop=True))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a Parquet file that `save` has written."""
        table = pd.read_parquet(path)
        check_format_version(path, table.attrs.get("format", FORMAT_VERSION), FORMAT_VERSION)
        return cls(table)

    def save(self, path: Path) -> None:
        """Write a Parquet file, with the format version in its metadata."""
        self.table.attrs["format"] = FORMAT_VERSION
        self.table.to_parquet(path)

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(pd.concat([self.table, other.table]).drop_duplicates(ignore_index=True))

    def drop_patients(self) -> "Lineage":
        """Return a copy without patient tokens, which matches images only."""
        return Lineage(self.table.assign(patient=""))

    def is_readable_with(self, patient_key: PatientKey) -> bool:
        """Return whether the lineage has no patient tokens, or some made with `patient_key`."""
        tokens = self.table["patient"][self.table["patient"] != ""]
        return tokens.empty or bool(tokens.str.startswith(patient_key.project_id).any())

    def find_indices(self, images: pd.DataFrame) -> Indices:
        """Return the indices of the `images` whose content hash is in the lineage."""
        return np.flatnonzero(images["id"].isin(self.table["id"]))

    def has_duplicate(self, images: pd.DataFrame) -> NDArray[np.bool]:
        """Return, for each image, whether the lineage holds it or a near-duplicate of it."""
        is_identical = images["id"].isin(self.table["id"]).to_numpy()
        return is_identical | has_similar_hash(
            images["fingerprint"].tolist(), self.table["fingerprint"].tolist()
        )

    def has_patient(self, images: pd.DataFrame, patient_key: PatientKey) -> NDArray[np.bool]:
        """Return, for each image, whether the lineage holds an image of the same patient."""
        lineage_tokens = set(self.table["patient"]) - {""}
        return patient_key.compute_tokens(images["patient"]).isin(lineage_tokens).to_numpy()

    def has_seen(self, images: pd.DataFrame, patient_key: PatientKey) -> NDArray[np.bool]:
        """Return, for each image, whether evaluating on it would leak training data.

        That is so if `has_duplicate` or `has_patient` holds for any image of its group.
        """
        is_matched = self.has_duplicate(images) | self.has_patient(images, patient_key)
        return images["group"].isin(images["group"][is_matched]).to_numpy()
