#include "cuda_backend.h"

#include "cuda_context.h"
#include "cuda_kernels.h"

namespace esib::cuda {
namespace {

// Makes a device current, then leaves the thread as it was.
//
// Torch has a CUDA runtime of its own. The two share the driver, and both take the thread's current context for the
// current device. A thread may have none, as torch's autograd threads do at first. Both runtimes then report device 0,
// and going back to it with cudaSetDevice would take memory on a GPU that may not be ours. So the context is restored,
// not the device.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : before_(current_context()) {
    int current = -1;
    if (before_) check(cudaGetDevice(&current));
    switched_ = current != device;
    if (switched_) check(cudaSetDevice(device));
  }

  DeviceGuard(const DeviceGuard&) = delete;

  ~DeviceGuard() {
    if (switched_) set_current_context(before_);
  }

 private:
  void* before_;
  bool switched_;
};

Target target_of(int device, std::uintptr_t stream) {
  int processors = 0;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device));
  return {reinterpret_cast<cudaStream_t>(stream), processors};
}

const char* at_fault(cudaError_t code) {
  switch (code) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
      return "driver";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:  // Only PTX fits this GPU, and the driver is too old to compile it.
      return "architecture";
    default:
      return "other";
  }
}

}  // namespace

void run(const Operation& operation, int device, std::uintptr_t stream) {
  const DeviceGuard guard(device);
  launch_operation(target_of(device, stream), operation);
}

std::optional<std::pair<std::string, std::string>> probe(int device, std::uintptr_t stream) {
  try {
    const DeviceGuard guard(device);
    launch_empty_kernel(target_of(device, stream));
    return std::nullopt;
  } catch (const Error& error) {
    return {{at_fault(error.code), error.what()}};
  }
}

std::string runtime_version() {
  return std::to_string(CUDART_VERSION / 1000) + "." + std::to_string(CUDART_VERSION % 1000 / 10);
}

}  // namespace esib::cuda
