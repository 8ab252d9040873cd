// Entry points of the operations that only the CPU has. dense/operations.h defines the arguments.
#include <pybind11/stl.h>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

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

template <class Op>
void bind_product(py::module_& module, const char* name) {
  module.def(name, [name](Stream stream, handle out, handle left, bool left_transposed, handle right,
                          bool right_transposed, handle bias) {
    Call call(name, stream);
    Op op{};
    op.out = call.matrix<float>(out, "out");
    op.left = read_factor(call, left, "left", left_transposed, op.out.rows, kAny);
    call.require(op.depth() > 0, "left", "must give at least one term");
    op.right = read_factor(call, right, "right", right_transposed, op.depth(), op.out.cols);
    op.bias = read_bias(call, bias, op.out.cols);
    if (op.out.data) call.launch(op);
  });
}

cpu::Activation gelu_kind(bool tanh) { return tanh ? cpu::Activation::kTanhGelu : cpu::Activation::kGelu; }

void gelu(Stream stream, handle out, handle x, handle grad, bool tanh) {
  Call call("gelu", stream);
  cpu::Gelu op{call.span<float>(out, "out"), {}, {}, gelu_kind(tanh)};
  op.x = call.span<const float>(x, "x", op.out.size);
  if (!grad.is_none()) op.grad = call.span<const float>(grad, "grad", op.out.size);
  if (op.out.data) call.launch(op);
}

template <class T>
Matrix<T> read_rounded(Call& call, handle tensor, const char* name, int64_t outputs, int64_t terms) {
  call.require(terms > 0 && terms <= cpu::kInt8Depth, name, "must be of 1 to INT8_DEPTH terms");
  const Matrix<T> rounded = call.matrix<T>(tensor, name, ceil_div(outputs, cpu::kInt8Group),
                                           cpu::kInt8BlockBytes * ceil_div(terms, cpu::kInt8Terms));
  call.flat(rounded, name);
  call.require(reinterpret_cast<std::uintptr_t>(rounded.data) % sizeof(float) == 0, name,
               "must be aligned as floats are");
  return rounded;
}

void round_weights(Stream stream, handle out, handle weights) {
  Call call("round_weights", stream);
  cpu::RoundWeights op;
  op.weights = call.matrix<const float>(weights, "weights");
  op.out = read_rounded<uint8_t>(call, out, "out", op.weights.rows, op.weights.cols);
  if (op.out.data) call.launch(op);
}

void int8_product(Stream stream, handle out, handle x, handle weight, handle centre, handle bias) {
  Call call("int8_product", stream);
  cpu::Int8Product op;
  op.out = call.matrix<float>(out, "out");
  op.x = call.matrix<const float>(x, "x", op.out.rows);
  op.maps[0].rounded = read_rounded<const uint8_t>(call, weight, "weight", op.out.cols, op.x.cols);
  op.centre = call.span<const float>(centre, "centre", op.x.cols);
  op.maps[0].bias = call.span<const float>(bias, "bias", op.out.cols);
  if (op.out.data) call.launch(op);
}

// The offsets must cover all the rows, so that each is written.
Indices read_texts(Call& call, handle tensor, const char* name, int64_t size, int64_t rows, int64_t longest) {
  const Indices offsets = call.offsets(tensor, name, size, rows, longest);
  call.require(offsets.size > 1, name, "must give at least one text");
  for (int64_t i = 1; call.can_read() && i < offsets.size; ++i) {
    call.require(offsets[i] > offsets[i - 1], name, "must give no empty text");
  }
  call.require(!call.can_read() || (offsets[0] == 0 && offsets[offsets.size - 1] == rows), name, "must cover the rows");
  return offsets;
}

void read_attention(Call& call, cpu::Attention& op, handle queries, handle keys, handle values, handle query_offsets,
                    handle key_offsets, int64_t heads, double scale, bool causal, handle seed, double p) {
  op.queries = call.matrix<const float>(queries, "queries");
  op.keys = call.matrix<const float>(keys, "keys", kAny, op.queries.cols);
  op.values = call.matrix<const float>(values, "values", op.keys.rows, op.keys.cols);
  call.require(heads > 0 && heads <= op.keys.cols && op.keys.cols % heads == 0, "heads", "must divide the width");
  call.require(scale > 0, "scale", "must be positive");
  op.query_offsets = read_texts(call, query_offsets, "query_offsets", kAny, op.queries.rows, op.queries.rows);
  op.key_offsets = read_texts(call, key_offsets, "key_offsets", op.query_offsets.size, op.keys.rows,
                              cpu::attention_keys(op.keys.cols / heads));
  op.heads = heads, op.scale = static_cast<float>(scale), op.causal = causal;
  op.dropout = call.dropout(seed, p, 0, 0);
}

void attention(Stream stream, handle out, handle queries, handle keys, handle values, handle query_offsets,
               handle key_offsets, int64_t heads, double scale, bool causal, handle seed, double p) {
  Call call("attention", stream);
  cpu::AttentionForward op{};
  read_attention(call, op, queries, keys, values, query_offsets, key_offsets, heads, scale, causal, seed, p);
  op.out = call.matrix<float>(out, "out", op.queries.rows, op.queries.cols);
  call.launch(op);
}

