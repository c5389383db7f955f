"""Decoding and resizing, against a serial pass of torchvision's ImageFolder over the same files."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torchvision import datasets, transforms

from evenscan.data.config import IngestConfig
from evenscan.data.scan import scan_source
from evenscan.data.sources.class_directories import is_mask
from evenscan.data.sources.phantom import PhantomSource, generate_phantom
from evenscan.data.sources.resolve import list_source
from evenscan.data.store_writer import write_store
from evenscan.imaging.decode import read_image
from evenscan.utils.process_pool import map_in_processes

OUTPUT_SIZE = 224
PHANTOM_SIZE = 299
PHANTOM_COUNT = 4000
LARGE_IMAGE_SIZE = 3000
LARGE_IMAGE_COUNT = 48
NOISE_AMPLITUDE = 3  # gray levels
REPEAT_COUNT = 3


def run_benchmark(data_path: Path | None) -> dict[str, Any]:
    """Measure the small images in the class directories of `data_path`, and upscaled copies."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        small_directory = data_path
        if small_directory is None:
            small_directory = Path(temporary_directory, "small")
            _write_phantoms(small_directory)
        cases = {"small": _compare_readers(small_directory)}
        for extension in ("jpg", "png"):
            large_directory = Path(temporary_directory, extension)
            _write_upscaled_images(small_directory, large_directory, extension)
            cases[f"large_{extension}"] = _compare_readers(large_directory)
    return {
        "ratio": min(case["ratio"] for case in cases.values()),
        "data": data_path.resolve().name if data_path else "phantom",
        "cases": cases,
    }


def _compare_readers(directory: Path) -> dict[str, float]:
    """Return the median times of the three readers, whose repetitions are interleaved."""
    config = IngestConfig(source=str(directory), size=OUTPUT_SIZE)
    baseline_times = []
    read_times = []
    ingest_times = []
    for _ in range(REPEAT_COUNT):
        baseline_times.append(_measure_seconds(partial(_read_with_torchvision, directory)))
        read_times.append(_measure_seconds(partial(_read_with_evenscan, config)))
        ingest_times.append(_measure_seconds(partial(_ingest_source, config)))
    baseline_seconds = statistics.median(baseline_times)
    read_seconds = statistics.median(read_times)
    return {
        "images": len(_list_image_paths(config)),
        "ratio": round(baseline_seconds / read_seconds, 2),
        "baseline_seconds": round(baseline_seconds, 2),
        "read_seconds": round(read_seconds, 2),
        "whole_ingest_seconds": round(statistics.median(ingest_times), 2),
    }


def _measure_seconds(function: Callable[[], None]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def _list_image_paths(config: IngestConfig) -> list[str]:
    listing = list_source(config, Path.cwd())
    return [listing.source.get_display_path(entry.name) for entry in listing.entries]


def _read_with_torchvision(directory: Path) -> None:
    transform = transforms.Compose(
        [transforms.Resize((OUTPUT_SIZE, OUTPUT_SIZE)), transforms.ToTensor()]
    )
    dataset = datasets.ImageFolder(directory, transform)
    for index, (path, _) in enumerate(dataset.samples):
        if not is_mask(Path(path).relative_to(directory).as_posix()):
            dataset[index]  # decodes and resizes the image


def _read_with_evenscan(config: IngestConfig) -> None:
    for _ in map_in_processes(partial(read_image, size=OUTPUT_SIZE), _list_image_paths(config)):
        pass


def _ingest_source(config: IngestConfig) -> None:
    """Decode the images, and also hash, deduplicate and group them and write the image store."""
    with tempfile.TemporaryDirectory() as store_directory, tempfile.TemporaryFile() as pixel_file:
        scan = scan_source(list_source(config, Path.cwd()), config, pixel_file)
        write_store(Path(store_directory), scan, pixel_file)


def _write_phantoms(output_directory: Path) -> None:
    for index, file_name in enumerate(PhantomSource(PHANTOM_COUNT).list_files()):
        path = (output_directory / file_name).with_suffix(".jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(generate_phantom(path.parent.name, index))
        image.resize((PHANTOM_SIZE, PHANTOM_SIZE)).save(path)


def _write_upscaled_images(source_directory: Path, output_directory: Path, extension: str) -> None:
    """Upscale images and add sensor noise, without which they would decode unrealistically fast."""
    listing = list_source(IngestConfig(source=str(source_directory)), Path.cwd())
    noise = np.random.default_rng(0).integers(
        -NOISE_AMPLITUDE, NOISE_AMPLITUDE + 1, (LARGE_IMAGE_SIZE, LARGE_IMAGE_SIZE), np.int16
    )
    for index, entry in enumerate(listing.entries[:LARGE_IMAGE_COUNT]):
        pixels = read_image(listing.source.read_bytes(entry.name), LARGE_IMAGE_SIZE) + noise
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        path = output_directory / f"class-{index % 2}" / f"{index}.{extension}"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, quality=90, compress_level=1)
