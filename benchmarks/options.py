"""The options that all benchmark scripts share."""

import argparse
from dataclasses import dataclass

import torch

from esib_fast.bench.workload import RecipeName, Workload
from esib_fast.runtime.devices import resolve_device


@dataclass(frozen=True)
class Options:
    device: torch.device
    synthetic: bool = False
    tiny: bool = False

    @staticmethod
    def add_to(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
        parser.add_argument("--synthetic", action="store_true", help="use synthetic problems in place of real ones")
        parser.add_argument("--tiny", action="store_true", help="rehearse with tiny models; the times mean nothing")

    @staticmethod
    def of(arguments: argparse.Namespace) -> "Options":
        return Options(resolve_device(arguments.device), arguments.synthetic, arguments.tiny)

    def workload(self, weights: RecipeName) -> Workload:
        return Workload.built_in(weights, self.device, self.synthetic, self.tiny)
