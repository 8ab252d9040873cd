"""Takes each run of an experiment to its end."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from esib_fast.errors import InputError
from esib_fast.experiments.earlier import manifest_in
from esib_fast.experiments.folds import Fold, unseen
from esib_fast.experiments.grids import Row
from esib_fast.experiments.perturbing import perturbed_scores
from esib_fast.experiments.table import ANSWER, UNSEEN, FailedRun, Outcome, Summary, summarise
from esib_fast.experiments.workers import Failure, Job, attempt, run_on_devices
from esib_fast.recipes import Recipe
from esib_fast.runtime.devices import resolve_device
from esib_fast.saved.results import read_results
from esib_fast.saved.run import SCORED_SPLITS, require_split
from esib_fast.solver import Solver
from esib_fast.training.command import Command
from esib_fast.training.data.inputs import RunData, load_data
from esib_fast.training.outputs.folder import Output
from esib_fast.training.resuming.problems import hold_out_as_before
from esib_fast.training.run import carry_out

_log = logging.getLogger(__name__)

_HOW_TO_GIVE = {"test": "--test FILE or --folds N", "valid": "--valid FILE or --set valid_share=0.1"}


@dataclass(frozen=True)
class Run:
    command: Command
    recipe: Recipe
    """The command's, with what it takes from the model to start from."""
    row: Row
    fold: Fold
    folder: Path

    def finish(
        self, device: str, split: str, with_unseen: bool, perturbations: Sequence[str] = (), announcement: str = ""
    ) -> Outcome:
        """Trains, resumes or only reads it, as far as it has come."""
        if announcement:
            _log.info("%s: %s", announcement, self.folder)
        run = carry_out(self.command, self.fold.inputs, Output(self.folder, resume=True), device)
        outcome = Outcome.of(run.folder, self.fold.name, self.recipe.seed, run.results, split, with_unseen)
        scored = getattr(run.problems, split)
        outcome = outcome.with_perturbed(
            perturbed_scores(run.folder, run.results, split, scored, perturbations, device)
        )
        if not with_unseen or UNSEEN in outcome.scores or run.problems.seen_unknown:
            return outcome
        # There are no such problems, or an earlier release wrote the results and told them by their exact text.
        problems = unseen(scored, run.problems.train)
        scores = {UNSEEN: Solver.from_pretrained(run.folder, device).evaluate(problems)[ANSWER]} if problems else {}
        return replace(outcome, unseen_problems=len(problems), scores=outcome.scores | scores)

    def problems(self) -> RunData:
        return load_data(self.recipe, self.fold.inputs, hold_out_as_before(manifest_in(self.folder)))


@dataclass(frozen=True)
class Experiment:
    recipe: str
    out: Path
    command: Command
    rows: Sequence[Row]
    folds: Sequence[Fold]
    seeds: Sequence[int]
    start: Recipe | None = None
    """That of the model which the folds' inputs start from."""

    def run(
        self,
        devices: str | Sequence[str],
        split: str | None,
        with_unseen: bool,
        training: bool,
        perturbations: Sequence[str] = (),
    ) -> Summary:
        """The summary of the finished runs. A run that fails, say by diverging, is listed and does not stop the rest.

        Args:
            devices: the one on which this process trains, or a list for as many runs at once in other processes.
            split: whose scores to take: by default the test problems', else the validation problems'.
            with_unseen: also score on the problems whose text is not among the training texts.
            training: whether to train the runs that have not finished.
            perturbations: the names of those to score under. A finished run that lacks one is scored, not trained.
        """
        _require_devices(devices)
        # Rows innermost: an experiment that is cut short has whole pairs to compare.
        planned = (self._plan(row, fold, seed) for seed in self.seeds for fold in self.folds for row in self.rows)
        runs = {run.folder.relative_to(self.out).as_posix(): run for run in planned}
        split = _choose_split(list(runs.values()), split)
        if with_unseen and self.start:
            _log.warning("No problem counts as unseen, since what the starting model has trained on is not known")

        # First, so that a folder with the runs of other settings or data is refused before any training.
        here = devices if isinstance(devices, str) else "cpu"
        results: dict[str, Outcome | Failure] = {}
        jobs: dict[str, Job] = {}
        for number, (name, run) in enumerate(runs.items(), 1):
            if stored := read_results(run.folder):
                known = [one for one in perturbations if one in stored.perturbed(split)]
                results[name] = run.finish(here, split, with_unseen, known)
                is_due = len(known) < len(perturbations)
            else:
                is_due = training
            if is_due:
                job = partial(run.finish, split=split, with_unseen=with_unseen, perturbations=perturbations)
                jobs[name] = partial(job, announcement=f"Run {number} of {len(runs)}")
        results |= _do(jobs, devices)

        ended = [(run, results[name]) for name, run in runs.items() if name in results]
        failures = [FailedRun(str(run.folder), result.cause) for run, result in ended if isinstance(result, Failure)]
        finished = [(run.row, result) for run, result in ended if not isinstance(result, Failure)]
        rows = summarise([(row, [outcome for own, outcome in finished if own is row]) for row in self.rows])
        folds = [fold.name for fold in self.folds]
        start_from = os.fspath(given) if (given := self.folds[0].inputs.start_from) is not None else None
        settings = dict(self.command.settings)
        return Summary(self.recipe, settings, split, folds, list(self.seeds), rows, failures, start_from)

    def _plan(self, row: Row, fold: Fold, seed: int) -> Run:
        command = self.command.setting({**row.settings, "seed": seed, **fold.inputs.settings()})
        return Run(
            command, command.recipe_after(self.start), row, fold, self.out / row.folder / f"{fold.name}-seed{seed}"
        )


def _do(jobs: Mapping[str, Job], devices: str | Sequence[str]) -> dict[str, Any]:
    if isinstance(devices, str):
        return {name: attempt(job, devices) for name, job in jobs.items()}
    threads = max(1, torch.get_num_threads() // len(devices))
    return run_on_devices({name: partial(_with_threads, threads, job) for name, job in jobs.items()}, devices)


def _with_threads(threads: int, job: Job, device: str) -> Any:
    torch.set_num_threads(threads)
    return job(device)


def _resolve_all(devices: Sequence[str], _: str) -> None:
    for device in devices:
        resolve_device(device)


def _require_devices(devices: str | Sequence[str]) -> None:
    """A device that cannot be used would take every run in turn, and fail it."""
    if isinstance(devices, str) or not torch.cuda.is_available():
        _resolve_all([devices] if isinstance(devices, str) else devices, "")
        return
    # In another process, since this one would keep memory on each GPU that it has tried.
    (result,) = run_on_devices({"--devices": partial(_resolve_all, devices)}, ["cpu"]).values()
    if isinstance(result, Failure):
        raise InputError(result.cause)


def _choose_split(runs: Sequence[Run], split: str | None) -> str:
    """Reads the data, so that its faults show before any training."""
    require_split(split)
    wanted = [split] if split else list(SCORED_SPLITS)
    offered = wanted
    for run in {(run.fold.name, run.recipe.valid_share): run for run in reversed(runs)}.values():
        data = run.problems()
        offered = [name for name in offered if getattr(data, name)]
    if not offered:
        kinds = " or ".join(SCORED_SPLITS[name] for name in wanted)
        ways = ", or ".join(_HOW_TO_GIVE[name] for name in wanted)
        raise InputError(f"there are no {kinds} problems to score; give {ways}")
    return offered[0]
