// Stands in for CUDA's header of the same name: the host side of a machine with two small GPUs.
#pragma once

#include <cstdint>

#define CUDART_VERSION 13000

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorInsufficientDriver,
  cudaErrorCallRequiresNewerDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorInvalidDeviceFunction,
  cudaErrorUnsupportedPtxVersion,
};

enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };

using cudaStream_t = struct Stream*;

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
const char* cudaGetErrorName(cudaError_t code);
const char* cudaGetErrorString(cudaError_t code);

namespace emulator {

// What tests can see and change.
struct Machine {
  bool has_context[2] = {};
  cudaError_t launch_error = cudaSuccess;
  int last_device = -1;
  cudaStream_t last_stream = nullptr;
};

inline Machine machine;

}  // namespace emulator
