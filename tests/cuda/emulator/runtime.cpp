// Devices and contexts of the emulated machine. Also stands in for csrc/cuda_context.cpp.
#include <cuda_runtime_api.h>

#include "cuda_context.h"

using emulator::machine;

namespace {

thread_local bool* context = nullptr;  // Points into machine.has_context.

}  // namespace

void* esib::cuda::current_context() { return context; }

void esib::cuda::set_current_context(void* next) { context = static_cast<bool*>(next); }

cudaError_t cudaGetDevice(int* device) {
  *device = context ? static_cast<int>(context - machine.has_context) : 0;
  return cudaSuccess;
}

// Creates the device's context, as it does from CUDA 12 on.
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device > 1) return cudaErrorInvalidDevice;
  context = &machine.has_context[device];
  *context = true;
  return cudaSuccess;
}

// With one multiprocessor, small cases already make the kernels stride over the grid.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = 1;
  return cudaSuccess;
}

const char* cudaGetErrorName(cudaError_t code) { return code == cudaSuccess ? "cudaSuccess" : "cudaError"; }

const char* cudaGetErrorString(cudaError_t code) {
  return code == cudaErrorInvalidConfiguration ? "invalid configuration" : "refused by the emulator";
}
