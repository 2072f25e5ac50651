"""An algorithm's update as CUDA graphs: one launch in place of one for each operator.

A graph repeats the kernels that it recorded, on the same addresses, and runs no Python. So an
update must keep its shapes, read nothing on the host, change its state in place, and branch only
on `train_actor` and on what `take_turn` returns. Nor may other code keep an autograd graph of the
weights: that ties their gradients to the default stream, and recording fails.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from footfall.learner.algorithms.batch import Batch
from footfall.learner.algorithms.off_policy import OffPolicy

EAGER_UPDATES = 3  # before each graph, so that cuBLAS and autograd have set themselves up

Work = Callable[[], None]


class CudaRecorder:
    """All that capture asks of CUDA."""

    def __init__(self, device: torch.device) -> None:
        # The default stream cannot be recorded. Rehearsals run on this one too, because cuBLAS
        # keeps a workspace for each stream.
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def rehearse(self, work: Work) -> None:
        with self._aside():
            work()

    def record(self, work: Work, generator: torch.Generator) -> Work:
        """A function that does what `work` does on the device. Recording does none of it."""
        with self._aside():
            graph = torch.cuda.CUDAGraph()
            graph.register_generator_state(generator)  # each replay then draws new numbers
            # By default, a CUDA call from any other thread of the program could spoil the capture.
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                work()
        return graph.replay

    @contextmanager
    def _aside(self) -> Iterator[None]:
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.device(self._stream.device), torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)


class Captured:
    """Updates `algorithm` as its own `update` would, with a graph for each kind of turn.

    The rehearsals are real updates, so capture adds no step and draws no number of its own.
    """

    def __init__(self, algorithm: OffPolicy, recorder: CudaRecorder | None = None) -> None:
        self._algorithm = algorithm
        self._recorder = recorder or CudaRecorder(algorithm.device)
        self._inputs: list[Tensor] = []
        self._rehearsals: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, Work] = {}

    def update(self, batch: Batch, train_actor: bool = True) -> None:
        self._load(list(vars(batch).values()))
        turn = self._algorithm.take_turn(), train_actor
        if turn not in self._graphs:
            learn = partial(self._algorithm.learn, Batch(*self._inputs), train_actor)
            if self._rehearsals[turn] < EAGER_UPDATES:
                self._rehearsals[turn] += 1
                self._recorder.rehearse(learn)
                return
            self._graphs[turn] = self._recorder.record(learn, self._algorithm.generator)
        self._graphs[turn]()

    def _load(self, fields: list[Tensor]) -> None:
        self._inputs = self._inputs or [field.new_empty(field.shape) for field in fields]
        if (size := len(fields[0])) != len(self._inputs[0]):
            raise ValueError(f"a batch of {size}, where the graphs take {len(self._inputs[0])}")
        torch._foreach_copy_(self._inputs, fields)
