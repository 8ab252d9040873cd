"""A trained model, for solving problems and for measuring how well it does."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import torch

from esib_fast.data import Problem, make_problem, read_rows, reread
from esib_fast.data.augment.perturbations import Choice, choose_perturbations
from esib_fast.data.public.naming import choose_split, read_source
from esib_fast.encoder import Encoder
from esib_fast.errors import InputError
from esib_fast.evaluation.outcomes import Outcome, judge
from esib_fast.evaluation.predictions import prediction_line
from esib_fast.evaluation.records import Scores
from esib_fast.evaluation.robustness import (
    PerturbedOutcomes,
    among_augmentations,
    group_names,
    perturbed_entries,
    score_groups,
    score_perturbed,
)
from esib_fast.evaluation.scores import require_gold, score, with_changes
from esib_fast.method import Example, Model
from esib_fast.ops.int8 import Int8Linear, quantize
from esib_fast.prediction import Ranking, Refusal
from esib_fast.prediction.calibration import UNCALIBRATED, Calibration
from esib_fast.prediction.decoding import STRATEGIES, Decoding
from esib_fast.prediction.solution import Solution
from esib_fast.runtime.deadline import seconds_left, within
from esib_fast.runtime.devices import resolve_device
from esib_fast.runtime.dtype import float32_default
from esib_fast.runtime.threads import fork_safe
from esib_fast.saved.hub import model_folder
from esib_fast.saved.model import load_model
from esib_fast.saved.publishing import PrivateWords, load_results, publish
from esib_fast.solving.batching import read_examples, warn_if_unreadable
from esib_fast.solving.calibration import load_calibration
from esib_fast.solving.decoding import choose_decoding, decode, read_questions, vectors, with_objection
from esib_fast.solving.export import with_own_columns
from esib_fast.solving.pipeline import map_chunks, require_workers
from esib_fast.solving.precision import choose_precision, computing_in
from esib_fast.solving.predictions_file import is_csv, require_predictions_file, write_predictions
from esib_fast.solving.robustness import judge_perturbed, rank_anyway
from esib_fast.solving.solution import make_solutions

_log = logging.getLogger(__name__)

_CHUNK = 1024
_TIMED_CHUNK = 16  # A chunk that the time limit cuts short gives no answers.


def _cut(items: Sequence[Any], size: int) -> list[Sequence[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Solver:
    """Calls share nothing but the weights, so several threads may use one solver at once.

    In its methods, `strategy` is "paper" or "pooled". `network` names the only one to use; otherwise the paper's
    strategy takes the first (ESIB's "cn") and pooling takes all. `beam_size` replaces the recipe's.
    """

    def __init__(
        self,
        model: Model,
        calibration: Calibration = UNCALIBRATED,
        results: Mapping[str, Any] | None = None,
        *,
        precision: str = "float32",
        name: str | None = None,
    ) -> None:
        self.name = name
        self.precision = choose_precision(precision, model.device)
        self.model, self.calibration, self._results = model.eval(), calibration, results or {}
        self._warned = False

    @classmethod
    def from_pretrained(
        cls,
        folder: str | os.PathLike[str],
        device: str | torch.device = "auto",
        *,
        int8: bool = False,
        revision: str | None = None,
        precision: str = "auto",
    ) -> Solver:
        """Loads a model's folder, or `owner/name` from the Hugging Face Hub at a `revision`.

        `device` is "auto", "cpu", "cuda[:N]", "mps" or "xpu". `int8` rounds the encoder and a tree decoder, on a CPU.
        `precision` is "float32", "tf32", "bfloat16" or "float16"; "auto" is TF32 on a GPU that has it, else float32.
        """
        if int8 and str(device).partition(":")[0] not in ("auto", "cpu"):
            raise InputError(f"int8 runs only on the CPU, not on {str(device)!r}")
        target = resolve_device("cpu" if int8 else device)
        if choose_precision(precision, target) != "float32" and int8:
            raise InputError(f"give either int8 or precision {precision}, not both")
        path = model_folder(folder, revision)
        model = load_model(path, Encoder.for_solving).to(target)
        if int8:
            with fork_safe(), float32_default():
                quantize(model)
        name = Path(os.path.abspath(folder)).name if os.path.isdir(folder) else os.fspath(folder)
        calibration = load_calibration(path, list(model.networks))
        return cls(model, calibration, load_results(path), precision=precision, name=name)

    def save_pretrained(
        self, folder: str | os.PathLike[str], *, overwrite: bool = False, private_words: PrivateWords = "refuse"
    ) -> None:
        """Writes the model with its calibration, and a model card as `README.md`. Neither names a local file.

        If that fails midway, the folder keeps the model that it had. `private_words` says what becomes of the names
        and rare words that a `scratch` tokenizer took from your own texts: "refuse" to save, "keep" or "drop" them.
        """
        if any(isinstance(module, Int8Linear) for module in self.model.modules()):
            raise InputError("an int8 solver cannot be saved, as its weights are rounded; load the model without int8")
        publish(self.model, self.calibration, self._results, Path(folder), overwrite, private_words)

    @property
    def reads_number_words(self) -> bool:
        """Whether "twelve" is a number to this model."""
        return self.model.recipe.number_words

    def solve(
        self,
        texts: str | Iterable[str | Problem],
        *,
        strategy: str | None = None,
        network: str | None = None,
        beam_size: int | None = None,
        min_confidence: float | None = None,
        top: int | None = None,
        steps: bool = False,
        time_limit: float | None = None,
        guess: bool = False,
    ) -> list[Solution]:
        """A solution for each text. One that cannot be solved has its `error` set and does not stop the others.

        Args:
            strategy: by default the one that was more accurate on this model's validation problems.
            min_confidence: a solution that is less sure has an error in place of its equations and answers.
            top: at most so many solutions with distinct answers; all but the first are its `alternatives`.
            steps: whether to write out the working.
            time_limit: in seconds, for the whole call, with the reading of the texts. They are taken in order, and
                those that it leaves unsolved have an error that starts with "time-out".
            guess: whether to answer, as unsure, a text that the model cannot read, or that seems to lack a question
                or a fact.
        """
        if time_limit is not None and not (isinstance(time_limit, int | float) and time_limit > 0):
            raise InputError(f"time_limit must be a positive number of seconds, not {time_limit!r}")
        if top is not None and top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        if strategy is None:
            strategy = self.calibration.strategy
        decoding = replace(choose_decoding(self.model, strategy, network, beam_size), converts_units=True)
        self._check_threshold(min_confidence, decoding)
        given = [texts] if isinstance(texts, str) else texts

        def solved(part: Iterable[str | Problem]) -> list[Solution]:
            problems = self._read(part)
            guessed = read_examples(self.model, problems, labelled=False) if guess else None
            if guessed is not None:
                problems = [with_objection(self.model, *pair) for pair in zip(problems, guessed, strict=True)]
            rankings = self._decode([decoding], problems, top is not None, guessed)[decoding]
            solutions = make_solutions(problems, rankings, decoding, self.calibration, top=top, steps=steps)
            return [solution.at_least(min_confidence) for solution in solutions] if min_confidence else solutions

        if time_limit is None:
            return solved(given)
        solutions: list[Solution] = []
        with suppress(TimeoutError), within(time_limit):
            given = list(given)
            for part in _cut(given, _TIMED_CHUNK):
                solutions += solved(part)
        late = partial(Solution, error=f"time-out: not solved in {time_limit:g} s")
        return solutions + [
            late(
                one.text if isinstance(one, Problem) else one,
                steps=[] if steps else None,
                alternatives=[] if top else None,
            )
            for one in islice(given, len(solutions), None)
        ]

    def solve_chunks(
        self, chunks: Iterable[Sequence[str | Problem]], *, workers: int = 1, **options: Any
    ) -> Generator[list[Solution], None, None]:
        """`solve` with these `options` on each chunk, in order, and with only a few chunks in memory.

        On a GPU, the host works on one chunk while the device works on another. Several `workers` are processes with
        a copy of the model each, so a script needs the guard `if __name__ == "__main__"`. An empty chunk gives no
        result, and has all earlier results handed out before the next chunk is read.
        """
        require_workers(workers)
        self.solve([], **options)  # A fault in the options need not wait for a worker.
        # A chunk is copied, since it is solved later, and the caller may refill its list.
        copies = (chunk if isinstance(chunk, str) else list(chunk) for chunk in chunks)
        return map_chunks(partial(self.solve, **options), copies, self.model.device, workers)

    def evaluate(
        self,
        problems: str | os.PathLike[str] | Iterable[Problem | Mapping[str, Any]],
        *,
        fields: Mapping[str, str] | None = None,
        strategy: str = "paper",
        network: str | None = None,
        beam_size: int | None = None,
        min_confidence: float | None = None,
        predictions: str | os.PathLike[str] | None = None,
        split: str = "test",
        encoding: str | None = None,
        workers: int = 1,
        perturb: Choice = None,
        by: str | None = None,
        seed: int = 0,
    ) -> dict[str, Any]:
        """Accuracies as shares of all the problems, and the calibration error.

        Args:
            problems: a file, a list or a `Dataset`; or a data set's name or folder, of which `split` is scored.
            fields: their own names for "text", "equation", "answer" or "id".
            strategy: may also be "both": the paper's scores, with those of pooling under "pooled".
            min_confidence: adds the share of problems that are answered as surely, and the accuracy on those.
            predictions: a file to write, with a line for each problem and strategy: CSV if its name ends in `.csv`,
                and JSON otherwise. The lines carry the problems' own columns, and `split` labels them.
            encoding: that of a file of problems, such as "gb18030". By default it is detected.
            workers: as in `solve_chunks`.
            perturb: adds "perturbed", the scores on changed problems: "all", names joined by commas, a function, or
                a list or dict of these. A function takes a `Problem` and a `random.Random`, and gives another text
                with the same answers, another `Problem`, or None where it does not apply.
            by: adds "by", the accuracy for each value of this column, or for each "size" of the gold equations.
            seed: of the perturbations. One seed gives every model the same problems.
        """
        require_workers(workers)
        perturbations = choose_perturbations(perturb)
        if strategy not in (*STRATEGIES, "both"):
            raise InputError(f"strategy must be {', '.join(STRATEGIES)} or both, not {strategy!r}")
        strategies = STRATEGIES if strategy == "both" else (strategy,)
        decodings = [choose_decoding(self.model, one, network, beam_size) for one in strategies]
        self._check_threshold(min_confidence, decodings[0])
        if isinstance(problems, str | os.PathLike):
            found = read_source(problems, words=self.reads_number_words, fields=fields, encoding=encoding)
            problems = choose_split(found, split, problems)
        else:
            problems = read_rows(problems, "the problems", words=self.reads_number_words, fields=fields)
        require_gold(problems)
        groups = None if by is None else group_names(problems, by)
        if predictions is not None:
            require_predictions_file(Path(predictions), problems)
        rankings = self._in_chunks(partial(self._decode, decodings), workers, problems)
        outcomes = {one: judge(problems, rankings[one], one) for one in decodings}
        warn_if_unreadable(self.model, [one.ranking for one in outcomes[decodings[0]]], problems)
        run = partial(self._in_chunks, partial(self._guess, decodings), workers)
        perturbed = judge_perturbed(self.model, outcomes, perturbations, seed, run)

        def scored(decoding: Decoding) -> Scores:
            own = outcomes[decoding]
            return msgspec.structs.replace(
                score(own, decoding, self.calibration, min_confidence),
                perturbed=score_perturbed(own, perturbed[decoding], self.model.recipe.augment) or None,
                by=score_groups(own, groups) if groups else None,
            )

        scores = list(map(scored, decodings))
        result = msgspec.to_builtins(scores[0])
        if strategy == "both":
            result["pooled"] = msgspec.to_builtins(with_changes(scores[1], *outcomes.values()))
        if predictions is not None:
            self._write_predictions(Path(predictions), problems, outcomes, perturbed, split)
        return result

    def _in_chunks(
        self,
        run: Callable[[Sequence[Problem]], dict[Decoding, list[Ranking]]],
        workers: int,
        problems: Sequence[Problem],
    ) -> dict[Decoding, list[Ranking]]:
        chunks = _cut(problems, min(_CHUNK, -(-len(problems) // workers)))
        parts = list(map_chunks(run, chunks, self.model.device, min(workers, len(chunks))))
        return {decoding: [own for part in parts for own in part[decoding]] for decoding in parts[0]}

    def _guess(self, decodings: Sequence[Decoding], problems: Sequence[Problem]) -> dict[Decoding, list[Ranking]]:
        with computing_in(self.precision, self.model):
            return rank_anyway(self.model, decodings, problems)

    def _decode(
        self,
        decodings: Sequence[Decoding],
        problems: Sequence[Problem],
        alternatives: bool = False,
        guessed: Sequence[Example | Refusal] | None = None,
    ) -> dict[Decoding, list[Ranking]]:
        """`guessed` are the problems' examples if they are to be answered whatever speaks against that."""
        examples = read_questions(self.model, problems) if guessed is None else guessed
        with computing_in(self.precision, self.model):
            return decode(self.model, problems, examples, decodings, alternatives, guess=guessed is not None)

    def _write_predictions(
        self,
        path: Path,
        problems: Sequence[Problem],
        outcomes: Mapping[Decoding, Sequence[Outcome]],
        perturbed: Mapping[Decoding, PerturbedOutcomes],
        split: str,
    ) -> None:
        """Only JSON lines hold the problems' vectors."""
        problem_vectors = None
        if not is_csv(path):
            examples = read_questions(self.model, problems)
            problem_vectors = vectors(self.model, examples, next(iter(outcomes)))

        def lines() -> Iterator[dict[str, Any]]:
            for decoding, own in outcomes.items():
                solutions = make_solutions(problems, [one.ranking for one in own], decoding, self.calibration)
                for place, problem in enumerate(problems):
                    line = prediction_line(own[place], solutions[place], decoding.strategy, split)
                    line["model"] = self.name
                    if perturbed[decoding]:
                        line["trained_with"] = among_augmentations(perturbed[decoding], self.model.recipe.augment)
                        line["perturbed"] = perturbed_entries(perturbed[decoding], place)
                    if problem_vectors:
                        line["vector"] = problem_vectors[place]
                    yield with_own_columns(line, problem)

        write_predictions(path, lines())

    def _check_threshold(self, min_confidence: float | None, decoding: Decoding) -> None:
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence must be between 0 and 1, not {min_confidence}")
        if min_confidence and str(decoding) not in self.calibration.curves and not self._warned:
            self._warned = True
            _log.warning(
                "The model is not calibrated for '%s', so the threshold applies to its raw probability.", decoding
            )

    def _read(self, texts: Iterable[str | Problem]) -> list[Problem]:
        """With their numbers read as they were in training."""
        words, problems = self.reads_number_words, []
        for text in texts:
            problems.append(reread(text, words) if isinstance(text, Problem) else make_problem(text, words=words))
            seconds_left()
        return problems
