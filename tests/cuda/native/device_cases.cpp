// The device guard, the choice of stream, and failed launches.
#include <cuda_runtime_api.h>

#include "buffers.h"
#include "cases.h"
#include "cuda_backend.h"
#include "cuda_context.h"

namespace esib {

void check_devices() {
  using emulator::machine;
  Buffers make(Dtype::kFloat32, false);
  const Gate gate{{make.dtype}, make.stored(1, 4), make.stored(1, 8), {}, {}};

  cuda::run(gate, 1, 64);
  expect(machine.last_device == 1, "a launch on the tensor's device");
  expect(machine.last_stream == reinterpret_cast<cudaStream_t>(64), "a launch on the caller's stream");
  expect(!cuda::current_context(), "a thread without a context to stay so");
  expect(!machine.has_context[0], "no context on a device that was not asked for");

  cudaSetDevice(1);
  void* const before = cuda::current_context();
  cuda::run(gate, 0, 0);
  expect(machine.last_device == 0 && cuda::current_context() == before, "the thread's device to be restored");

  expect(!cuda::probe(0, 0), "a probe to pass");
  expect(cuda::probe(2, 0)->first == "other", "a probe of a missing device to fail");
  machine.launch_error = cudaErrorInsufficientDriver;
  expect(cuda::probe(0, 0)->first == "driver", "the driver to be blamed");
  machine.launch_error = cudaErrorNoKernelImageForDevice;
  expect(cuda::probe(0, 0)->first == "architecture", "the architecture to be blamed");

  cuda::run(Gate{{make.dtype}, make.stored(0, 4), make.stored(0, 8), {}, {}}, 0, 0);  // Launches nothing.
  bool thrown = false;
  try {
    cuda::run(gate, 0, 0);
  } catch (const std::runtime_error&) {
    thrown = true;
  }
  expect(thrown && cuda::current_context() == before, "a refused launch to throw and to restore the device");
}

}  // namespace esib
