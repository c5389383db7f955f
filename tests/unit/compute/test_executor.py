import numpy as np
import pytest
from numpy.typing import NDArray

from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import RunLogger
from evenscan.compute.tasks import SharedArgument, Task
from evenscan.utils.records import Record

STEP_COUNT = 3
EXPECTED_EVENTS = [
    *((("task",), {"step": step}) for step in range(STEP_COUNT)),
    (("task", "nested"), {"total": 3}),
]


class Steps(Record):
    indices: NDArray[np.int64]


class RecordingLogger(RunLogger):
    def __init__(self, path, events):
        super().__init__(path)
        self.events = events

    def emit_event(self, event):
        self.events.append((self.path, event.values))

    def get_child(self, name, **tags):
        return RecordingLogger((*self.path, name), self.events)


def count_steps(task_context, executed_steps, interrupted_step):
    completed_steps = task_context.checkpoint.get_persistent_list("steps")
    for step in range(len(completed_steps), STEP_COUNT):
        task_context.run_logger.log_metrics({"step": step})
        if step == interrupted_step:
            raise KeyboardInterrupt
        executed_steps.append(step)
        completed_steps.append(step)
        task_context.on_progress(step + 1, STEP_COUNT)
        task_context.checkpoint.save_if_due()
    task_context.run_logger.get_child("nested").log_params({"total": STEP_COUNT})
    return Steps(indices=np.array(completed_steps))


def run_counting_task(work_directory, executed_steps, interrupted_step=None):
    """Return the task's result and the events that its logger received."""
    run_logger = RecordingLogger(("task",), [])
    task = Task(count_steps, (SharedArgument(executed_steps), interrupted_step), Steps, run_logger)
    (result,) = TaskExecutor(work_directory, checkpoint_seconds=0).run_tasks([task])
    return result, run_logger.events


def test_resumed_task_repeats_no_step_and_delivers_each_event_once(tmp_path):
    executed_steps = []
    with pytest.raises(KeyboardInterrupt):
        run_counting_task(tmp_path, executed_steps, interrupted_step=2)
    result, events = run_counting_task(tmp_path, executed_steps)
    assert result.indices.tolist() == executed_steps == [0, 1, 2]
    assert events == EXPECTED_EVENTS


def test_finished_task_is_not_run_again_but_replays_its_events(tmp_path):
    run_counting_task(tmp_path, [])
    executed_steps = []
    result, events = run_counting_task(tmp_path, executed_steps)
    assert executed_steps == []
    assert result.indices.tolist() == [0, 1, 2]
    assert events == EXPECTED_EVENTS
    assert [path.suffix for path in tmp_path.iterdir()] == [".result"]


def test_tasks_with_different_keys_all_run_and_share_one_progress_scale(tmp_path):
    executed_steps = []
    fractions = []
    tasks = [Task(count_steps, (executed_steps, None), Steps, key=key) for key in "ab"]

    def record_progress(completed_steps, total_steps):
        fractions.append(completed_steps / total_steps)

    list(TaskExecutor(tmp_path).run_tasks(tasks, record_progress))
    assert executed_steps == [0, 1, 2, 0, 1, 2]
    assert fractions == pytest.approx(np.arange(1, 7) / 6, abs=1e-3)
