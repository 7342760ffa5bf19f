// The methods of the classes in op.h, each of which is a window on the frame.
#pragma once

#include "frame.h"

namespace opgraft {
inline namespace v1 {

template <class T>
T Attributes::attr(std::string_view name) const {
  detail::View value = frame_.request.item(1).begin();
  for (const auto& each : frame_.op.attrs_) {
    if (each.name != name) {
      ++value;
      continue;
    }
    require<std::logic_error>(std::string_view(each.kind) == detail::kind_of<T>(), "the attribute ",
                              name, " is declared as ", each.kind, " but read as ",
                              detail::kind_of<T>());
    if constexpr (std::is_integral_v<T>) {
      const T narrowed = T(value[0]);
      require(int64_t(narrowed) == value[0] && (std::is_signed_v<T> || value[0] >= 0), name, "=",
              value[0], " is out of range");
      return narrowed;
    } else if constexpr (std::is_floating_point_v<T>) {
      return T(value.real());
    } else if constexpr (std::is_same_v<T, Shape>) {
      return Shape(value.payload(), value.end().words);
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      T reals;
      for (detail::View real : value) reals.push_back(real.real());
      return reals;
    } else {
      static_assert(std::is_same_v<T, std::string>, "read a string attribute as std::string");
      return value.text();
    }
  }
  throw std::logic_error("declare the attribute " + std::string(name) + " with attr()");
}

inline int Signature::num_inputs() const { return frame_.inputs(); }
inline int Signature::num_outputs() const { return frame_.outputs(); }

inline const Type& Infer::input(int i) const {
  const auto& type = detail::at(inputs_, num_inputs(), i, "input");
  if (!type) throw detail::Unknown();
  return *type;
}
inline void Infer::expect(int i, const Shape& shape) {
  auto& type = detail::at(inputs_, num_inputs(), i, "input");
  if (!type) type = Type{shape};
  require(type->shape == shape, frame_.name_of(i), " must have shape ", shape, ", not ",
          type->shape);
}
inline Type& Infer::output(int i) { return detail::at(outputs_, num_outputs(), i, "output"); }
inline Storage& Infer::input_grad(int i) {
  return detail::at(input_grads_, num_inputs(), i, "input gradient");
}
inline Storage& Infer::output_grad(int i) {
  return detail::at(output_grads_, num_outputs(), i, "output gradient");
}

inline const Tensor& Call::input(int i) const {
  return detail::at(frame_.given, num_inputs(), i, "input");
}
inline bool Call::is_training() const { return frame_.head[detail::kTraining]; }
inline int Call::device_id() const { return int(frame_.head[detail::kDeviceId]); }
inline void* Call::stream() const {
  return frame_.device() == Device::cpu ? nullptr
                                        : TVMFFIEnvGetStream(int(frame_.device()), device_id());
}
inline uint64_t Call::seed() const {
  require<std::logic_error>(frame_.is("random"), "declare the operator random() to use seed()");
  const uint32_t* key = frame_.given.back().data<uint32_t>();
  return uint64_t(key[0]) << 32 | key[1];
}
template <class T>
T* Call::workspace(int64_t count) {
  static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= 64);
  require(0 <= count && count <= INT64_MAX / int64_t(sizeof(T)), "a workspace cannot have ", count,
          " elements");
  return static_cast<T*>(frame_.workspace(count * sizeof(T)));
}
template <class T, class... Args>
T& Call::state(Args&&... args) {
  detail::State* state = frame_.state;
  require<std::logic_error>(state != nullptr, "declare the operator stateful() to use state()");
  if constexpr (std::is_constructible_v<T, Args...>) {
    if (!state->type && detail::Phase(frame_.head[detail::kPhase]) == detail::Phase::forward)
      *state = {std::make_shared<T>(std::forward<Args>(args)...), &typeid(T)};
  }
  require<std::logic_error>(state->type && *state->type == typeid(T),
                            "forward made no state of this type");
  return *static_cast<T*>(state->object.get());
}

inline Output& Forward::output(int i) {
  return detail::at(frame_.results, num_outputs(), i, "output");
}
inline Output& Forward::mutable_input(int i) { return frame_.mutable_input(i); }

inline const Tensor& Backward::output(int i) const {
  return detail::at(frame_.given, num_outputs(), i, "output", num_inputs());
}
inline const Tensor& Backward::output_grad(int i) const {
  return detail::at(frame_.given, num_outputs(), i, "output gradient",
                    num_inputs() + num_outputs());
}
inline Output& Backward::input_grad(int i) { return frame_.input_grad(i); }
inline bool Backward::needs_grad(int i) const {
  const int64_t* needed = frame_.request.item(4).payload();
  return detail::at(needed, num_inputs(), i, "input gradient");
}

inline void Output::allocate(const Shape& shape, int64_t stored) {
  require<std::logic_error>(frame_ != nullptr,
                            "only an output of the call can be allocated or assigned");
  frame_->allocate(*this, shape, stored);
}
inline void Output::assign(Tensor source) {
  require<TypeError>(source.dtype_ == dtype_ && source.storage_ == storage_,
                     "an output declared as ", storage_, " ", dtype_, " cannot be ",
                     source.storage_, " ", source.dtype_);
  allocate(source.shape(), source.stored_);
  frame_->copy(source, *this);
}

inline std::vector<Tensor> Engine::run_all(const std::string& name,
                                           const std::vector<Value>& arguments,
                                           const std::vector<Keyword>& keywords) {
  std::vector<Value> pairs;
  for (const Keyword& each : keywords)
    pairs.push_back(detail::Frame::list({each.name, each.value}));
  return frame_.ask("run", name, arguments, pairs);
}
inline Tensor Engine::run(const std::string& name, const std::vector<Value>& arguments,
                          const std::vector<Keyword>& keywords) {
  const std::vector<Tensor> outputs = run_all(name, arguments, keywords);
  require<std::logic_error>(outputs.size() == 1, name, " has ", outputs.size(),
                            " outputs; use run_all()");
  return outputs[0];
}
inline Output Engine::zeros(const Shape& shape, DType dtype) { return frame_.zeros(shape, dtype); }

}  // namespace v1
}  // namespace opgraft
