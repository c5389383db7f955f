"""The `split` stage: assigns each stored image to a split and a cross-validation fold."""

import logging

from evenscan.config.schema import Params
from evenscan.data.splits import SPLIT_DISPLAY_NAMES, SPLIT_NAMES
from evenscan.data.splitting import find_split_errors, split_images
from evenscan.data.store import ImageStore
from evenscan.errors import UserError
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write the split table. Raises `UserError` if a class is missing from a split or a fold."""
    splits = split_images(ImageStore(paths.STORE).index, params.split)
    errors = find_split_errors(splits, params.split)
    if errors:
        raise UserError("\n".join([f"{params.ingest.source} cannot be split:", *errors]))
    splits.table.to_parquet(stage_context.get_output_path(paths.SPLIT))

    split_sizes = ", ".join(
        f"{SPLIT_DISPLAY_NAMES[split_name]} {len(splits.get_indices(split_name)):,}"
        for split_name in SPLIT_NAMES
    )
    reserved_count = f"{len(splits.reserved_indices):,}"
    logger.info("Images: %s (of which %s are reserved for the GANs)", split_sizes, reserved_count)
    for warning in splits.get_warnings():
        logger.warning("%s", warning)
