"""A lock on a registered model's champion alias that works across machines.

MLflow has no conditional delete, so clients cannot share one lock record safely. Instead, each
client sets a tag with a random key on the registered model, and holds the lock if it then reads no
other such tag. Of two concurrent clients, at least one reads the other's tag and backs off.
"""

import random
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mlflow import MlflowClient

LOCK_TAG_PREFIX = "promotion_lock_"
STALE_LOCK_SECONDS = 60  # the lock is held for a few calls, so its owner has died by then
MAX_BACKOFF_SECONDS = 0.2


@dataclass(frozen=True)
class PromotionLock:
    """One client's tag, `tag_key`, on the registered model `model_name`."""

    client: MlflowClient
    model_name: str
    tag_key: str

    def list_tag_keys(self) -> set[str]:
        """Return the keys of all clients' lock tags."""
        tags = self.client.get_registered_model(self.model_name).tags
        return {key for key in tags if key.startswith(LOCK_TAG_PREFIX)}

    def is_held(self) -> bool:
        """Check that no other client has deleted this client's tag as stale."""
        return self.tag_key in self.list_tag_keys()


@contextmanager
def acquire_promotion_lock(client: MlflowClient, model_name: str) -> Iterator[PromotionLock]:
    """Wait for, and then hold, the lock of the registered model `model_name`."""
    first_seen_times: dict[str, float] = {}  # by tag key, on this machine's clock
    while True:
        # Each attempt has a new key, so only a holder's tag can become stale.
        lock = PromotionLock(client, model_name, LOCK_TAG_PREFIX + secrets.token_hex(8))
        client.set_registered_model_tag(model_name, lock.tag_key, "true")
        try:
            other_keys = lock.list_tag_keys() - {lock.tag_key}
            if not other_keys:
                yield lock
                return
        finally:
            client.delete_registered_model_tag(model_name, lock.tag_key)
        for key in other_keys:
            first_seen_time = first_seen_times.setdefault(key, time.monotonic())
            if time.monotonic() - first_seen_time >= STALE_LOCK_SECONDS:
                client.delete_registered_model_tag(model_name, key)
        time.sleep(random.SystemRandom().uniform(0, MAX_BACKOFF_SECONDS))
