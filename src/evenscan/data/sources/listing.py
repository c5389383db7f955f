"""The files and labels that a source declares, before any image is decoded."""

from dataclasses import dataclass, field

from evenscan.data.sources.filesystem import FileSource


@dataclass(frozen=True)
class SourceEntry:
    """One labeled file of a source. A text attribute is empty if the source does not give it.

    Attributes:
        name: The image's name in the `FileSource`.
        label: The label as written in the source. A manifest cell may hold several labels.
        patient: The patient id as written.
        site: The hospital or device.
        date: The study date as written.
        mask_name: The name of the image's lung mask in the `FileSource`.
        is_test: Whether the image is in the source's predefined test set.
        audit_values: The image's cells in the `ingest.manifest.audit_by` columns.
    """

    name: str
    label: str
    patient: str = ""
    site: str = ""
    date: str = ""
    mask_name: str = ""
    is_test: bool = False
    audit_values: tuple[str, ...] = ()


@dataclass(frozen=True)
class SkippedFile:
    """A file that yields no image.

    Attributes:
        path: The path to show to the user.
        reason: Why the file was skipped.
        is_unreadable: The file should have been an image. This is an error unless
            `ingest.skip_unreadable` is set.
    """

    path: str
    reason: str
    is_unreadable: bool = False


@dataclass
class SourceListing:
    """The result of listing a source.

    Attributes:
        source: Reads the files that `entries` name.
        entries: The labeled files.
        skipped_files: The files that were excluded or are missing.
        unmatched_rows: A message for each manifest row that yields no entry.
        separators: The characters that separate several labels in `SourceEntry.label`.
    """

    source: FileSource
    entries: list[SourceEntry] = field(default_factory=list)
    skipped_files: list[SkippedFile] = field(default_factory=list)
    unmatched_rows: list[str] = field(default_factory=list)
    separators: str = ""
