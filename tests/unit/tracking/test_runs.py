import pytest

from evenscan.tracking.runs import BufferedMlflowClient, flatten_for_mlflow


def test_any_class_name_gives_a_distinct_valid_key():
    assert flatten_for_mlflow({"recall": {"a+": 1, "a/": 2, "肺炎": 3}}) == {
        "recall.a_2b": 1,
        "recall.a_2f": 2,
        "recall.肺炎": 3,
    }


def test_long_keys_are_shortened_and_stay_distinct():
    flat_values = flatten_for_mlflow({"recall": {"+" * 99 + "a": 1, "+" * 99 + "b": 2}})
    assert [len(key) for key in flat_values] == [250, 250]


def test_resumed_attempt_continues_its_runs_and_logs_no_point_twice(project_root):
    def log_epochs(is_interrupted):
        buffered_client = BufferedMlflowClient(project_root, "chest", attempt_id="abc")
        with buffered_client.start_run("crossval") as run_logger:
            fold_logger = run_logger.get_child("fold 1", fold=1)
            fold_logger.log_metrics({"epoch": {"loss": 0.5}}, step=1)
            if is_interrupted:
                raise KeyboardInterrupt
            fold_logger.log_metrics({"epoch": {"loss": 0.25}}, step=2)
        return buffered_client

    with pytest.raises(KeyboardInterrupt):
        log_epochs(is_interrupted=True)
    buffered_client = log_epochs(is_interrupted=False)

    client = buffered_client.client
    runs = {run.info.run_name: run for run in client.search_runs([buffered_client.experiment_id])}
    assert len(client.search_runs([buffered_client.experiment_id])) == 2
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["fold 1"].data.tags["mlflow.parentRunId"] == runs["crossval"].info.run_id
    history = client.get_metric_history(runs["fold 1"].info.run_id, "epoch.loss")
    assert sorted((point.step, point.value) for point in history) == [(1, 0.5), (2, 0.25)]


def test_restoring_a_deleted_experiment_leaves_its_runs_deleted(project_root):
    old_client = BufferedMlflowClient(project_root, "chest")
    with old_client.start_run("deleted"):
        pass
    old_client.client.delete_experiment(old_client.experiment_id)

    new_client = BufferedMlflowClient(project_root, "chest")
    with new_client.start_run("new"):
        pass

    runs = new_client.client.search_runs([new_client.experiment_id])
    assert [run.info.run_name for run in runs] == ["new"]
