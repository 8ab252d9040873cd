// What cuda_kernels.cu, the one file that nvcc compiles, offers to cuda_backend.cpp.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "operations.h"

namespace esib::cuda {

struct Error : std::runtime_error {
  explicit Error(cudaError_t error)
      : std::runtime_error(std::string(cudaGetErrorName(error)) + ": " + cudaGetErrorString(error)), code(error) {}

  cudaError_t code;
};

inline void check(cudaError_t code) {
  if (code != cudaSuccess) throw Error(code);
}

// Where a kernel goes: a stream of the current device.
struct Target {
  cudaStream_t stream;
  int64_t processors;  // The device's streaming multiprocessors.
};

void launch_operation(const Target& target, const Operation& operation);
void launch_empty_kernel(const Target& target);

}  // namespace esib::cuda
