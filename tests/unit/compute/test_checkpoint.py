from evenscan.compute.checkpoint import CheckpointManager


def test_registered_states_and_persistent_containers_are_restored_together(tmp_path):
    checkpoint = CheckpointManager(tmp_path / "checkpoint", interval_seconds=0)
    assert checkpoint.register_state("trainer", lambda: {"step": 3}) is None
    checkpoint.get_persistent_list("curve").append(0.5)
    checkpoint.get_persistent_dict("scores")["fold"] = 1
    checkpoint.save_if_due()
    checkpoint.get_persistent_list("curve").append(0.25)

    restored = CheckpointManager(tmp_path / "checkpoint")
    assert restored.register_state("trainer", dict) == {"step": 3}
    assert restored.get_persistent_list("curve") == [0.5]
    assert restored.get_persistent_dict("scores") == {"fold": 1}


def test_nothing_is_saved_before_the_interval_has_elapsed(tmp_path):
    CheckpointManager(tmp_path / "checkpoint", interval_seconds=3600).save_if_due()
    assert not (tmp_path / "checkpoint").exists()
