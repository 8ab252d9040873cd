// Turns an operation into a CUDA kernel.
//
// Every kernel strides over its work by the size of the grid, so a grid of any size gives the same result.
#pragma once

#include <concepts>

#include "cuda_kernels.h"
#include "platform/operation.h"
#include "platform/packet.cuh"

namespace esib::cuda {

constexpr int kWarpSize = 32, kWarps = 4, kThreads = kWarps * kWarpSize;

// For `rows` by `tiles` blocks' worth of work. The tiles of a row get blocks of their own only as far as that helps
// to fill the GPU.
inline dim3 grid_for(const Target& target, int64_t rows, int64_t tiles) {
  constexpr int64_t kBlocksPerProcessor = 64;  // Several times what it holds at once, which evens out uneven rows.
  constexpr int64_t kLargestHeight = 65535;
  const int64_t most = lesser(kBlocksPerProcessor * target.processors, kLargestHeight);
  const int64_t x = lesser(rows, most), y = lesser(tiles, most / greater(x, 1));
  return {static_cast<unsigned>(x), static_cast<unsigned>(y)};
}

template <class... Arguments>
void enqueue(const Target& target, void (*kernel)(Arguments...), dim3 grid, dim3 block, const Arguments&... arguments) {
  if (grid.x == 0 || grid.y == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = block;
  config.stream = target.stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Combines the values of a warp; each thread gets the result. All 32 threads must call it.
template <class Combine>
ESIB_DEVICE float warp_reduce(float x, Combine combine) {
#pragma unroll
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    x = combine(x, __shfl_xor_sync(0xffffffffu, x, distance));
  }
  return x;
}

ESIB_DEVICE float warp_sum(float x) {
  return warp_reduce(x, [](float a, float b) { return a + b; });
}

ESIB_DEVICE float warp_max(float x) {
  return warp_reduce(x, [](float a, float b) { return fmaxf(a, b); });
}

// The bound of one block keeps the compiler from spilling registers to make room for more.
template <class Op>
__global__ void __launch_bounds__(kThreads, 1) index_kernel(const Op op) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < op.size(); i += step) op.run(i);
}

// Neighbouring indices take different branches, and a warp runs its branches one after another. So a small job gets
// small blocks, down to one thread each.
template <std::derived_from<IndexOp> Op>
void launch(const Target& target, const Op& op) {
  constexpr int64_t kWarpsPerProcessor = 8;
  const int64_t threads = clamp(ceil_div(op.size(), kWarpsPerProcessor * target.processors), 1, kThreads);
  enqueue(target, index_kernel<Op>, grid_for(target, ceil_div(op.size(), threads), 1), static_cast<unsigned>(threads),
          op);
}

// Threads run along a row in x and over the rows in y. Blocks do the opposite, since only a grid's x may be large.
template <class Op, class T>
__global__ void __launch_bounds__(kThreads) lane_kernel(const Op op) {
  using V = PacketOf<T>;
  const int64_t lane = int64_t{blockIdx.y} * blockDim.x + threadIdx.x, lanes = int64_t{gridDim.y} * blockDim.x;
  const Columns columns{lane * V::kWidth, op.cols(), lanes * V::kWidth};
  const int64_t step = int64_t{gridDim.x} * blockDim.y;
  for (int64_t r = int64_t{blockIdx.x} * blockDim.y + threadIdx.y; r < op.rows(); r += step) {
    op.template run<V, T>(r, columns);
  }
}

template <std::derived_from<LaneOp> Op>
void launch(const Target& target, const Op& op) {
  with_storage(op.dtype, [&]<class T>(T) {
    const int64_t lanes = ceil_div(op.cols(), PacketOf<T>::kWidth);
    dim3 block(kThreads, 1);
    while (block.x > 1 && block.x / 2 >= lanes) block = dim3(block.x / 2, block.y * 2);
    const dim3 grid = grid_for(target, ceil_div(op.rows(), block.y), ceil_div(lanes, block.x));
    enqueue(target, lane_kernel<Op, T>, grid, block, op);
  });
}

// A block takes a row: threadIdx.y is the warp and threadIdx.x the lane. A training batch has too few rows to hide
// the latency of memory, so a row is spread over as many threads as it can use.
template <class Op, class T>
__global__ void __launch_bounds__(kThreads) row_kernel(const Op op) {
  using V = PacketOf<T>;
  __shared__ float sums[kWarps];
  const int warps = blockDim.y;
  const Columns columns{(threadIdx.y * kWarpSize + threadIdx.x) * V::kWidth, op.cols(), warps * kWarpSize * V::kWidth};
  const auto sum = [&](V v) {
    const float share = warp_sum(v.sum());
    if (threadIdx.x == 0) sums[threadIdx.y] = share;
    __syncthreads();  // Every warp's sum is written.
    float total = 0;
    for (int warp = 0; warp < warps; ++warp) total += sums[warp];
    __syncthreads();  // The sums are read, and the next may replace them.
    return total;
  };
  for (int64_t r = blockIdx.x; r < op.rows(); r += gridDim.x) op.template run<V, T>(r, columns, sum);
}

template <std::derived_from<RowOp> Op>
void launch(const Target& target, const Op& op) {
  with_storage(op.dtype, [&]<class T>(T) {
    const int64_t warps = clamp(ceil_div(op.cols(), kWarpSize * PacketOf<T>::kWidth), 1, kWarps);
    enqueue(target, row_kernel<Op, T>, grid_for(target, op.rows(), 1), {kWarpSize, static_cast<unsigned>(warps)}, op);
  });
}

}  // namespace esib::cuda
