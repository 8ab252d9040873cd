"""A copy of a run's metrics for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from esib_fast.saved.run import BOARD
from esib_fast.training.outputs.folder import clear_board


class Board:
    """Starts empty, so a resumed run shows none of the steps that it takes again."""

    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        clear_board(folder)
        self._writer = SummaryWriter(str(folder / BOARD))

    def add(self, values: Mapping[str, Any], step: int, prefix: str = "") -> None:
        """Every number of a record, named by its path."""
        for name, value in values.items():
            if isinstance(value, Mapping):
                self.add(value, step, f"{prefix}{name}/")
            elif isinstance(value, int | float) and name != "step":
                self._writer.add_scalar(prefix + name, value, step)

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
