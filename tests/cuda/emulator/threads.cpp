// Runs a grid on a pool of real threads. Blocks smaller than a warp run side by side, larger ones in turn.
#include <cuda_runtime.h>

#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <thread>

namespace emulator {
namespace {

constexpr unsigned kWarp = 32, kPool = 128;

struct Warp {
  std::barrier<> barrier{kWarp};
  float values[2][kWarp];  // Shuffles take the two in turn, so that each needs only one barrier.
};

struct Grid {
  const cudaLaunchConfig_t& config;
  const std::function<void()>& kernel;
  const unsigned threads;
  std::barrier<> block{threads};
  std::deque<Warp> warps = std::deque<Warp>(threads / kWarp);
};

struct Place {
  Grid* grid;
  unsigned thread;
  unsigned shuffles = 0;
  bool has_shared = false;
};

thread_local Place place;

void require_whole_warps(bool also = true) {
  if (also && place.grid->threads % kWarp == 0) return;
  std::fputs("emulator: threads may cooperate only in whole warps\n", stderr);
  std::abort();
}

void work(Grid& grid, unsigned worker) {
  const unsigned side_by_side = grid.threads < kWarp ? kPool / grid.threads : 1, slot = worker / grid.threads;
  if (slot >= side_by_side) return;
  place = {&grid, worker % grid.threads};
  gridDim = grid.config.gridDim;
  blockDim = grid.config.blockDim;
  threadIdx = {place.thread % blockDim.x, place.thread / blockDim.x, 0};
  for (unsigned block = slot; block < gridDim.x * gridDim.y; block += side_by_side) {
    blockIdx = {block % gridDim.x, block / gridDim.x, 0};
    grid.kernel();
    if (place.has_shared) grid.block.arrive_and_wait();
  }
}

// Lives as long as the process.
class Pool {
 public:
  Pool() {
    for (unsigned worker = 0; worker < kPool; ++worker) {
      std::thread([this, worker] {
        for (;;) {
          barrier_.arrive_and_wait();
          work(*grid_, worker);
          barrier_.arrive_and_wait();
        }
      }).detach();
    }
  }

  void run(Grid& grid) {
    grid_ = &grid;
    barrier_.arrive_and_wait();
    barrier_.arrive_and_wait();
  }

 private:
  std::barrier<> barrier_{kPool + 1};
  Grid* grid_ = nullptr;
};

}  // namespace

cudaError_t run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  const dim3 size = config.gridDim, block = config.blockDim;
  const unsigned threads = block.x * block.y;
  const bool fits = size.x >= 1 && size.x <= 0x7fffffff && size.y >= 1 && size.y <= 0xffff && size.z == 1;
  if (!fits || threads < 1 || threads > kPool || block.z != 1) return cudaErrorInvalidConfiguration;
  if (machine.launch_error != cudaSuccess) return machine.launch_error;
  cudaGetDevice(&machine.last_device);
  machine.last_stream = config.stream;

  static Pool* const pool = new Pool;
  Grid grid{config, kernel, threads};
  pool->run(grid);
  return cudaSuccess;
}

void claim_shared() {
  require_whole_warps();
  place.has_shared = true;
}

}  // namespace emulator

void __syncthreads() {
  emulator::require_whole_warps();
  emulator::place.grid->block.arrive_and_wait();
}

float __shfl_xor_sync(unsigned mask, float value, int distance) {
  using namespace emulator;
  require_whole_warps(mask == 0xffffffffu);
  Warp& warp = place.grid->warps[place.thread / kWarp];
  float* values = warp.values[place.shuffles++ % 2];
  values[place.thread % kWarp] = value;
  warp.barrier.arrive_and_wait();
  return values[place.thread % kWarp ^ distance];
}
