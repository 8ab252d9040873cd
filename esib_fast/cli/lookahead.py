"""Reads ahead in a stream of problems, since a table's header must name the columns of them all."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator

from esib_fast.data import Problem
from esib_fast.errors import InputError


class Lookahead:
    """The problems that are read ahead wait on disk, so memory stays constant."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self._problems, self._count = iter(problems), 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`__iter__` closes it)
        self._fault: InputError | None = None
        self.saw_all = False

    def ahead(self, is_enough: Callable[[int], bool]) -> Iterator[Problem]:
        """Up to the end, or until `is_enough` of their count."""
        try:
            for problem in self._problems:
                pickle.dump(problem, self._file)
                self._count += 1
                yield problem
                if is_enough(self._count):
                    return
        except InputError as fault:
            self._fault = fault
        self.saw_all = True

    def __iter__(self) -> Iterator[Problem]:
        """All of them, once. A fault of the input is raised in its place."""
        with self._file:
            self._file.seek(0)
            yield from (pickle.load(self._file) for _ in range(self._count))
        if self._fault:
            raise self._fault
        yield from self._problems
