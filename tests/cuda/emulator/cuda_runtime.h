// Stands in for CUDA's header of the same name, so that the host compiler can build kernels. Each CUDA thread of a
// block is a real thread.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <bit>
#include <functional>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__            \
  ::emulator::claim_shared(); \
  static

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);

// All blocks use the same shared memory, so one that declares some must end before the next starts.
void claim_shared();

}  // namespace emulator

void __syncthreads();
float __shfl_xor_sync(unsigned mask, float value, int distance);

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline void __stwb(uint4* p, uint4 value) { *p = value; }

inline void atomicAdd(float* p, float x) { std::atomic_ref(*p).fetch_add(x, std::memory_order_relaxed); }

inline void atomicAdd(float4* p, float4 x) {
  atomicAdd(&p->x, x.x);
  atomicAdd(&p->y, x.y);
  atomicAdd(&p->z, x.z);
  atomicAdd(&p->w, x.w);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  return emulator::run_grid(*config, [&] { kernel(arguments...); });
}
