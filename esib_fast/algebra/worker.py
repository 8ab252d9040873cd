"""The process that runs sympy: `python -m esib_fast.algebra.worker`, spoken to in pickles by `sandbox`."""

import contextlib
import faulthandler
import pickle
import sys

from esib_fast.algebra.errors import EvaluationError
from esib_fast.algebra.limits import MAX_SOLVER_MEMORY
from esib_fast.algebra.result import Result, Status
from esib_fast.algebra.symbolic import solve_symbolic


def serve() -> None:
    """Answer requests until the input closes, which it does when the caller ends for any reason."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_SOLVER_MEMORY, MAX_SOLVER_MEMORY))
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    reply: Result | None = None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        try:
            equations, names, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # The caller enforces the limit. Should it be killed first, this watchdog ends the process even inside C code.
        faulthandler.dump_traceback_later(seconds + 1, exit=True)
        try:
            reply = solve_symbolic(equations, names)
        except EvaluationError as error:
            reply = Result(Status.INVALID, names, reason=str(error))
        except Exception as error:  # sympy has no common base class for its failures
            reply = Result(Status.INVALID, names, reason=f"sympy failed with {type(error).__name__}")
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve()