void attention_backward(Stream stream, handle grad_queries, handle grad_keys, handle grad_values, handle grad,
                        handle queries, handle keys, handle values, handle query_offsets, handle key_offsets,
                        int64_t heads, double scale, bool causal, handle seed, double p) {
  Call call("attention_backward", stream);
  cpu::AttentionBackward op{};
  read_attention(call, op, queries, keys, values, query_offsets, key_offsets, heads, scale, causal, seed, p);
  op.grad = call.matrix<const float>(grad, "grad", op.queries.rows, op.queries.cols);
  op.grad_queries = call.matrix<float>(grad_queries, "grad_queries", op.queries.rows, op.queries.cols);
  op.grad_keys = call.matrix<float>(grad_keys, "grad_keys", op.keys.rows, op.keys.cols);
  op.grad_values = call.matrix<float>(grad_values, "grad_values", op.keys.rows, op.keys.cols);
  call.launch(op);
}

// Each list has those of one layer after another. With `centres` the weights are rounded ones. `norms` are the weight
// and the bias of each.
void encoder_layer(Stream stream, handle out, handle work, handle x, handle offsets, const Handles& weights,
                   const Handles& biases, const Handles& centres, const Handles& norms,
                   const std::vector<double>& epsilons, const std::vector<bool>& tanh, int64_t heads) {
  Call call("encoder_layer", stream);
  const size_t count = tanh.size();
  call.require(count > 0, "tanh", "must give at least one layer");
  call.require(weights.size() == 6 * count && biases.size() == 6 * count, "weights", "and biases must be six a layer");
  call.require(centres.empty() || centres.size() == 6 * count, "centres", "must be none, or six a layer");
  call.require(norms.size() == 4 * count && epsilons.size() == 2 * count, "norms",
               "must be four a layer, with two epsilons");
  cpu::EncoderLayers op{};
  op.x = call.matrix<const float>(x, "x");
  const int64_t rows = op.x.rows, width = op.x.cols;
  call.require(heads > 0 && heads <= width && width % heads == 0, "heads", "must divide the width");
  op.out = call.matrix<float>(out, "out", rows, width);
  op.work = call.matrix<float>(work, "work", rows);
  op.offsets = read_texts(call, offsets, "offsets", kAny, rows, cpu::attention_keys(width / heads));
  std::vector<cpu::EncoderLayer> layers(count);
  for (size_t l = 0; l < count; ++l) {
    cpu::EncoderLayer& layer = layers[l];
    for (int i = 0; i < 6; ++i) {
      cpu::Map& map = layer.maps[i];
      map.bias = call.span<const float>(biases[6 * l + i], "biases", i == 4 ? kAny : width);
      const int64_t outputs = map.bias.size, terms = i == 5 ? layer.maps[4].bias.size : width;
      call.require(outputs > 0, "biases", "must not be empty");
      call.require(op.work.cols >= width + greater(3 * width, outputs), "work", "is too narrow");
      if (centres.empty()) {
        map.weights = call.matrix<const float>(weights[6 * l + i], "weights", outputs, terms);
      } else {
        map.rounded = read_rounded<const uint8_t>(call, weights[6 * l + i], "weights", outputs, terms);
        layer.centres[i] = call.span<const float>(centres[6 * l + i], "centres", terms);
      }
    }
    for (int i = 0; i < 2; ++i) {
      layer.norms[i] = {call.span<const float>(norms[4 * l + 2 * i], "norms", width),
                        call.span<const float>(norms[4 * l + 2 * i + 1], "norms", width),
                        static_cast<float>(epsilons[2 * l + i])};
    }
    layer.activation = gelu_kind(tanh[l]);
  }
  op.layers = {layers.data(), static_cast<int64_t>(count)}, op.heads = heads;
  call.launch(op);
}

// Only a hint: it changes no byte, and a refusal does no harm.
void advise_huge_pages(handle tensor) {
  Call call("advise_huge_pages", 0);
  [[maybe_unused]] const Span<int8_t> bytes = call.span<int8_t>(tensor, "bytes");
  call.require(call.can_read(), "bytes", "must be on the CPU");
#ifdef MADV_HUGEPAGE
  const std::uintptr_t skew = reinterpret_cast<std::uintptr_t>(bytes.data) % sysconf(_SC_PAGESIZE);
  madvise(bytes.data - skew, bytes.size + skew, MADV_HUGEPAGE);
#endif
}

}  // namespace

void bind_dense(py::module_& module) {
  bind_product<cpu::Product>(module, "product");
  bind_product<cpu::RoundedProduct>(module, "rounded_product");
  bind_product<cpu::ScaledProduct>(module, "scaled_product");
  bind_product<cpu::ByteProduct>(module, "byte_product");
  module.def("int8_product", int8_product);
  module.def("gelu", gelu);
  module.def("round_weights", round_weights);
  module.def("encoder_layer", encoder_layer);
  module.def("attention", attention);
  module.def("attention_backward", attention_backward);
  module.def("attention_keys", [](uint32_t head_size) { return cpu::attention_keys(head_size); });
  module.def("advise_huge_pages", advise_huge_pages);
  module.attr("FEW_ROWS") = cpu::kFewRows;
  module.attr("INT8_GROUP") = cpu::kInt8Group;
  module.attr("INT8_DEPTH") = cpu::kInt8Depth;
  module.attr("INT8_TERMS") = cpu::kInt8Terms;
  module.attr("INT8_BLOCK_BYTES") = cpu::kInt8BlockBytes;
}

}  // namespace esib
