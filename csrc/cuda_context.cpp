#include "cuda_context.h"

#include <cuda.h>
#include <dlfcn.h>

namespace esib::cuda {
namespace {

template <class Function>
Function* from_driver(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  return driver ? reinterpret_cast<Function*>(dlsym(driver, name)) : nullptr;
}

}  // namespace

void* current_context() {
  static const auto get = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  return get && get(&context) == CUDA_SUCCESS ? context : nullptr;
}

void set_current_context(void* context) {
  static const auto set = from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (set) set(static_cast<CUcontext>(context));
}

}  // namespace esib::cuda
