// Entry points of the matrix products, which only the CPU has. products/products.h defines the arguments.
#include <pybind11/stl.h>

#include "bindings/call.h"

namespace esib {
namespace {

using py::handle;

Span<const float> read_bias(Call& call, handle bias, int64_t size) {
  return bias.is_none() ? Span<const float>{} : call.span<const float>(bias, "bias", size);
}

cpu::Factor read_factor(Call& call, handle tensor, const char* name, bool transposed, int64_t rows, int64_t cols) {
  return {call.matrix<const float>(tensor, name, transposed ? cols : rows, transposed ? rows : cols), transposed};
}

void product(Stream stream, handle out, handle left, bool left_transposed, handle right, bool right_transposed,
             handle bias) {
  Call call("product", stream);
  cpu::Product op{};
  op.out = call.matrix<float>(out, "out");
  op.left = read_factor(call, left, "left", left_transposed, op.out.rows, kAny);
  call.require(op.depth() > 0, "left", "must give at least one term");
  op.right = read_factor(call, right, "right", right_transposed, op.depth(), op.out.cols);
  op.bias = read_bias(call, bias, op.out.cols);
  if (op.out.data) call.launch(op);
}

void int8_product(Stream stream, handle out, handle x, handle weights, handle scales, handle bias) {
  Call call("int8_product", stream);
  cpu::Int8Product op;
  op.out = call.matrix<float>(out, "out");
  op.x = call.matrix<const float>(x, "x", op.out.rows);
  call.require(op.x.cols > 0 && op.x.cols <= cpu::kInt8Depth, "x", "must have 1 to INT8_DEPTH columns");
  op.weights = call.matrix<const int8_t>(weights, "weights", ceil_div(op.out.cols, cpu::kInt8Group),
                                         2 * cpu::kInt8Group * ceil_div(op.x.cols, 2));
  op.scales = call.span<const float>(scales, "scales", op.out.cols);
  op.bias = read_bias(call, bias, op.out.cols);
  if (op.out.data) call.launch(op);
}

}  // namespace

void bind_products(py::module_& module) {
  module.def("product", product);
  module.def("int8_product", int8_product);
  module.attr("INT8_GROUP") = cpu::kInt8Group;
  module.attr("INT8_DEPTH") = cpu::kInt8Depth;
}

}  // namespace esib
