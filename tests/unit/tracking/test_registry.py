import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from evenscan.errors import UserError
from evenscan.evaluation.promotion import PromotionDecision
from evenscan.tracking.client import open_client
from evenscan.tracking.ownership import PROJECT_TAG, read_local_owner_id
from evenscan.tracking.promotion_lock import PromotionLock
from evenscan.tracking.registry import Registry
from support.factories import write_files


@pytest.fixture
def registry(project_root):
    registry = Registry(open_client(project_root), "chest")
    registry.claim_name("this project")
    return registry


def create_version(registry, package_hash, **tags):
    """Register a version whose run has only an MLmodel file."""
    client = registry.client
    directory = Path(client.tracking_uri.removeprefix("sqlite:///")).parent / package_hash
    experiment_id = client.create_experiment(package_hash, (directory / "artifacts").as_uri())
    mlmodel = f"metadata: {{package_hash: {package_hash}}}".encode()
    write_files(directory, {"package/MLmodel": mlmodel, "lineage.parquet": b""})
    run_id = client.create_run(experiment_id).info.run_id
    lineage_path = directory / "lineage.parquet"
    return registry.create_version(run_id, directory / "package", lineage_path, tags)


def test_name_can_be_claimed_again_only_by_the_same_project(registry):
    registry.claim_name("this project")
    with pytest.raises(UserError, match="`chest` belongs to another project"):
        registry.claim_name("another project")


def test_owner_can_be_read_without_mlflow(registry, project_root):
    assert read_local_owner_id(project_root / "mlflow.db", "chest") == "this project"
    assert read_local_owner_id(project_root / "mlflow.db", "skin") is None


def test_latest_is_the_highest_version_number(registry):
    with pytest.raises(UserError, match="has no /latest of `chest`"):
        registry.find_version("/latest")
    registry.promote(create_version(registry, "a1"))
    latest_version = create_version(registry, "b2")
    assert registry.find_version("/latest").version == latest_version.version


@pytest.mark.parametrize("scores", [(1, 2, 3), (1, 3, 2)])
def test_concurrent_promotions_leave_the_best_version_as_champion(registry, scores):
    first_version, *challengers = (
        create_version(registry, f"a{score}", score=str(score)) for score in scores
    )
    registry.promote(first_version)
    barrier = threading.Barrier(2)

    def attempt_promotion(version):
        def compare_with(champion):
            if champion.tags["score"] == "1":
                barrier.wait(60)  # both challengers beat the first champion at the same time
            return PromotionDecision(version.tags["score"] > champion.tags["score"], "")

        registry.promote_if_better(version, compare_with)

    with ThreadPoolExecutor(2) as thread_pool:
        list(thread_pool.map(attempt_promotion, challengers))
    assert registry.get_champion().tags["score"] == "3"
    assert list(registry.client.get_registered_model(registry.name).tags) == [PROJECT_TAG]


def test_client_whose_lock_was_deleted_as_stale_compares_again(registry, monkeypatch):
    champion, challenger = (create_version(registry, name) for name in ("a1", "b2"))
    registry.promote(champion)
    monkeypatch.setattr(PromotionLock, "is_held", Mock(side_effect=[False, True]))
    compare_with = Mock(side_effect=[PromotionDecision(True, ""), PromotionDecision(False, "")])
    registry.promote_if_better(challenger, compare_with)
    assert registry.get_champion().version == champion.version
