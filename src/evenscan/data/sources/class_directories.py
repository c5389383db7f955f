"""Labels from the names of class directories.

Class directories may have subdirectories, may be inside wrapper directories, and may be combined
with split directories (train, val and test) in either order.
"""

import re
from pathlib import PurePosixPath

from evenscan.data.sources.filesystem import FileSource
from evenscan.data.sources.listing import SkippedFile, SourceEntry, SourceListing
from evenscan.errors import UserError
from evenscan.imaging.validation import HEAD_BYTES, detect_image_format

_MASK_DIRECTORY_PATTERN = re.compile(r"(^|/)((lung|infection)[ _-]?)?masks?/", re.IGNORECASE)
_SPLIT_DIRECTORY_PATTERN = re.compile(
    r"(train(ing)?|val(id(ation)?)?|test(ing)?)([ _-]?(set|data))?", re.IGNORECASE
)
# A file with such a suffix is expected to be an image, so failing to decode it is an error.
_IMAGE_SUFFIX_PATTERN = re.compile(
    r"\.(png|jpe?g|jfif|tiff?|bmp|webp|dcm|dicom|gif|heic|avif|jp2)$", re.IGNORECASE
)


def is_mask(name: str) -> bool:
    """Return whether the file `name` is inside a directory of segmentation masks."""
    return bool(_MASK_DIRECTORY_PATTERN.search(name))


def is_image(source: FileSource, name: str) -> bool:
    """Return whether the file `name` has the suffix or the signature of an image."""
    if _IMAGE_SUFFIX_PATTERN.search(name):
        return True
    try:
        return detect_image_format(source.read_bytes(name, HEAD_BYTES)) is not None
    except OSError:
        return True  # the attempt to decode it reports the error


def list_class_directories(source: FileSource) -> SourceListing:
    """List the images of `source`, each labeled with the name of its class directory.

    Raises:
        UserError: If some images are inside split directories and others are not.
    """
    listing = SourceListing(source)
    mask_names_by_key = {}
    directories_by_image = {}
    for name in source.list_files():
        if is_mask(name):
            mask_names_by_key[_get_mask_pairing_key(name)] = name
        elif is_image(source, name):
            directories_by_image[name] = _get_parent_directories(name)
        else:
            listing.skipped_files.append(SkippedFile(source.get_display_path(name), "not an image"))

    wrapper_depth = _count_wrapper_directories(list(directories_by_image.values()))
    has_split_directories = any(
        _SPLIT_DIRECTORY_PATTERN.fullmatch(directory)
        for directories in directories_by_image.values()
        for directory in directories[wrapper_depth:]
    )
    for name, directories in directories_by_image.items():
        label, split_directory = _find_class_and_split(directories[wrapper_depth:])
        if label is None:
            skipped_file = SkippedFile(source.get_display_path(name), "not in a class directory")
            listing.skipped_files.append(skipped_file)
            continue
        if has_split_directories and not split_directory:
            raise UserError(
                f"{source.get_display_path(name)} is outside the train, val and test directories "
                "that hold the other images, so its class is ambiguous. Move it into one of them, "
                "or list the images in a manifest."
            )
        mask_name = ""
        if mask_names_by_key:  # the key is slow to compute
            mask_name = mask_names_by_key.get(_get_mask_pairing_key(name), "")
        is_test = split_directory.lower().startswith("test")
        listing.entries.append(SourceEntry(name, label, mask_name=mask_name, is_test=is_test))
    return listing


def _get_parent_directories(name: str) -> list[str]:
    """Return the directories in `name`, outermost first, except those named `images`."""
    return [directory for directory in name.split("/")[:-1] if directory.lower() != "images"]


def _count_wrapper_directories(paths: list[list[str]]) -> int:
    """Count the leading directories that all `paths` share. The deepest level is a class."""
    depth = 0
    while True:
        directory_names = {path[depth] for path in paths if len(path) > depth}
        has_deeper_level = any(len(path) > depth + 1 for path in paths)
        if len(directory_names) != 1 or not has_deeper_level:
            return depth
        depth += 1


def _find_class_and_split(directories: list[str]) -> tuple[str | None, str]:
    """Return an image's class directory (None if absent) and split directory ("" if absent)."""
    for depth, directory in enumerate(directories):
        if not _SPLIT_DIRECTORY_PATTERN.fullmatch(directory):
            continue
        if depth + 1 < len(directories):  # test/COVID
            return directories[depth + 1], directory
        if depth > 0:  # COVID/test
            return directories[depth - 1], directory
        return None, directory
    if directories:
        return directories[0], ""
    return None, ""


def _get_mask_pairing_key(name: str) -> str:
    """Return a key that is equal for `COVID/images/1.jpg` and `COVID/masks/1.png`."""
    name_without_suffix = str(PurePosixPath(name).with_suffix(""))
    return _MASK_DIRECTORY_PATTERN.sub(r"\1", name_without_suffix).replace("images/", "")
