// Operators for opgraft, in C++17 and CUDA. The manual is docs/native.md.
//
//   void twice(opgraft::Forward& call) {
//     const float* x = call.input(0).data<float>();
//     float* y = call.output(0).data<float>();
//     for (int64_t i = 0, n = call.input(0).size(); i < n; ++i) y[i] = 2 * x[i];
//   }
//   OPGRAFT_OP(twice).forward(twice).pure();
//
// Any number of a library's files may include this header and declare operators.
#pragma once

#include <optional>

#include "detail/tensor.h"

#define OPGRAFT_ABI_VERSION 1

// Declare an operator, at namespace scope. Follow it with the methods of `Op`.
#define OPGRAFT_OP(name) \
  [[maybe_unused]] static const ::opgraft::Op& opgraft_op_##name = ::opgraft::detail::declare(#name)

namespace opgraft {
inline namespace v1 {

class Attributes {
 public:
  // `T` is of the declared kind: bool, an integer, a floating-point type, std::string, Shape or
  // std::vector<double>.
  template <class T>
  T attr(std::string_view name) const;

 protected:
  friend struct detail::Frame;
  explicit Attributes(detail::Frame& frame) : frame_(frame) {}
  Attributes(const Attributes&) = delete;
  detail::Frame& frame_;
};

// What inference and kernels have in common.
class Signature : public Attributes {
 public:
  int num_inputs() const;
  int num_outputs() const;

 protected:
  using Attributes::Attributes;
};

// Inference, which runs once for each combination of attributes and input types.
class Infer : public Signature {
 public:
  // If a symbol does not know this input's shape yet, inference stops here and is run again later.
  const Type& input(int i) const;
  // Check an input's shape or, for a weight that has none yet, settle it.
  void expect(int i, const Shape& shape);
  // It starts as the type of the first input.
  Type& output(int i);
  // How backward gives and gets each gradient. They start as dense.
  Storage& input_grad(int i);
  Storage& output_grad(int i);

 private:
  friend struct detail::Frame;
  using Signature::Signature;
  std::vector<std::optional<Type>> inputs_;
  std::vector<Type> outputs_;
  std::vector<Storage> input_grads_, output_grads_;
};

// What forward and backward have in common.
class Call : public Signature {
 public:
  // An input as it was passed to forward, before any mutation.
  const Tensor& input(int i) const;
  bool is_training() const;  // As it was in forward.
  uint64_t seed() const;     // Needs `random()`. Backward gets the seed of its forward.

  // Uninitialized memory on the call's device, aligned to 64 bytes, until the kernel returns.
  template <class T>
  T* workspace(int64_t count);
  // Needs `stateful()`. Forward's first use constructs it from `args`, and backward gets the same
  // object. It is destroyed when no backward can need it any more.
  template <class T, class... Args>
  T& state(Args&&... args);

  int device_id() const;
  void* stream() const;  // The cudaStream_t to launch on; null on the CPU.

 protected:
  using Signature::Signature;
};

class Forward : public Call {
 public:
  Output& output(int i);
  // Input `i`, which `mutates` names. What it holds on return is written to the caller's array.
  Output& mutable_input(int i);

 private:
  using Call::Call;
};

class Backward : public Call {
 public:
  const Tensor& output(int i) const;
  const Tensor& output_grad(int i) const;  // Zeros for an output that was not used.
  Output& input_grad(int i);
  bool needs_grad(int i) const;  // If not, whatever is written to `input_grad(i)` is dropped.

 private:
  using Call::Call;
};

// Calls other operators. A kernel gets one by taking `Engine&` as a second parameter, and must
// use it on its own thread.
class Engine {
 public:
  // `name` is a name in `nd`, such as "dot" or "linalg.gemm2", a path such as "np.sum" or
  // "npx.softmax", or the name of a Python or native operator.
  Tensor run(const std::string& name, const std::vector<Value>& arguments,
             const std::vector<Keyword>& keywords = {});
  // The same, for an operator with any number of outputs.
  std::vector<Tensor> run_all(const std::string& name, const std::vector<Value>& arguments,
                              const std::vector<Keyword>& keywords = {});
  // A dense array to fill and pass to `run`.
  Output zeros(const Shape& shape, DType dtype = DType::float32);

 private:
  friend struct detail::Frame;
  explicit Engine(detail::Frame& frame) : frame_(frame) {}
  Engine(const Engine&) = delete;
  detail::Frame& frame_;
};

namespace detail {
// The name by which opgraft knows an attribute of type `T`.
template <class T>
constexpr const char* kind_of() {
  if constexpr (std::is_same_v<T, bool>)
    return "bool";
  else if constexpr (std::is_integral_v<T>)
    return "int";
  else if constexpr (std::is_floating_point_v<T>)
    return "float";
  else if constexpr (std::is_same_v<T, Shape>)
    return "ints";
  else if constexpr (std::is_same_v<T, std::vector<double>>)
    return "floats";
  else {
    static_assert(std::is_convertible_v<T, std::string>, "an attribute cannot have this type");
    return "string";
  }
}

template <class Context>
struct Kernel {
  Device device;
  void (*plain)(Context&);
  void (*with_engine)(Context&, Engine&);
};
}  // namespace detail

// The declaration of an operator. Only `forward` is required. Mistakes are reported on loading.
class Op {
 public:
  using Count = int (*)(const Attributes&);

  // By default there is one input, "data", and one output.
  Op& inputs(std::initializer_list<const char*> names) {
    inputs_.assign(names.begin(), names.end());
    return *this;
  }
  // As many as the attributes say, named data0, data1 and so on.
  Op& inputs(Count count) {
    count_inputs_ = count;
    return *this;
  }
  Op& outputs(int count) {
    outputs_ = count;
    return *this;
  }
  Op& outputs(Count count) {
    count_outputs_ = count;
    return *this;
  }
  // The inputs that forward writes to. A symbol lists them as auxiliary states.
  Op& mutates(std::initializer_list<const char*> names) {
    mutated_.assign(names.begin(), names.end());
    return *this;
  }

  // An attribute that every call must give, and one that has a default.
  template <class T>
  Op& attr(const char* name) {
    attrs_.push_back({name, detail::kind_of<T>(), nullptr});
    return *this;
  }
  template <class T>
  Op& attr(const char* name, T fallback) {
    attrs_.push_back({name, detail::kind_of<T>(), fallback});
    return *this;
  }

  // Without a rule, each output has the type of the first input.
  Op& infer(void (*rule)(Infer&)) {
    infer_ = rule;
    return *this;
  }

  Op& forward(void (*kernel)(Forward&), Device device = Device::cpu) {
    forward_.push_back({device, kernel, nullptr});
    return *this;
  }
  Op& forward(void (*kernel)(Forward&, Engine&), Device device = Device::cpu) {
    forward_.push_back({device, nullptr, kernel});
    return *this;
  }
  Op& backward(void (*kernel)(Backward&), Device device = Device::cpu) {
    backward_.push_back({device, kernel, nullptr});
    return *this;
  }
  Op& backward(void (*kernel)(Backward&, Engine&), Device device = Device::cpu) {
    backward_.push_back({device, nullptr, kernel});
    return *this;
  }

  // The kernels' results depend on nothing but the call, and they do nothing else. They may be
  // merged, dropped, repeated, and run on any thread straight from compiled code.
  Op& pure() {
    flags_.push_back("pure");
    return *this;
  }
  // The kernels take sparse inputs. Otherwise those are made dense first.
  Op& sparse() {
    flags_.push_back("sparse");
    return *this;
  }
  // The kernels use `Call::state`, or `Call::seed`.
  Op& stateful() {
    flags_.push_back("stateful");
    return *this;
  }
  Op& random() {
    flags_.push_back("random");
    return *this;
  }

 private:
  friend struct detail::Frame;
  friend class Attributes;

  struct Attribute {
    std::string name;
    const char* kind;
    Value fallback;  // None if it is required.
  };

  std::vector<std::string> inputs_{"data"}, mutated_, flags_;
  int outputs_ = 1;
  Count count_inputs_ = nullptr, count_outputs_ = nullptr;
  std::vector<Attribute> attrs_;
  void (*infer_)(Infer&) = nullptr;
  std::vector<detail::Kernel<Forward>> forward_;
  std::vector<detail::Kernel<Backward>> backward_;
};

}  // namespace v1
}  // namespace opgraft

#include "detail/exports.h"
#include "detail/methods.h"
