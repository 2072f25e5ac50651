"""Values that are kept for each task of a multi-task env, against the rows of a batch."""

from torch import Tensor

from footfall.core.spaces import Spaces


class ByTask:
    """The task of each row. Without a one-hot all rows are of one task, which costs nothing."""

    def __init__(self, observation: Tensor, spaces: Spaces) -> None:
        self._one_hot = observation[:, spaces.task_columns].ne(0) if spaces.tasks else None

    @property
    def present(self) -> Tensor | float:
        """1 for each task that has rows, else 0, [tasks]."""
        return 1.0 if self._one_hot is None else self._one_hot.any(0).float()

    def for_rows(self, values: Tensor) -> Tensor:
        """[..., tasks] → each row's own, [..., batch or 1]"""
        if self._one_hot is None:
            return values
        return (values.unsqueeze(-2) * self._one_hot).sum(-1)

    def mean(self, values: Tensor) -> Tensor:
        """[..., batch] → the mean of each task's rows, [..., tasks]; 0 where it has none."""
        if self._one_hot is None:
            return values.mean(-1, keepdim=True)
        return (values.unsqueeze(-1) * self._one_hot).sum(-2) / self._one_hot.sum(0).clamp(min=1)
