"""The rate of `examples/serve.py` under many clients, beside that of the same model in one batch and by single calls.

The clients are threads of this process, so they share the cores with the server.
"""

import argparse
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from esib_fast import Solver
from esib_fast.data import load_dataset

_SCRIPT = Path(__file__).parents[2] / "examples/serve.py"
_HOST = "127.0.0.1"


@contextmanager
def serving(model: str | Path, folder: Path | None = None) -> Iterator[int]:
    """Starts the example in `folder`, and gives its port once it answers."""
    with socket.create_server((_HOST, 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen([sys.executable, _SCRIPT, model, "--port", str(port)], cwd=folder, stdout=2)
    try:
        while server.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection((_HOST, port)):
                break
            time.sleep(0.2)
        else:
            raise RuntimeError("the server did not start")
        yield port
    finally:
        server.terminate()
        server.wait(120)


def _ask(port: int, texts: list[str]) -> list[tuple[Any, float]]:
    """One client: each text's answers and seconds. It waits for a reply before it asks again."""
    connection, replies = HTTPConnection(_HOST, port), []
    for text in texts:
        began = time.perf_counter()
        connection.request("POST", "/predict", json.dumps({"text": text}), {"Content-Type": "application/json"})
        replies.append((json.load(connection.getresponse())["answers"], time.perf_counter() - began))
    connection.close()
    return replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="mawps-fold0", help="a data set, whose test texts are asked")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=48, help="of each client")
    options = parser.parse_args()
    clients, each = options.clients, options.requests
    texts = [problem.text for problem in islice(cycle(load_dataset(options.data).test), clients * each)]

    solver = Solver.from_pretrained(options.model)
    batched = 0.0
    for _ in range(3):  # The best, since a disturbed or a first batch would flatter the server.
        began = time.perf_counter()
        expected = [solution.answers for solution in solver.solve(texts)]
        batched = max(batched, len(texts) / (time.perf_counter() - began))
    began = time.perf_counter()
    single = len([solver.solve(text) for text in texts[:128]]) / (time.perf_counter() - began)

    with serving(options.model) as port, ThreadPoolExecutor(clients) as threads:
        list(threads.map(_ask, [port] * clients, [texts[:2]] * clients))
        began = time.perf_counter()
        shares = (texts[start : start + each] for start in range(0, len(texts), each))
        replies = [reply for own in threads.map(_ask, [port] * clients, shares) for reply in own]
        served = len(texts) / (time.perf_counter() - began)

    for name, rate in {"one batch": batched, "single calls": single, f"served to {clients} clients": served}.items():
        print(f"{name:<24}{rate:7.0f} problems a second{rate / batched:6.0%}")
    answers, seconds = zip(*replies, strict=True)
    same = sum(own == batch for own, batch in zip(answers, expected, strict=True))
    median, tail = (1000 * statistics.quantiles(seconds, n=100)[place] for place in (49, 98))
    print(f"A reply takes {median:.0f} ms, and {tail:.0f} ms at the 99th percentile.")
    print(f"{same} of {len(texts)} replies have the answers of the batch.")


if __name__ == "__main__":
    main()
