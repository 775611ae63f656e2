"""A whole training step in one CUDA graph, so that a small model does not leave the GPU waiting for launches."""

import pickle
import random
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from toprung.trainables.optimizers import OPTIMIZERS
from toprung.trainables.updates import RULES

if TYPE_CHECKING:
    from toprung.trainables.engine import Engine, Hook, Plan

_CHECKED_STEPS = 3
_TOLERANCE = 0.1  # of the distance that the weights moved; a graph that skips or repeats work is far past it


def _host_randomness() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))


class Tape:
    """A step that finds its own batch and rate on the device, so that running it again takes the next step."""

    def __init__(self, engine: "Engine", plan: "Plan") -> None:
        device, self._engine, self._size = engine.device, engine, plan.sizes[0]
        self._rows = plan.rows.clone()
        self._draws = None if plan.draws is None else plan.draws.clone()
        self._rates = torch.zeros(len(plan.rates), device=device)
        self._offsets = torch.arange(self._size, device=device)
        self._step = torch.zeros(1, dtype=torch.long, device=device)
        self.totals = torch.zeros(2, device=device)

    def rewind(self, plan: "Plan") -> None:
        self._rows.copy_(plan.rows)
        if self._draws is not None and plan.draws is not None:
            self._draws.copy_(plan.draws)
        self._rates.copy_(torch.tensor(plan.rates))
        self._step.zero_()
        self.totals.zero_()

    def __call__(self) -> None:
        places = self._step * self._size + self._offsets
        draws = None if self._draws is None else self._draws.index_select(0, places)
        rate = self._rates.index_select(0, self._step).squeeze(0)
        self.totals += self._engine.steps(self._rows.index_select(0, places), draws, [self._size], [rate])
        self._step += 1


class Graph:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._captured: tuple[Tape, torch.cuda.CUDAGraph] | None = None
        fused = OPTIMIZERS[engine.config.optimizer].rule in RULES
        self.refusal: str | None = None if fused else f"{engine.config.optimizer} keeps state outside the GPU"

    def replay(self, plan: "Plan", sizes: list[int], totals: Tensor, after: "Hook") -> int:
        """Take the leading steps of full size, adding to `totals`. Returns how many, if any."""
        steps = sizes.count(sizes[0])
        if self._captured is None and self.refusal is None and steps >= _CHECKED_STEPS:
            self._capture(plan)
        if self._captured is None:
            return 0
        tape, graph = self._captured
        tape.rewind(plan)
        for _ in range(steps):
            graph.replay()
            after()
        totals += tape.totals
        return steps

    def _capture(self, plan: "Plan") -> None:
        """Capture the step and hold it against eager execution, leaving the weights and seeds as they were."""
        engine, tape, graph = self._engine, Tape(self._engine, plan), torch.cuda.CUDAGraph()
        live = [*engine.model.state_dict().values(), *engine.update.state().values()]
        saved, stream = [tensor.clone() for tensor in live], torch.cuda.current_stream()

        def reset() -> None:
            for tensor, original in zip(live, saved, strict=True):
                tensor.copy_(original)
            engine.plan()
            tape.rewind(plan)

        def weights() -> Tensor:
            return torch.cat([weight.flatten() for weight in engine.model.parameters()])

        try:
            start = weights()
            reset()
            chance = _host_randomness()
            # Libraries must set themselves up on a side stream before a capture.
            side = torch.cuda.Stream()
            side.wait_stream(stream)
            with torch.cuda.stream(side):
                for _ in range(_CHECKED_STEPS):
                    tape()
            stream.wait_stream(side)
            eager = weights()
            if _host_randomness() != chance:
                raise RuntimeError("it draws random numbers on the CPU, which a graph would freeze")
            with torch.cuda.graph(graph):
                tape()
            reset()
            for _ in range(_CHECKED_STEPS):
                graph.replay()
            if (weights() - eager).norm() <= _TOLERANCE * (eager - start).norm():
                self._captured = tape, graph
            else:
                self.refusal = "its first steps differ from eager ones"
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, TypeError, AssertionError) as error:
            self.refusal = str(error).partition("\n")[0]
            torch.cuda.set_stream(stream)
        reset()
