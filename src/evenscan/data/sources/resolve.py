"""Selects the reader for `ingest.source`."""

import hashlib
import sys
from contextlib import redirect_stdout
from pathlib import Path

from evenscan.data.config import KAGGLE, MANIFEST_SUFFIXES, PHANTOM, IngestConfig, ManifestConfig
from evenscan.data.sources.class_directories import is_image, list_class_directories
from evenscan.data.sources.filesystem import DirectorySource, FileSource, ZipSource
from evenscan.data.sources.listing import SourceListing
from evenscan.data.sources.manifest import get_image_directory, list_manifest
from evenscan.data.sources.phantom import PhantomSource
from evenscan.errors import UserError

# Without a version, kagglehub asks the server for the latest one even if the dataset is cached.
KAGGLE_DATASET = "tawsifurrahman/covid19-radiography-database/versions/5"
KAGGLE_COUNTS = {"COVID": 3616, "Lung_Opacity": 6012, "Normal": 10192, "Viral Pneumonia": 1345}


def list_source(config: IngestConfig, base_directory: Path) -> SourceListing:
    """List the labeled files of `config.source`, which may be relative to `base_directory`."""
    location = _locate_source(config, base_directory)
    _check_dicom_keywords(config)
    if isinstance(location, Path):
        return list_manifest(location, config.manifest)
    if config.manifest.audit_by:
        raise UserError(
            f"ingest.manifest.audit_by ({config.manifest.audit_by}) needs a manifest, but "
            f"ingest.source ({config.source}) is not one. Use a manifest, or set it to []."
        )
    return list_class_directories(location)


def compute_source_digest(config: IngestConfig, base_directory: Path) -> str:
    """Return a digest that changes when a file of the source is added, removed or rewritten.

    It is computed from file metadata, and decodes no image.
    """
    if config.source == PHANTOM:
        return PHANTOM
    if config.source == KAGGLE:
        return KAGGLE_DATASET
    digest = hashlib.sha256()
    location = _locate_source(config, base_directory)
    source: FileSource
    if isinstance(location, Path):
        source = get_image_directory(location, config.manifest)
        names = _list_manifest_dependencies(location, source, config.manifest)
        manifest_token = DirectorySource(location.parent).get_change_token(location.name)
        digest.update(repr(manifest_token).encode())
    else:
        source = location
        names = source.list_files()
    change_tokens = [(name, source.get_change_token(name)) for name in names]
    digest.update(repr(change_tokens).encode())
    return digest.hexdigest()


def _list_manifest_dependencies(
    manifest_path: Path, source: FileSource, config: ManifestConfig
) -> list[str]:
    """Return the names of the files in `source` that ingesting the manifest may read."""
    if config.join_tag:
        return [name for name in source.list_files() if is_image(source, name)]
    names = []
    for entry in list_manifest(manifest_path, config).entries:
        names.append(entry.name)
        if entry.mask_name:
            names.append(entry.mask_name)
    return names


def _locate_source(config: IngestConfig, base_directory: Path) -> FileSource | Path:
    """Return a `FileSource` of class directories, or the path of a manifest."""
    if config.source == PHANTOM:
        return PhantomSource(config.phantom_images)
    if config.source == KAGGLE:
        return DirectorySource(_download_kaggle_dataset())
    path = base_directory / Path(config.source).expanduser()
    if path.is_dir():
        return DirectorySource(path)
    if path.is_file() and path.suffix.lower() == ".zip":
        return ZipSource(path)
    if path.is_file() and path.suffix.lower() in MANIFEST_SUFFIXES:
        return path
    cause = "has an unsupported file type" if path.exists() else "does not exist"
    raise UserError(
        f"ingest.source: {path} {cause}. "
        "Set it to a directory, a zip, a CSV or xlsx manifest, `kaggle` or `phantom`."
    )


def _download_kaggle_dataset() -> Path:
    """Return the directory of the dataset in kagglehub's cache, downloading it if necessary."""
    # kagglehub logs to the stream that is stdout when it is imported, which would corrupt --json.
    with redirect_stdout(sys.stderr):
        import kagglehub

        try:
            return Path(kagglehub.dataset_download(KAGGLE_DATASET))
        except Exception as error:  # the HTTP library and kagglehub share no exception type
            raise UserError(
                f"Could not download {KAGGLE_DATASET} from Kaggle "
                f"({type(error).__name__}: {error})\nCheck the network and your Kaggle "
                "credentials, or set ingest.source to the dataset's zip or directory."
            ) from error


def _check_dicom_keywords(config: IngestConfig) -> None:
    parameters_by_keyword = dict.fromkeys(config.keep_tags, "ingest.keep_tags")
    if config.manifest.join_tag:
        parameters_by_keyword[config.manifest.join_tag] = "ingest.manifest.join_tag"
    if not parameters_by_keyword:
        return
    from pydicom.datadict import tag_for_keyword  # pydicom is slow to import

    for keyword, parameter in parameters_by_keyword.items():
        if tag_for_keyword(keyword) is None:
            raise UserError(
                f"{parameter}: `{keyword}` is not a DICOM keyword, "
                "such as ViewPosition or AccessionNumber."
            )
