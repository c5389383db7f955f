from contextlib import ExitStack

import pytest

from evenscan.tracking import promotion_lock
from evenscan.tracking.client import open_client
from evenscan.tracking.promotion_lock import acquire_promotion_lock


@pytest.fixture
def client(project_root):
    client = open_client(project_root)
    client.create_registered_model("chest")
    return client


def test_releasing_a_stale_lock_does_not_release_the_next_holder(client, monkeypatch):
    monkeypatch.setattr(promotion_lock, "STALE_LOCK_SECONDS", 0)
    with ExitStack() as first_holder:
        first_lock = first_holder.enter_context(acquire_promotion_lock(client, "chest"))
        with acquire_promotion_lock(client, "chest") as second_lock:
            assert not first_lock.is_held()
            first_holder.close()
            assert second_lock.is_held()
    assert second_lock.list_tag_keys() == set()


def test_second_client_waits_until_the_lock_is_released(client, monkeypatch):
    with ExitStack() as first_holder:
        first_lock = first_holder.enter_context(acquire_promotion_lock(client, "chest"))
        held_states = []

        def release_on_third_backoff(seconds):
            held_states.append(first_lock.is_held())
            if len(held_states) == 3:
                first_holder.close()

        monkeypatch.setattr(promotion_lock.time, "sleep", release_on_third_backoff)
        with acquire_promotion_lock(client, "chest"):
            assert held_states == [True] * 3


def test_lock_is_released_after_an_exception(client):
    with pytest.raises(ZeroDivisionError), acquire_promotion_lock(client, "chest") as lock:
        raise ZeroDivisionError
    assert not lock.is_held()
