#include "bindings/call.h"

#include <pybind11/gil_safe_call_once.h>

#include <cmath>

#include "cpu.h"
#include "cuda_backend.h"

namespace esib {
namespace {

// The Python objects that every call needs, looked up once.
struct Torch {
  py::module_ module = py::module_::import("torch");
  py::object tensor = module.attr("Tensor"), strided = module.attr("strided");
  py::str dtype{"dtype"}, device{"device"}, layout{"layout"}, shape{"shape"}, stride{"stride"}, data_ptr{"data_ptr"};
  py::dict dtypes;
  py::object floats[3] = {module.attr("float32"), module.attr("bfloat16"), module.attr("float16")};  // As in Dtype.

  Torch() {
    for (const char* name : {"float32", "int8", "uint8", "int32", "int64", "bool"}) dtypes[name] = module.attr(name);
  }
};

const Torch& torch() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<Torch> storage;
  return storage.call_once_and_store_result([] { return Torch(); }).get_stored();
}

std::string text(py::handle object) { return py::str(object); }

std::string size_text(int64_t size) { return size == kAny ? "any" : std::to_string(size); }

// Goes through __index__, which also serves the symbolic sizes of a traced tensor.
int64_t integer(py::handle size) {
  const Py_ssize_t value = PyNumber_AsSsize_t(size.ptr(), PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

}  // namespace

void Call::refuse(const char* name, const std::string& cause) const { throw py::value_error(about(name) + cause); }

void Call::check_dtype(py::handle tensor, const char* name, const char* dtype) {
  const py::object found = tensor.attr(torch().dtype);
  const auto mismatch = [&](const std::string& wanted) {
    return py::type_error(about(name) + "must be " + wanted + ", not " + text(found));
  };
  if (dtype) {
    if (!found.is(py::object(torch().dtypes[dtype]))) throw mismatch(dtype);
    return;
  }
  for (int i = 0; i < 3 && !dtype_; ++i) {
    if (found.is(torch().floats[i])) dtype_ = static_cast<Dtype>(i);
  }
  if (!dtype_) throw mismatch("float32, bfloat16 or float16");
  const py::object& wanted = torch().floats[static_cast<int>(*dtype_)];
  if (!found.is(wanted)) throw mismatch(text(wanted) + " like the other arguments");
}

void Call::check_device(py::handle tensor, const char* name) {
  const py::object device = tensor.attr(torch().device);
  if (device_) {
    if (!device.equal(device_)) refuse(name, "is on " + text(device) + ", but other arguments are on " + text(device_));
    return;
  }
  device_ = device;
  const std::string type = text(device.attr("type"));
  if (!stream_ || type == "cpu") return;
  if (type != "cuda") refuse(name, "is on " + text(device) + ", but there are kernels only for cpu and cuda");
  cuda_device_ = device.attr("index").cast<int>();
}

Stored Call::borrow(py::handle tensor, const char* name, const char* dtype, size_t dims, int64_t rows, int64_t cols) {
  if (!py::isinstance(tensor, torch().tensor) || !torch().strided.is(py::object(tensor.attr(torch().layout)))) {
    throw py::type_error(about(name) + "must be a dense tensor, not " + text(py::type::handle_of(tensor)));
  }
  check_dtype(tensor, name, dtype);
  check_device(tensor, name);

  const py::tuple shape = tensor.attr(torch().shape);
  const auto refuse_shape = [&] {
    const std::string wanted = dims == 2 ? size_text(rows) + ", " + size_text(cols) : size_text(cols);
    refuse(name, "must have shape [" + wanted + "], not " + text(py::list(shape)));
  };
  if (shape.size() != dims) refuse_shape();
  const py::tuple strides = tensor.attr(torch().stride)();
  Stored view{nullptr, dims == 2 ? integer(shape[0]) : 1, integer(shape[dims - 1]), integer(strides[0])};
  if ((rows != kAny && view.rows != rows) || (cols != kAny && view.cols != cols)) refuse_shape();
  if (view.rows == 0 || view.cols == 0) return {nullptr, view.rows, view.cols, 0};

  require(view.cols == 1 || integer(strides[dims - 1]) == 1, name, "must be contiguous in its last dimension");
  require(view.rows == 1 || view.stride >= view.cols, name, "must not have overlapping rows");
  if (stream_) {
    view.data = reinterpret_cast<void*>(tensor.attr(torch().data_ptr)().cast<std::uintptr_t>());
    require(view.data, name, "has no storage");
  }
  return view;
}

Stored Call::stored(py::handle tensor, const char* name, int64_t rows, int64_t cols) {
  return borrow(tensor, name, nullptr, 2, rows, cols);
}

Indices Call::indices(py::handle tensor, const char* name, int64_t size, int64_t bound) {
  const Indices view = span<const int32_t>(tensor, name, size);
  for (int64_t i = 0; can_read() && i < view.size; ++i) {
    if (view[i] < 0 || view[i] >= bound) {
      refuse(name, "holds " + std::to_string(view[i]) + ", outside 0.." + std::to_string(bound - 1));
    }
  }
  return view;
}

Indices Call::offsets(py::handle tensor, const char* name, int64_t size, int64_t total, int64_t largest_step) {
  const Indices view = indices(tensor, name, size, total + 1);
  require(view.size > 0, name, "must not be empty");
  for (int64_t i = 1; can_read() && i < view.size; ++i) {
    if (view[i] < view[i - 1] || view[i] - view[i - 1] > largest_step) {
      refuse(name, "must rise by 0 to " + std::to_string(largest_step) + " at each step");
    }
  }
  return view;
}

Dropout Call::dropout(py::handle seed, double p, int64_t site, int64_t first_row) {
  require(p >= 0 && p < 1, "p", "must be at least 0 and below 1");
  if (seed.is_none()) return {};
  return {span<const int64_t>(seed, "seed", 1).data, site, first_row, static_cast<uint32_t>(std::lround(p * (1 << 24))),
          static_cast<float>(1 / (1 - p))};
}

void Call::launch(const cpu::DenseOperation& operation) const {
  require(cuda_device_ < 0, "out", "must be on the CPU");
  if (!stream_) return;
  const py::gil_scoped_release release;
  cpu::run(operation);
}

void Call::launch(const Operation& operation) const {
  if (!stream_) return;
  const py::gil_scoped_release release;
  if (cuda_device_ < 0) return cpu::run(operation);
#ifdef ESIB_CUDA_ARCHITECTURES
  try {
    cuda::run(operation, cuda_device_, *stream_);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(about("launch") + "failed on cuda:" + std::to_string(cuda_device_) + ": " + error.what());
  }
#else
  throw std::runtime_error("this build of esib_fast has no CUDA kernels");
#endif
}

}  // namespace esib
