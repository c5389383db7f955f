"""The output of `evenscan inspect --json`."""

from pydantic import Field

from evenscan.utils.records import Record


class SplitSummary(Record):
    """The size of one split, and how precisely it can measure the recall of the rare class.

    Attributes:
        image_count: The images of all classes.
        rare_group_count: The groups that contain an image of the rare class.
        recall_interval_width: The width of the 95% interval of that recall, from 0 to 1.
    """

    image_count: int = Field(alias="images")
    rare_group_count: int = Field(alias="rare_groups")
    recall_interval_width: float


class SkippedFileSummary(Record):
    """A file that yields no image, and the reason."""

    path: str
    reason: str


class SourceSummary(Record):
    """Statistics of the labeled images of a source.

    Attributes:
        image_count: The labeled images.
        class_counts: The image count of each class.
        stored_count: The images that remain after `ingest.max_per_class`.
        rare_class: The class with the fewest images, or None if there is no class.
        imbalance_ratio: The size of the largest class over that of the smallest, or None.
        patient_count: The distinct patient ids.
        group_count: The groups of images that must stay in one split.
        largest_group_sizes: The image counts of the largest groups, in descending order.
        mask_count: The images that have a lung mask.
        size_counts: The image count of each original size, `<width>x<height>`, most common first.
        site_class_counts: The image count of each class at each site.
        splits: A summary of each split. It is empty if the source cannot be split.
        skipped_files: The files that yield no image.
        duplicate_clusters: The paths of each cluster of duplicates, largest first.
        label_conflicts: The paths of each cluster of duplicates whose labels differ.
        unmatched_rows: A message for each manifest row that matches no labeled file.
        warnings: The caveats that apply to metrics on this data.
        errors: The problems that would stop the pipeline.
    """

    image_count: int = Field(alias="images")
    class_counts: dict[str, int] = Field(alias="classes")
    stored_count: int = Field(alias="taken")
    rare_class: str | None
    imbalance_ratio: float | None = Field(alias="imbalance")
    patient_count: int = Field(alias="patients")
    group_count: int = Field(alias="groups")
    largest_group_sizes: list[int] = Field(alias="largest_groups")
    mask_count: int = Field(alias="masks")
    size_counts: dict[str, int] = Field(alias="sizes")
    site_class_counts: dict[str, dict[str, int]] = Field(alias="sites")
    splits: dict[str, SplitSummary] = Field(alias="parts")
    skipped_files: list[SkippedFileSummary] = Field(alias="skipped")
    duplicate_clusters: list[list[str]] = Field(alias="duplicates")
    label_conflicts: list[list[str]] = Field(alias="conflicts")
    unmatched_rows: list[str]
    warnings: list[str] = Field(alias="notes")
    errors: list[str] = Field(alias="problems")
