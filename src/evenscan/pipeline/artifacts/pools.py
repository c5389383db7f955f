"""The output of the `pool` stage: data/pools.

The `load_*` functions read the finished directory. The others take the stage's pending output
directory.
"""

from pathlib import Path

from evenscan.data.lineage import Lineage
from evenscan.gan.records import QualityReport
from evenscan.gan.synthetic_pool import SyntheticPool
from evenscan.pipeline import paths
from evenscan.utils.records import read_json, write_json


def load_quality_report() -> QualityReport:
    """Load quality.json. There is one pool for each key of its `scopes`."""
    return read_json(paths.POOLS / paths.POOL_QUALITY_FILE_NAME, QualityReport)


def save_quality_report(output_directory: Path, report: QualityReport) -> None:
    """Write quality.json."""
    write_json(output_directory / paths.POOL_QUALITY_FILE_NAME, report)


def get_pool_directory(output_directory: Path, scope: str) -> Path:
    """Return the directory of the pool of `scope`."""
    return output_directory / scope


def load_pool(scope: str) -> SyntheticPool:
    """Open the pool of `scope`. Its images are memory-mapped."""
    return SyntheticPool.load(get_pool_directory(paths.POOLS, scope))


def load_pool_lineage(scope: str) -> Lineage:
    """Load the lineage of the real images that the pool of `scope` derives from."""
    return Lineage.load(get_pool_directory(paths.POOLS, scope) / paths.LINEAGE_FILE_NAME)


def save_pool_lineage(output_directory: Path, scope: str, lineage: Lineage) -> None:
    """Write the lineage of the real images that the pool of `scope` derives from."""
    lineage.save(get_pool_directory(output_directory, scope) / paths.LINEAGE_FILE_NAME)
