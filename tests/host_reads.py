"""Finds what would make a GPU wait, or mix devices, on a machine that has none."""

from collections import Counter

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

_READING_METHODS = {"tolist", "numpy", "cpu", "__array__"}  # On the CPU these never reach the dispatcher.
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_TRANSFERS = {aten._to_copy, aten.copy_}
_ALLOCATIONS = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided}


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _waits(operator, args, kwargs):
    if operator.overloadpacket in _INDEXING:
        # Assigning one host number through one mask becomes masked_fill, which does not wait.
        fills = len(args) > 2 and len(_tensors(args[1])) == 1 and args[2].is_cpu and args[2].dim() == 0
        return any(index.dtype == torch.bool for index in _tensors(args[1])) and not fills
    if operator.overloadpacket is aten.repeat_interleave:
        return kwargs.get("output_size") is None
    return bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags))


class _Methods(TorchFunctionMode):
    def __init__(self, watch):
        super().__init__()
        self.watch = watch

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        before = len(self.watch.reads)
        result = function(*args, **kwargs or {})
        if name in _READING_METHODS and args[0].device.type == self.watch.device:
            self.watch.reads[before:] = [name]  # In place of the copy that it may have dispatched.
        return result


class Watch(TorchDispatchMode):
    """Watches the tensors on one type of device, in forward and backward passes.

    With "meta", the model and its inputs on that device stand for a GPU's, and CPU tensors are the host's: an
    operator that is given both raises, as it would on a GPU. Code that needs values, such as a search, runs on
    "cpu", where every tensor counts as the device's.

    Attributes:
        reads: the operations that would wait for the device.
        launches: how often each operator ran on the device, leaving out views and allocations.
    """

    def __init__(self, device):
        super().__init__()
        self.device, self.reads, self.launches = torch.device(device).type, [], Counter()
        self._methods = _Methods(self)

    def __enter__(self):
        self._methods.__enter__()
        return super().__enter__()

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self._methods.__exit__(*exception)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs = _tensors(args, kwargs)
        on_device = any(tensor.device.type == self.device for tensor in inputs)
        on_host = any(tensor.device.type != self.device and tensor.dim() for tensor in inputs)
        if on_device and on_host and operator.overloadpacket not in _TRANSFERS:
            raise RuntimeError(f"{operator} is given tensors on both {self.device} and the host")
        if on_device and _waits(operator, args, kwargs):
            self.reads.append(str(operator))

        result = operator(*args, **kwargs)
        outputs = [tensor.device.type for tensor in _tensors(result)]
        if on_device and operator.overloadpacket in _TRANSFERS and outputs != [self.device]:
            self.reads.append(str(operator))
        is_free = operator.is_view or operator.overloadpacket in _ALLOCATIONS | {aten._unsafe_view}
        if (on_device or self.device in outputs) and not is_free:
            self.launches[operator.name()] += 1
        return result
