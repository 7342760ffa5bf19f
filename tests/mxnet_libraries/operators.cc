// One small operator for each thing that the ABI offers.
#include <algorithm>
#include <random>

#include "common.h"

// old_scale(x, weight, shift) = x * weight + shift, with one weight to a column. Like most
// libraries it reads its attribute with calls that throw.

MXReturnValue scale_shape(const Strings&, Shapes* in, Shapes* out) {
  if (in->at(0).size() != 2) return fail("x must be a matrix");
  in->at(1) = {in->at(0)[1]};
  out->at(0) = in->at(0);
  return MX_SUCCESS;
}

MXReturnValue scale_forward(const Strings& attrs, Tensors* in, Tensors* out, const OpResource&) {
  const float shift = std::stof(attrs.at("shift"));
  for (int64_t i = 0; i < in->at(0).size(); ++i)
    floats(out, 0)[i] = floats(in, 0)[i] * floats(in, 1)[i % in->at(1).size()] + shift;
  return MX_SUCCESS;
}

// It ends by using everything that it was given as scratch space.
MXReturnValue scale_backward(const Strings&, Tensors* in, Tensors* out, const OpResource&) {
  const int64_t columns = in->at(2).size();
  std::fill_n(floats(out, 1), columns, 0.0f);
  for (int64_t i = 0; i < in->at(0).size(); ++i) {
    floats(out, 0)[i] = floats(in, 0)[i] * floats(in, 2)[i % columns];
    floats(out, 1)[i % columns] += floats(in, 0)[i] * floats(in, 1)[i];
  }
  for (MXTensor& tensor : *in) std::fill_n(tensor.data<float>(), tensor.size(), -99.0f);
  return MX_SUCCESS;
}

REGISTER_OP(old_scale)
    .setParseAttrs(takes<2, 1>)
    .setInferType(all_float32)
    .setInferShape(scale_shape)
    .setForward(scale_forward, "cpu")
    .setBackward(scale_backward, "cpu");

// old_spread(x) = x sorted downward - x sorted upward, each in a workspace of its own.

MXReturnValue spread_forward(const Strings&, Tensors* in, Tensors* out, const OpResource& res) {
  const int64_t size = in->at(0).size();
  auto* up = static_cast<float*>(res.alloc_cpu(size * sizeof(float)));
  auto* down = static_cast<float*>(res.alloc_cpu(size * sizeof(float)));
  std::partial_sort_copy(floats(in, 0), floats(in, 0) + size, up, up + size);
  if (size > 0 && up[0] < 0) return fail("the least value is " + std::to_string(int(up[0])));
  std::reverse_copy(up, up + size, down);
  for (int64_t i = 0; i < size; ++i) floats(out, 0)[i] = down[i] - up[i];
  return MX_SUCCESS;
}

REGISTER_OP(old_spread)
    .setParseAttrs(takes<1, 1>)
    .setInferType(all_float32)
    .setInferShape(like_first)
    .setForward(spread_forward, "cpu");

// old_cube(x) -> (x^3, the number of states alive). Backward reads forward's own tensor.

class Cube : public CustomStatefulOp {
 public:
  Cube() { ++alive_; }
  ~Cube() override { --alive_; }

  MXReturnValue Forward(Tensors* in, Tensors* out, const OpResource&) override {
    x_ = floats(in, 0);
    for (int64_t i = 0; i < in->at(0).size(); ++i) floats(out, 0)[i] = x_[i] * x_[i] * x_[i];
    floats(out, 1)[0] = alive_;
    return MX_SUCCESS;
  }

  MXReturnValue Backward(Tensors* in, Tensors* out, const OpResource&) override {
    for (int64_t i = 0; i < out->at(0).size(); ++i)
      floats(out, 0)[i] = floats(in, 0)[i] * 3 * x_[i] * x_[i];
    return MX_SUCCESS;
  }

 private:
  static inline int alive_ = 0;
  const float* x_ = nullptr;
};

REGISTER_OP(old_cube)
    .setParseAttrs(takes<1, 2>)
    .setInferType(all_float32)
    .setInferShape([](const Strings&, Shapes* in, Shapes* out) {
      *out = {in->at(0), {1}};
      return MX_SUCCESS;
    })
    .setCreateOpState(
        [](const Strings&, const MXContext&, const Shapes&, Codes, CustomStatefulOp** state) {
          *state = CustomStatefulOp::create<Cube>();
          return MX_SUCCESS;
        },
        "cpu");

// old_tally(x, total, steps): adds x to total and returns x * total. Backward counts in steps, and
// takes the total for a constant.

MXReturnValue tally_forward(const Strings&, Tensors* in, Tensors* out, const OpResource&) {
  for (int64_t i = 0; i < in->at(0).size(); ++i)
    floats(out, 0)[i] = floats(in, 0)[i] * (floats(in, 1)[i] += floats(in, 0)[i]);
  return MX_SUCCESS;
}

MXReturnValue tally_backward(const Strings&, Tensors* in, Tensors* out, const OpResource&) {
  for (int64_t i = 0; i < in->at(0).size(); ++i) {
    floats(out, 0)[i] = floats(in, 0)[i] * floats(in, 2)[i];
    floats(in, 3)[i] += 1;
  }
  return MX_SUCCESS;
}

