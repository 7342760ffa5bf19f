// One request from opgraft, while the library works on it.
//
// A request is a list. Its head is the ints of `Field`; then come the attributes in the declared
// order, the given arrays and the results. Those that travel with the request are tagged `tensor`,
// the others `type`, and an input whose shape is not known yet is none.
//
//             given                                    results
//   infer     inputs
//   forward   inputs, key                              outputs, mutated inputs
//   backward  inputs, outputs, output gradients, key   input gradients
//
// The key, four uint32 in host memory, is there only for a random operator. Backward's request
// ends with ints that say which gradients are needed.
#pragma once

#include <algorithm>
#include <deque>
#include <new>
#include <typeinfo>

// Keeps a function or variable to its own library. The loader would share an inline one among all.
#define OPGRAFT_LOCAL __attribute__((visibility("hidden")))

namespace opgraft {
inline namespace v1 {
namespace detail {

enum class Phase : int64_t { describe, count, infer, forward, backward };
enum Field { kPhase, kOp, kInputs, kOutputs, kDevice, kDeviceId, kTraining };

OPGRAFT_LOCAL inline std::deque<std::pair<const char*, Op>>& declared() {
  static auto* operators = new std::deque<std::pair<const char*, Op>>;  // Outlives every thread.
  return *operators;
}

OPGRAFT_LOCAL inline Op& declare(const char* name) {
  return declared().emplace_back(name, Op()).second;
}

template <class Items>
auto& at(Items& items, int count, int i, const char* what, int first = 0) {
  require<std::logic_error>(0 <= i && i < count, "the library asked for ", what, " ", i, " of ",
                            count);
  return items[first + i];
}

struct State {
  std::shared_ptr<void> object;
  const std::type_info* type = nullptr;
};

struct Unknown {};  // Inference needs a shape that a symbol has yet to learn.

struct Frame {
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(void* block) const { ::operator delete(block, kAlignment); }
  };

  const Op& op;
  View request, head;
  void* host = nullptr;  // A function, if this call can need opgraft's help.
  State* state = nullptr;
  std::vector<Tensor> given;
  std::vector<Output> results;
  std::vector<std::unique_ptr<void, Free>> host_blocks;
  std::vector<Tensor> device_blocks;

  Frame(const Op& callee, View words) : op(callee), request(words), head(words.begin()) {}

  int inputs() const { return int(head[kInputs]); }
  int outputs() const { return int(head[kOutputs]); }
  Device device() const { return static_cast<Device>(head[kDevice]); }
  bool is(const char* flag) const {
    return std::count(op.flags_.begin(), op.flags_.end(), flag) > 0;
  }

  // Describing and inferring.

  OPGRAFT_COLD static Value list(std::initializer_list<Value> items) {
    return std::vector<Value>(items);
  }
  static const Words& words(const Value& value) { return value.words_; }

  OPGRAFT_COLD static Value describe(const char* name, const Op& op) {
    const auto kernels = [](const auto& table) {
      std::vector<Value> rows;
      for (const auto& each : table) rows.push_back(list({int64_t(each.device), !each.plain}));
      return rows;
    };
    std::vector<Value> attrs;
    for (const auto& each : op.attrs_) attrs.push_back(list({each.name, each.kind, each.fallback}));
    const Value inputs = op.count_inputs_ ? Value() : Value(op.inputs_);
    return list(
        {name, inputs, op.mutated_, attrs, op.flags_, kernels(op.forward_), kernels(op.backward_)});
  }

  OPGRAFT_COLD Value count() {
    const Attributes attributes(*this);
    return Shape{op.count_inputs_ ? op.count_inputs_(attributes) : int(op.inputs_.size()),
                 op.count_outputs_ ? op.count_outputs_(attributes) : op.outputs_};
  }

  OPGRAFT_COLD Value infer() {
    Infer types(*this);
    bool is_partial = false;
    for (View each : request.item(2)) {
      auto& input = types.inputs_.emplace_back();
      if (each.tag() == Tag::none)
        is_partial = true;
      else
        input = Type{{each.payload() + 2, each.end().words}, DType(each[0]), Storage(each[1])};
    }
    types.outputs_.resize(outputs(), inputs() ? types.inputs_[0].value_or(Type()) : Type());
    types.input_grads_.resize(inputs());
    types.output_grads_.resize(outputs());
    try {
      if (op.infer_) op.infer_(types);
    } catch (...) {
      if (!is_partial) throw;  // Dtypes and storage were guesses; the real call will object.
    }
    std::vector<Value> input_types, output_types;
    for (const auto& each : types.inputs_) input_types.push_back(each ? Value::of(*each) : Value());
    for (const Type& each : types.outputs_) output_types.push_back(Value::of(each));
    const auto codes = [](const std::vector<Storage>& storages) {
      Shape ints;
      for (Storage each : storages) ints.push_back(int64_t(each));
      return ints;
    };
    return list({input_types, output_types, codes(types.input_grads_), codes(types.output_grads_)});
  }

  // Finding the arrays.

  static void set_type(Tensor& tensor, View type) {
    tensor.dtype_ = DType(type[0]);
    tensor.storage_ = Storage(type[1]);
    tensor.shape_ = type.payload() + 2;
    tensor.ndim_ = int(type.size()) - 2;
    tensor.has_memory_ = type.tag() == Tag::tensor;
  }

  // From Python, memory comes as tensors that can be kept.
  static void take(Tensor& tensor, const TVMFFIAny*& supply) {
    const auto owner = std::make_shared<Tensor::Owner>(Tensor::Owner{tensor.shape(), {}});
    for (int i = 0; i < tensor.part_count(); ++i) {
      owner->parts.push_back(Object::share(supply++->v_ptr));
      const DLTensor& part = owner->parts.back().cell<DLTensor>();
      tensor.parts_[i] = static_cast<char*>(part.data) + part.byte_offset;
      if (i == 1) tensor.stored_ = part.shape[0];
    }
    tensor.shape_ = owner->shape.data();
    tensor.owner_ = owner;
  }

  // From a compiled region, it comes as bare pointers.
  static void take(Tensor& tensor, void**& supply) { tensor.parts_[0] = *supply++; }

  template <class Array, class Supply>
  static void read(std::vector<Array>& arrays, View types, Supply& supply) {
    size_t count = 0;
    for ([[maybe_unused]] View type : types) ++count;
    arrays.reserve(count);
    for (View type : types) {
      Tensor& tensor = arrays.emplace_back();
      set_type(tensor, type);
      if (tensor.has_memory_) take(tensor, supply);
    }
  }

  template <class... Arguments>
  OPGRAFT_COLD std::vector<Tensor> ask(const Arguments&... arguments) {
    require<std::logic_error>(host != nullptr, "this call cannot reach opgraft");
    const Value question = list({arguments...});
    const Object answer = detail::ask(host, question.words_, question.parts_);
    const auto* supply = static_cast<const TVMFFIAny*>(answer.cell<TVMFFISeqCell>().data);
    const View types = view_of(*supply++);
    std::vector<Tensor> tensors;
    read(tensors, types, supply);
    return tensors;
  }

  // Running.

  template <class Supply>
  void run(Supply supply) {
    read(given, request.item(2), supply);
    read(results, request.item(3), supply);
    for (size_t i = 0; i < results.size(); ++i) {
      Output& result = results[i];
      result.frame_ = this;
      result.index_ = int(i);
      const bool is_raw = result.has_memory_ && !result.owner_;
      if (is_raw && result.size() > 0) std::memset(result.parts_[0], 0, result.part_bytes(0));
    }
    if (Phase(head[kPhase]) == Phase::backward) return launch(op.backward_);
    for (size_t i = 0; i < op.mutated_.size(); ++i)
      results[outputs() + i].assign(given[position_of(op.mutated_[i])]);
    launch(op.forward_);
  }

  template <class Context>
  void launch(const std::vector<Kernel<Context>>& kernels) {
    Context call(*this);
    Engine engine(*this);
    for (const auto& kernel : kernels)
      if (kernel.device == device())
        return kernel.plain ? kernel.plain(call) : kernel.with_engine(call, engine);
    throw std::logic_error("there is no kernel for this device");
  }

  std::string name_of(int input) const {
    if (!op.count_inputs_) return op.inputs_[input];
    return inputs() == 1 ? "data" : "data" + std::to_string(input);
  }
  int position_of(const std::string& name) const {
    int position = 0;
    while (position < inputs() && name_of(position) != name) ++position;
    return position;
  }

  Output& mutable_input(int i) {
    at(given, inputs(), i, "input");
    const auto found = std::find(op.mutated_.begin(), op.mutated_.end(), name_of(i));
    require<std::logic_error>(found != op.mutated_.end(), "declare ", name_of(i),
                              " with mutates()");
    return results[outputs() + (found - op.mutated_.begin())];
  }

  // A gradient that is not needed costs nothing unless the kernel writes it all the same.
  Output& input_grad(int i) {
    Output& grad = at(results, inputs(), i, "input gradient");
    if (grad.has_memory_ || grad.storage_ != Storage::dense) return grad;
    if (host) {
      static_cast<Tensor&>(grad) = zeros(grad.shape(), grad.dtype_);
    } else {
      grad.parts_[0] = std::memset(workspace(grad.part_bytes(0)), 0, grad.part_bytes(0));
      grad.has_memory_ = true;
    }
    return grad;
  }

  OPGRAFT_COLD Output zeros(const Shape& shape, DType dtype) {
    Output scratch;
    static_cast<Tensor&>(scratch) = ask("zeros", Value::of({shape, dtype}))[0];
    return scratch;
  }

  void* workspace(size_t bytes) {
    if (device() != Device::cpu)
      return device_blocks.emplace_back(zeros({int64_t(bytes)}, DType::uint8)).parts_[0];
    return host_blocks.emplace_back(std::unique_ptr<void, Free>(::operator new(bytes, kAlignment)))
        .get();
  }

  void allocate(Output& output, const Shape& shape, int64_t stored) {
    const bool is_dense = output.storage_ == Storage::dense;
    if (is_dense && output.has_memory_ && shape == output.shape()) return;
    require(host != nullptr, "an output declared as ", output.shape(), " cannot be ", shape);
    static_cast<Tensor&>(output) = ask("allocate", output.index_, shape, stored)[0];
  }

  void copy(const Tensor& source, Output& target) {
    if (device() != Device::cpu) return void(ask("copy", source, target));
    for (int i = 0; i < source.part_count(); ++i)
      if (const size_t bytes = source.part_bytes(i))
        std::memmove(target.part(i), source.part(i), bytes);
  }
};

}  // namespace detail
}  // namespace v1
}  // namespace opgraft
