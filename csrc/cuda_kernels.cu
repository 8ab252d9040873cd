#include "cuda_kernels.h"
#include "nn/attention_cuda.cuh"
#include "platform/launch_cuda.cuh"
#include "pointer/cached_cuda.cuh"

namespace esib::cuda {

static __global__ void empty_kernel() {}

void launch_empty_kernel(const Target& target) { enqueue(target, empty_kernel, 1, 1); }

void launch_operation(const Target& target, const Operation& operation) {
  std::visit([&](const auto& op) { launch(target, op); }, operation);
}

}  // namespace esib::cuda
