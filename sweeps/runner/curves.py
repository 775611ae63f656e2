"""Each trial's curves as one TensorBoard run, however often it is continued."""

import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from toprung.analysis import journal

SCALARS = ("train_loss", "train_accuracy", "val_loss", "val_accuracy", "val_macro_f1", "lr")


class Curves:
    """Writes records directly: a SummaryWriter imports torch, and costs a thread for each trial."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "tensorboard"
        self._open: dict[int, RecordWriter] = {}

    def add(self, trial: int, row: journal.Event) -> None:
        now = time.time()
        if trial not in self._open:
            run = self._folder / f"trial-{trial:04}"
            run.mkdir(parents=True, exist_ok=True)
            self._open[trial] = RecordWriter((run / f"events.out.tfevents.{now:.0f}.{row['epoch']:06}").open("wb"))
            self._open[trial].write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        values = [Summary.Value(tag=name, simple_value=row[name]) for name in SCALARS if row[name] is not None]
        self._open[trial].write(
            Event(wall_time=now, step=row["epoch"], summary=Summary(value=values)).SerializeToString()
        )
        self._open[trial].flush()

    def close(self, trial: int) -> None:
        if trial in self._open:
            self._open.pop(trial).close()
