"""The `ingest` stage: reads the source into the image store."""

from evenscan.config.schema import Params
from evenscan.data.ingestion import ingest_source
from evenscan.data.sources.resolve import list_source
from evenscan.data.store_writer import update_lookup
from evenscan.errors import UserError
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.utils.atomic_io import delete_atomically


def run(params: Params, stage_context: StageContext) -> None:
    """Write the image store and the audit metadata, and update the id-to-path lookup table."""
    project_root = paths.get_project_root()
    listing = list_source(params.ingest, project_root)
    try:
        scan = ingest_source(
            listing,
            params.ingest,
            store_directory=stage_context.get_output_path(paths.STORE),
            audit_metadata_directory=stage_context.get_output_path(paths.AUDIT_METADATA),
            pixel_path=stage_context.work_directory / "pixels",
            checkpoint=stage_context.checkpoint,
        )
    except UserError:
        # Discard the checkpoint: a file can become readable without changing the source digest.
        delete_atomically(stage_context.work_directory)
        raise
    update_lookup(project_root / paths.LOOKUP, scan)
