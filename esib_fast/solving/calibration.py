"""The calibration that is stored with a model."""

import re
from collections.abc import Collection
from pathlib import Path

import msgspec

from esib_fast.prediction.calibration import UNCALIBRATED, Calibration
from esib_fast.prediction.decoding import STRATEGIES
from esib_fast.saved.description import Description, read_json, settle_model
from esib_fast.saved.files import loading, write_json
from esib_fast.saved.run import DESCRIPTION

_CURVE_NAME = re.compile(rf"(?:{'|'.join(STRATEGIES)}) (?P<networks>.+) beam \d+")


def save_calibration(calibration: Calibration, folder: Path) -> None:
    """`save_model` drops it, so it cannot outlive the weights that it was measured on."""
    Description.read(folder).require_unchanged(folder, DESCRIPTION)
    settle_model(folder)
    write_json(folder / DESCRIPTION, read_json(folder) | {"calibration": msgspec.to_builtins(calibration)})


def load_calibration(folder: Path, networks: Collection[str]) -> Calibration:
    """Refuses a curve that no decoding with these networks would read, since confidences would silently go raw."""
    if (stored := Description.read(folder).calibration) is None:
        return UNCALIBRATED
    with loading(folder / DESCRIPTION):
        try:
            calibration = msgspec.convert(stored, Calibration)
        except msgspec.ValidationError as error:
            raise ValueError(f"its calibration is damaged: {error}") from error
        for name in calibration.curves:
            if not (parts := _CURVE_NAME.fullmatch(name)) or parts["networks"] not in (*networks, "+".join(networks)):
                raise ValueError(
                    f"its calibration {name!r} matches no network of the model, which has {', '.join(networks)}. "
                    'To solve with raw probabilities, delete the entry "calibration".'
                )
    return calibration
