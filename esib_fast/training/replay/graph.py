"""Records a step as a CUDA graph.

All graphs of a run share one memory pool. That is safe in any order of replays, since nothing in the pool outlives a
step: weights, moments, summed gradients and the batch lie outside it, and the losses are copied out at once.
"""

import gc
from contextlib import suppress

import torch
from torch import Tensor

from esib_fast.runtime.branches import branching
from esib_fast.runtime.devices import side_stream
from esib_fast.training.replay.guard import Guard
from esib_fast.training.replay.tape import Step


class GraphRecorder:
    """For the current GPU."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, side_stream(device, "capture")
        self._pool = torch.cuda.graph_pool_handle()
        # Even a graph that failed lives as long as the others. Its end would free the stream's cuBLAS workspace, which
        # they all use, and torch cannot use a pool again whose graphs are all gone.
        self._graphs: list[torch.cuda.CUDAGraph] = []

    def record(self, step: Step) -> Step:
        """Runs the step twice, then captures it. A replay goes to the current stream, and draws from the generator's
        seed as it is then."""
        torch.cuda.synchronize(self._device)
        try:
            with torch.cuda.stream(self._stream), branching():
                step()  # Makes the moments, loads our kernels, and gives cuBLAS its workspace on this stream.
                with Guard(self._device):
                    step()
                torch.cuda.synchronize(self._device)
                gc.collect()  # An old graph that is destroyed during the capture would spoil it.
                torch.cuda.empty_cache()  # The pool cannot take over what the eager steps have cached.
                graph, result = self._capture(step)
        finally:
            torch.cuda.synchronize(self._device)

        def replay() -> Tensor:
            graph.replay()
            return result.clone()

        return replay

    def _capture(self, step: Step) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        """Not with `torch.cuda.graph`, which stays on its stream if the capture fails."""
        graph = self._new_graph()
        # In the default mode, a thread of the caller's that pins memory would end the capture.
        graph.capture_begin(pool=self._pool, capture_error_mode="thread_local")
        try:
            result = step()
        except BaseException:
            with suppress(RuntimeError):  # The step's own error names the cause.
                self._end(graph)
            raise
        self._end(graph)
        return graph, result

    def _new_graph(self) -> torch.cuda.CUDAGraph:
        self._graphs.append(torch.cuda.CUDAGraph())
        return self._graphs[-1]

    def _end(self, graph: torch.cuda.CUDAGraph) -> None:
        """A capture that CUDA rejects leaves the allocator sending to the pool and holding it, and the generator
        refusing to draw outside a graph. A small capture that succeeds resets the generator."""
        try:
            graph.capture_end()
        except RuntimeError:
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(self._device.index, self._pool)
                torch._C._cuda_releasePool(self._device.index, self._pool)
            self._pool, blank = torch.cuda.graph_pool_handle(), self._new_graph()
            blank.capture_begin(pool=self._pool, capture_error_mode="thread_local")
            torch.zeros(1, device=self._device)
            blank.capture_end()
            raise
