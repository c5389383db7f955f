"""The images, splits and patient key that training and evaluation take together."""

from dataclasses import dataclass

from evenscan.data.lineage import PatientKey
from evenscan.data.splits import DataSplits
from evenscan.data.store import ImageStore


@dataclass(frozen=True)
class ExperimentData:
    """An image store, its splits, and the key that derives patient tokens for lineage."""

    store: ImageStore
    splits: DataSplits
    patient_key: PatientKey

    @property
    def rare_class(self) -> str:
        """The source's rarest class, unless `split.thin` has made another one rarer."""
        return self.splits.get_rare_class(self.store.rare_class)
