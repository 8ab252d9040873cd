"""Serves a model over HTTP, to this machine only, and solves requests that arrive together as one batch.

    pip install litserve
    python examples/serve.py MODEL [--port 8000] [--int8]
    curl 127.0.0.1:8000/predict --json '{"text": "Ada has 12 pears and eats 5. How many are left?"}'

The reply is what `esib-fast solve --json` prints. There is no login: put a proxy with one in front to serve others.
"""

import argparse
import os
import signal
from typing import Any

import litserve
from pydantic import BaseModel

from esib_fast import Solution, Solver


class Question(BaseModel):
    text: str


class SolverAPI(litserve.LitAPI):
    """An exception in one of these methods would fail a whole batch, so none depends on what a client sends.

    A malformed or oversized request is refused before it is queued, and `solve` gives a bad text its own `error`.
    """

    def __init__(self, model: str, int8: bool) -> None:
        super().__init__(max_batch_size=32, batch_timeout=0.005)
        self.folder, self.int8 = model, int8

    def setup(self, device: str) -> None:
        self.solver = Solver.from_pretrained(self.folder, device, int8=self.int8)

    def decode_request(self, request: Question) -> str:
        return request.text

    def predict(self, texts: list[str]) -> list[Solution]:
        return self.solver.solve(texts)  # With a time_limit, one slow text would leave those after it unsolved.

    def encode_response(self, solution: Solution) -> dict[str, Any]:
        return solution.to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--int8", action="store_true")
    options = parser.parse_args()
    # LitServe ends its other processes only on Ctrl-C, so make that of a plain `kill`, in this process alone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    server = litserve.LitServer(
        SolverAPI(options.model, options.int8),
        accelerator="cpu" if options.int8 else "auto",
        max_payload_size=100_000,
        disable_openapi_url=True,  # Its page would load scripts from the internet.
    )
    # By default it would listen on every address, and write a client.py into the current folder.
    server.run(host="127.0.0.1", port=options.port, generate_client_file=False, access_log=False)


if __name__ == "__main__":
    main()
