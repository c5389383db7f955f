"""One registered model in MLflow: its versions, their lineage, and the champion alias."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from evenscan.errors import UserError
from evenscan.evaluation.promotion import PromotionDecision
from evenscan.evaluation.registration import Registration, RegistrationDecision
from evenscan.tracking.client import is_local_store
from evenscan.tracking.model_directory import MODEL_CARD_FILE_NAME, read_package_hash
from evenscan.tracking.ownership import PROJECT_TAG, check_owner_id
from evenscan.tracking.promotion_lock import acquire_promotion_lock

CHAMPION_ALIAS = "champion"
LATEST_REFERENCE = "/latest"
MODEL_ARTIFACT_PATH = "model"

# The tags of a version.
PACKAGE_HASH_TAG = "package_hash"
PHANTOM_TAG = "phantom"
DECISION_TAG = "decision"
REASON_TAG = "reason"

NO_CHAMPION_REASON = "There was no champion."
MANUAL_PROMOTION_REASON = "Promoted manually."


@dataclass(frozen=True)
class Registry:
    """The registered model `name` in the MLflow store of `client`."""

    client: MlflowClient
    name: str

    def check_owner(self, project_id: str) -> None:
        """Raise `UserError` if the registered model belongs to another project."""
        for model in self.client.search_registered_models(f"name = '{self.name}'"):
            check_owner_id(self.name, model.tags.get(PROJECT_TAG), project_id)

    def claim_name(self, project_id: str) -> None:
        """Create the registered model if necessary, and tag it as belonging to `project_id`."""
        try:
            self.client.create_registered_model(self.name, {PROJECT_TAG: project_id})
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        self.check_owner(project_id)
        self.client.set_registered_model_tag(self.name, PROJECT_TAG, project_id)

    def get_version(self, number: int) -> ModelVersion:
        """Return a version by its number, or raise `UserError`."""
        version_numbers = self._list_version_numbers()
        if number not in version_numbers:
            raise UserError(
                f"{self.name} has no version {number}. Its versions: {version_numbers}."
            )
        return self._require_package(self.client.get_model_version(self.name, str(number)))

    def get_version_by_hash(self, package_hash: str) -> ModelVersion | None:
        """Return the version that holds the package, or None if it is not registered."""
        version_filter = f"name = '{self.name}' AND tags.{PACKAGE_HASH_TAG} = '{package_hash}'"
        versions = self.client.search_model_versions(version_filter)
        return next(filter(self._has_package, versions), None)

    def find_version(self, reference: str) -> ModelVersion:
        """Resolve `/3`, `/latest`, `@champion` or a package hash, or raise `UserError`."""
        # If the server is unreachable, this raises the error that is suppressed below.
        version_numbers = self._list_version_numbers()
        version = None
        with suppress(MlflowException):
            if reference.startswith("@"):
                version = self.client.get_model_version_by_alias(self.name, reference[1:])
            elif reference.lower() == LATEST_REFERENCE and version_numbers:
                version = self.client.get_model_version(self.name, str(version_numbers[-1]))
            elif reference.startswith("/"):
                version = self.client.get_model_version(self.name, reference[1:])
            else:
                version = self.get_version_by_hash(reference)
        if version:
            return self._require_package(version)
        hint = f"Its versions: {version_numbers}."
        if not version_numbers:
            hint = "`dvc repro` registers a model."
        raise UserError(f"The registry has no {reference} of `{self.name}`. {hint}")

    def get_champion(self) -> ModelVersion | None:
        """Return the version with the champion alias, if there is one and it has its package."""
        number = self.client.get_registered_model(self.name).aliases.get(CHAMPION_ALIAS)
        if not number:
            return None
        version = self.client.get_model_version(self.name, number)
        return version if self._has_package(version) else None

    def get_registration(self, version: ModelVersion) -> Registration:
        """Read the current promotion decision of `version`, and the champion's number."""
        number = int(version.version)
        tags = self.get_version(number).tags
        return Registration(
            name=self.name,
            version=number,
            package_hash=tags[PACKAGE_HASH_TAG],
            decision=RegistrationDecision(tags[DECISION_TAG]),
            reason=tags[REASON_TAG],
            champion=_get_version_number(self.get_champion()),
        )

    def is_promotion_pending(self, version: ModelVersion) -> bool:
        """Check that `version` has been neither compared with a champion nor promoted."""
        tags = self.client.get_model_version(self.name, version.version).tags
        return tags.get(DECISION_TAG) in (None, RegistrationDecision.REGISTERED)

    def create_version(
        self, run_id: str, package_directory: Path, lineage_path: Path | None, tags: dict[str, str]
    ) -> ModelVersion:
        """Upload a package to a run and register it. Its lineage is a separate artifact."""
        self.client.log_artifacts(run_id, str(package_directory), MODEL_ARTIFACT_PATH)
        if lineage_path is not None:
            self.client.log_artifact(run_id, str(lineage_path))
        source = f"{self.client.get_run(run_id).info.artifact_uri}/{MODEL_ARTIFACT_PATH}"
        tags = tags | {PACKAGE_HASH_TAG: read_package_hash(package_directory)}
        return self.client.create_model_version(self.name, source, run_id, tags)

    def update_model_card(self, version: ModelVersion, card: str, tags: dict[str, str]) -> None:
        """Replace a version's model card and set `tags`, since its audit can be run again."""
        card_path = f"{MODEL_ARTIFACT_PATH}/{MODEL_CARD_FILE_NAME}"
        self.client.log_text(str(version.run_id), card, card_path)
        for key, value in tags.items():
            self._set_version_tag(version, key, value)

    def promote_if_better(
        self, version: ModelVersion, compare_with: Callable[[ModelVersion], PromotionDecision]
    ) -> None:
        """Promote `version` if there is no champion or `compare_with(champion)` says so.

        The comparison runs without the lock, and is repeated if the champion changes meanwhile.
        """
        decision = None
        while decision is None:
            decision = self._try_promotion(version, compare_with)
        if decision.should_promote:
            self.record_decision(version, RegistrationDecision.PROMOTED, decision.reason)
        else:
            self.record_decision(version, RegistrationDecision.NOT_PROMOTED, decision.reason)

    def promote(self, version: ModelVersion) -> None:
        """Make `version` the champion unconditionally."""
        with acquire_promotion_lock(self.client, self.name):
            self._set_champion_alias(version, MANUAL_PROMOTION_REASON)
        self.record_decision(version, RegistrationDecision.PROMOTED, MANUAL_PROMOTION_REASON)

    def promote_if_vacant(self, version: ModelVersion, reason: str) -> bool:
        """Make `version` the champion if there is none, and return whether it was promoted."""
        with acquire_promotion_lock(self.client, self.name) as lock:
            if self.get_champion() is not None or not lock.is_held():
                return False
            self._set_champion_alias(version, reason)
        self.record_decision(version, RegistrationDecision.PROMOTED, reason)
        return True

    def record_decision(
        self, version: ModelVersion, decision: RegistrationDecision, reason: str
    ) -> None:
        """Tag `version` with a decision. The reason comes first, so that no decision lacks one."""
        self._set_version_tag(version, REASON_TAG, reason)
        self._set_version_tag(version, DECISION_TAG, decision.value)

    def has_artifact(self, version: ModelVersion, artifact_path: str) -> bool:
        """Check whether the version's run has the top-level artifact `artifact_path`."""
        artifacts = self.client.list_artifacts(str(version.run_id))
        return any(artifact.path == artifact_path for artifact in artifacts)

    @contextmanager
    def download_artifact(self, version: ModelVersion, artifact_path: str) -> Iterator[Path]:
        """Yield a temporary copy of an artifact of the version's run."""
        with tempfile.TemporaryDirectory() as temporary_directory:
            run_id = str(version.run_id)
            yield Path(self.client.download_artifacts(run_id, artifact_path, temporary_directory))

    def _has_package(self, version: ModelVersion) -> bool:
        """Check that neither `mlflow gc` nor deleting mlruns has removed the version's package."""
        try:
            self.client.get_run(str(version.run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return False
        # A server's artifact store may be merely unmounted here, which must not vacate the alias.
        return not is_local_store() or self.has_artifact(version, MODEL_ARTIFACT_PATH)

    def _require_package(self, version: ModelVersion) -> ModelVersion:
        """Return `version`, or raise `UserError` if its package has been deleted."""
        if not self._has_package(version):
            raise UserError(
                f"The package of version {version.version} of `{self.name}` was deleted with its "
                "MLflow run. `dvc repro --force --single-item register` registers "
                "models/champion and models/candidate again, as new versions."
            )
        return version

    def _try_promotion(
        self, version: ModelVersion, compare_with: Callable[[ModelVersion], PromotionDecision]
    ) -> PromotionDecision | None:
        """Decide and apply one promotion. Return None if the champion or the lock has changed."""
        champion = self.get_champion()
        if champion is None:
            decision = PromotionDecision(True, NO_CHAMPION_REASON)
        elif champion.version == version.version:  # interrupted just after it was promoted
            return PromotionDecision(True, champion.tags.get(REASON_TAG, NO_CHAMPION_REASON))
        else:
            decision = compare_with(champion)
        with acquire_promotion_lock(self.client, self.name) as lock:
            current_number = _get_version_number(self.get_champion())
            if current_number != _get_version_number(champion) or not lock.is_held():
                return None
            if decision.should_promote:
                self._set_champion_alias(version, decision.reason)
        return decision

    def _set_champion_alias(self, version: ModelVersion, reason: str) -> None:
        self._set_version_tag(version, REASON_TAG, reason)
        self.client.set_registered_model_alias(self.name, CHAMPION_ALIAS, version.version)

    def _set_version_tag(self, version: ModelVersion, key: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, version.version, key, value)

    def _list_version_numbers(self) -> list[int]:
        versions = self.client.search_model_versions(f"name = '{self.name}'")
        return sorted(int(version.version) for version in versions)


def _get_version_number(version: ModelVersion | None) -> int | None:
    return int(version.version) if version else None