REGISTER_OP(old_tally)
    .setParseAttrs(takes<3, 1>)
    .setInferType(all_float32)
    .setInferShape(like_first)
    .setMutateInputs([](const Strings&, Codes* positions) {
      *positions = {1, 2};
      return MX_SUCCESS;
    })
    .setForward(tally_forward, "cpu")
    .setBackward(tally_backward, "cpu");

// old_double(x) = 2 * x, in x's storage. With `corrupt`, an index is out of range.

MXReturnValue twice(MXTensor& from, MXTensor& to, const OpResource& res, bool corrupt) {
  const float* x = from.data<float>();
  float* y = to.data<float>();
  int64_t size = from.size();
  if (from.stype != kDefaultStorage) {
    MXSparse *source = from.data<MXSparse>(), *target = to.data<MXSparse>();
    const int64_t pointers = from.stype == kCSRStorage ? source->indptr_len : 0;
    res.alloc_sparse(target, 0, source->indices_len, pointers);
    std::copy_n(source->indices, source->indices_len, target->indices);
    std::copy_n(source->indptr, pointers, target->indptr);
    if (corrupt) target->indices[source->indices_len - 1] = 1000;
    x = static_cast<float*>(source->data);
    y = static_cast<float*>(target->data);
    size = source->data_len;
  }
  for (int64_t i = 0; i < size; ++i) y[i] = 2 * x[i];
  return MX_SUCCESS;
}

MXReturnValue double_either(const Strings& attrs, Tensors* in, Tensors* out, const OpResource& res) {
  return twice(in->at(0), out->at(0), res, attrs.count("corrupt"));
}

MXReturnValue double_storage(const Strings& attrs, Codes* in, Codes* out) {
  if (attrs.count("only_csr") && in->at(0) != kCSRStorage) return fail("only csr will do");
  out->at(0) = in->at(0);
  return MX_SUCCESS;
}

REGISTER_OP(old_double)
    .setParseAttrs(takes<1, 1>)
    .setInferType(all_float32)
    .setInferSType(double_storage)
    .setInferShape(like_first)
    .setForward(double_either, "cpu")
    .setBackward(double_either, "cpu");

// old_normal(count): standard normal draws, from each of the host's generators in turn.

MXReturnValue normal_forward(const Strings&, Tensors*, Tensors* out, const OpResource& res) {
  for (int64_t i = 0; i < out->at(0).size(); ++i) {
    mx_cpu_rand_t& generator = res.get_cpu_rand_states()[i % MX_NUM_CPU_RANDOM_STATES];
    floats(out, 0)[i] = std::normal_distribution<float>()(generator);
  }
  return MX_SUCCESS;
}

REGISTER_OP(old_normal)
    .setParseAttrs(takes<0, 1>)
    .setInferType(all_float32)
    .setInferShape([](const Strings& attrs, Shapes*, Shapes* out) {
      out->at(0) = {static_cast<unsigned int>(std::stoi(attrs.at("count")))};
      return MX_SUCCESS;
    })
    .setForward(normal_forward, "cpu");

REGISTER_OP(old_gpu_only)
    .setParseAttrs(takes<1, 1>)
    .setInferType(all_float32)
    .setInferShape(like_first)
    .setForward(copy_first, "gpu");

// old_through_gpu(x, copy, stream): a copy of x by way of the workspace, and the last random state.
// `copy` is the address of a function like memmove for the GPU's memory.

MXReturnValue through_gpu(const Strings& attrs, Tensors* in, Tensors* out, const OpResource& res) {
  const auto number = [&](const char* key) { return std::stoull(attrs.at(key)); };
  const auto copy = reinterpret_cast<void (*)(void*, const void*, size_t)>(number("copy"));
  const MXContext& context = in->at(0).ctx;
  if (context.dev_type != "gpu" || context.dev_id != int(number("id"))) return fail("wrong device");
  if (size_t(res.get_cuda_stream()) != number("stream")) return fail("wrong stream");
  const int bytes = in->at(0).size() * sizeof(float), state = 64;
  void* workspace = res.alloc_gpu(bytes);
  copy(workspace, floats(in, 0), bytes);
  copy(floats(out, 0), workspace, bytes);
  const char* states = reinterpret_cast<const char*>(res.get_gpu_rand_states());
  copy(floats(out, 1), states + (MX_NUM_GPU_RANDOM_STATES - 1) * state, state);
  return MX_SUCCESS;
}

REGISTER_OP(old_through_gpu)
    .setParseAttrs(takes<1, 2>)
    .setInferType(all_float32)
    .setInferShape([](const Strings&, Shapes* in, Shapes* out) {
      *out = {in->at(0), {16}};
      return MX_SUCCESS;
    })
    .setForward(through_gpu, "gpu")
    .setBackward([](const Strings& attrs, Tensors* in, Tensors* out, const OpResource&) {
      reinterpret_cast<void (*)(void*, const void*, size_t)>(std::stoull(attrs.at("copy")))(
          floats(out, 0), floats(in, 0), out->at(0).size() * sizeof(float));
      return MX_SUCCESS;
    }, "gpu");

MXReturnValue initialize(int version) {
  return version >= 10900 ? MX_SUCCESS : fail("MXNet 1.9 or later is needed");
}
