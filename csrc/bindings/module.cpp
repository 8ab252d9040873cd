#include <pybind11/stl.h>

#include "bindings/call.h"
#include "cpu.h"
#include "cuda_backend.h"
#include "platform/threads.h"

PYBIND11_MODULE(_native, module) {
  module.doc() = "The kernels of esib_fast. Use them through esib_fast.ops.";
  esib::bind_nn(module);
  esib::bind_pointer(module);
  esib::bind_dense(module);
  esib::bind_tree(module);
  module.attr("STATUS_FAULTY") = static_cast<int32_t>(esib::kFaulty);
  module.def("supported_cpu_kernels", esib::cpu::supported_kernels);
  module.def("cpu_kernels", esib::cpu::current_kernels);
  module.def("use_cpu_kernels", esib::cpu::use_kernels);
  module.def("cpu_is_amd", esib::cpu::is_amd);
  module.def("cpu_is_zen3_or_later", esib::cpu::is_zen3_or_later);
  module.def("cpu_has_bfloat16", esib::cpu::has_bfloat16);
  module.def("cpu_has_vnni", esib::cpu::has_vnni);
#ifdef ESIB_CUDA_ARCHITECTURES
  module.attr("CUDA_ARCHITECTURES") = ESIB_CUDA_ARCHITECTURES;
  module.attr("CUDA_RUNTIME") = esib::cuda::runtime_version();
  module.def("probe_cuda", esib::cuda::probe);
#else
  module.attr("CUDA_ARCHITECTURES") = "";
  module.attr("CUDA_RUNTIME") = pybind11::none();
#endif
#ifdef ESIB_NO_CUDA_REASON
  module.attr("NO_CUDA_REASON") = ESIB_NO_CUDA_REASON;
#else
  module.attr("NO_CUDA_REASON") = pybind11::none();
#endif
  module.attr("THREADED") = esib::cpu::kThreaded;
}
