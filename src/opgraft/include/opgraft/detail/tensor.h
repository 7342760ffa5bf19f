// Types, tensors and the values that operators take. Include <opgraft/op.h> to get them.
#pragma once

#include <cstdio>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <type_traits>

#include "wire.h"

namespace opgraft {
inline namespace v1 {

// Python gets this as a TypeError, std::invalid_argument as a ValueError, std::out_of_range as an
// IndexError, std::bad_alloc as a MemoryError, and anything else as an MXNetError.
struct TypeError : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

// The numbers are DLPack's: its type code, then the width in bits.
// clang-format off
enum class DType : int64_t {
  int8 = 0x008, int16 = 0x010, int32 = 0x020, int64 = 0x040,
  uint8 = 0x108, uint16 = 0x110, uint32 = 0x120, uint64 = 0x140,
  float16 = 0x210, float32 = 0x220, float64 = 0x240,
  complex64 = 0x540, complex128 = 0x580,
  boolean = 0x608,
};
// clang-format on
enum class Storage : int64_t { dense, row_sparse, csr };
enum class Device : int64_t { cpu = kDLCPU, cuda = kDLCUDA };

using Shape = std::vector<int64_t>;
constexpr int64_t dynamic = -1;  // The length of an output's axis, if it depends on values.

struct Type {
  Shape shape;
  DType dtype = DType::float32;
  Storage storage = Storage::dense;
};

namespace detail {
template <class T, class = void>
constexpr bool is_complex = false;
template <class T>
constexpr bool is_complex<T, std::void_t<decltype(T().imag())>> = true;

template <class T>
constexpr int code_of() {
  static_assert(std::is_arithmetic_v<T> || is_complex<T>, "specialize opgraft::dtype_of for it");
  if (std::is_same_v<T, bool>) return kDLBool;
  if (std::is_integral_v<T>) return std::is_signed_v<T> ? kDLInt : kDLUInt;
  return is_complex<T> ? kDLComplex : kDLFloat;
}
}  // namespace detail

// The dtype whose elements are `T`. Specialize it for a half-precision type of your choice.
template <class T>
inline constexpr DType dtype_of = DType(detail::code_of<T>() << 8 | sizeof(T) * 8);

OPGRAFT_COLD inline std::string to_string(DType dtype) {
  const int code = int(dtype) >> 8, bits = int(dtype) & 0xff;
  if (code == kDLBool) return "bool";
  const char* kind = code == kDLInt     ? "int"
                     : code == kDLUInt  ? "uint"
                     : code == kDLFloat ? "float"
                                        : "complex";
  return kind + std::to_string(bits);
}
OPGRAFT_COLD inline std::string to_string(Storage storage) {
  return storage == Storage::dense ? "default" : storage == Storage::csr ? "csr" : "row_sparse";
}
OPGRAFT_COLD inline std::string to_string(const Shape& shape) {
  std::string text;
  for (int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

namespace detail {
struct Frame;

template <class T>
OPGRAFT_COLD void print(std::string& message, const T& part) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    message += part;
  } else if constexpr (std::is_floating_point_v<T>) {
    char digits[32];
    message.append(digits, std::snprintf(digits, sizeof digits, "%g", double(part)));
  } else if constexpr (std::is_integral_v<T>) {
    message += std::to_string(part);
  } else {
    message += to_string(part);
  }
}

template <class Error, class... Parts>
[[noreturn]] OPGRAFT_COLD void fail(Parts... parts) {
  std::string message;
  (print(message, parts), ...);
  throw Error(message);
}
}  // namespace detail

// Unless `condition` holds, throw an `Error` whose message is `parts`, joined: text, numbers,
// shapes, dtypes and storage types.
template <class Error = std::invalid_argument, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) detail::fail<Error>(parts...);
}

// Call `body(T{})` with the `T` among `Ts` that `dtype` stands for, or throw a TypeError.
template <class... Ts, class Body>
void dispatch(DType dtype, Body&& body) {
  if (((dtype == dtype_of<Ts> && (body(Ts{}), true)) || ...)) return;
  std::string known;
  for (DType each : {dtype_of<Ts>...}) known += (known.empty() ? "" : " or ") + to_string(each);
  throw TypeError("it takes " + known + ", not " + to_string(dtype) + "; convert with astype()");
}

// A read-only array, contiguous and in row-major order. A copy shares the memory and keeps it
// alive, so a state may hold one.
class Tensor {
 public:
  DType dtype() const { return dtype_; }
  Storage storage() const { return storage_; }
  int ndim() const { return ndim_; }
  Shape shape() const { return Shape(shape_, shape_ + ndim_); }
  int64_t shape(int axis) const {  // A negative axis counts from the end.
    require<std::out_of_range>(-ndim_ <= axis && axis < ndim_, "an array of ", ndim_,
                               " dimensions has no axis ", axis);
    return shape_[axis < 0 ? axis + ndim_ : axis];
  }
  int64_t size() const { return size_from(0); }  // Counts the zeros of a sparse array too.

  template <class T>
  const T* data() const {
    require<TypeError>(storage_ == Storage::dense, "it takes a dense array, not a ", storage_,
                       " one");
    return elements<T>();
  }

  // Sparse arrays. `stored` counts the elements of a CSR array and the rows of a row-sparse one,
  // and `indices` has that many columns or rows, ascending and without repeats.
  int64_t stored() const { return sparse().stored_; }
  template <class T>
  const T* values() const {
    return sparse().template elements<T>();
  }
  const int64_t* indices() const { return static_cast<int64_t*>(sparse().part(1)); }
  const int64_t* indptr() const {
    require<TypeError>(storage_ == Storage::csr, "it takes a csr array, not a ", storage_, " one");
    return static_cast<int64_t*>(part(2));
  }

 protected:
  friend struct detail::Frame;
  friend class Output;
  friend class Value;

  struct Owner {
    Shape shape;
    std::vector<detail::Object> parts;
  };

  int part_count() const { return int(storage_) + 1; }
  int64_t size_from(int axis) const {
    int64_t size = 1;
    for (; axis < ndim_; ++axis) size *= shape_[axis];
    return size;
  }
  size_t part_bytes(int index) const {
    if (index > 0) return sizeof(int64_t) * (index == 1 ? stored_ : shape_[0] + 1);
    const int64_t count = storage_ == Storage::dense ? size()
                          : storage_ == Storage::csr ? stored_
                                                     : stored_ * size_from(1);
    return count * (int(dtype_) & 0xff) / 8;
  }
  const Tensor& sparse() const {
    require<TypeError>(storage_ != Storage::dense, "it takes a sparse array, not a dense one");
    return *this;
  }
  void* part(int index) const {
    require<std::logic_error>(has_memory_, "a sparse or dynamic output must be allocated first");
    return parts_[index];
  }
  template <class T>
  const T* elements() const {
    require<TypeError>(dtype_ == dtype_of<T>, "it takes ", dtype_of<T>, ", not ", dtype_,
                       "; convert with astype()");
    return static_cast<const T*>(part(0));
  }

  DType dtype_ = DType::float32;
  Storage storage_ = Storage::dense;
  int ndim_ = 0;
  bool has_memory_ = false;
  const int64_t* shape_ = nullptr;
  int64_t stored_ = 0;
  void* parts_[3] = {};                 // The values, the indices and the indptr.
  std::shared_ptr<const Owner> owner_;  // Null in a compiled region, which keeps nothing.
};

// An array that the kernel writes. It starts as zeros.
class Output : public Tensor {
 public:
  Output() = default;
  Output(Output&&) = default;  // It cannot be copied, since a copy would miss `allocate`.

  template <class T>
  T* data() {
    return const_cast<T*>(Tensor::data<T>());
  }
  template <class T>
  T* values() {
    return const_cast<T*>(Tensor::values<T>());
  }
  int64_t* indices() { return const_cast<int64_t*>(Tensor::indices()); }
  int64_t* indptr() { return const_cast<int64_t*>(Tensor::indptr()); }

  // Get memory for an output with `dynamic` lengths, or for `stored` elements or rows of a sparse
  // one. Pointers taken earlier are no longer valid.
  void allocate(const Shape& shape, int64_t stored = 0);
  // Copy `source`, which has the declared type, allocating if need be.
  void assign(Tensor source);

 private:
  friend struct detail::Frame;
  detail::Frame* frame_ = nullptr;  // Null for scratch, which may outlive the call.
  int index_ = 0;                   // Among the results of the call.
};

// An argument of an operator that a kernel calls.
class Value {
 public:
  Value(std::nullptr_t = nullptr) : Value(detail::Tag::none, {}) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Value(T number)
      : Value(std::is_same_v<T, bool> ? detail::Tag::boolean : detail::Tag::integer, {0}) {
    if constexpr (std::is_floating_point_v<T>) {
      const double real = number;
      words_[0] = int64_t(detail::Tag::real);
      std::memcpy(&words_[2], &real, sizeof real);
    } else {
      words_[2] = int64_t(number);
    }
  }
  Value(const char* text) : Value(std::string(text)) {}
  OPGRAFT_COLD Value(const std::string& text)
      : Value(detail::Tag::text, detail::Words(1 + (text.size() + 7) / 8)) {
    words_[2] = int64_t(text.size());
    std::memcpy(words_.data() + 3, text.data(), text.size());
  }
  Value(DType dtype) : Value(to_string(dtype)) {}
  Value(const Shape& ints) : Value(detail::Tag::ints, ints) {}
  OPGRAFT_COLD Value(const Tensor& tensor) {
    require<std::logic_error>(tensor.owner_ != nullptr, "an output must be allocated first");
    *this = of({tensor.shape(), tensor.dtype_, tensor.storage_}, detail::Tag::tensor);
    parts_ = tensor.owner_->parts;
  }
  Value(Output& output) : Value(static_cast<const Tensor&>(output)) {
    words_[0] = int64_t(detail::Tag::output);
  }
  template <class T>
  OPGRAFT_COLD Value(const std::vector<T>& items) : Value(detail::Tag::list, {}) {
    for (const T& item : items) append(item);
  }

 private:
  friend struct detail::Frame;

  OPGRAFT_COLD Value(detail::Tag tag, const detail::Words& payload)
      : words_{int64_t(tag), int64_t(payload.size())} {
    words_.insert(words_.end(), payload.begin(), payload.end());
  }
  OPGRAFT_COLD static Value of(const Type& type, detail::Tag tag = detail::Tag::type) {
    detail::Words payload{int64_t(type.dtype), int64_t(type.storage)};
    payload.insert(payload.end(), type.shape.begin(), type.shape.end());
    return Value(tag, payload);
  }
  OPGRAFT_COLD void append(const Value& item) {
    words_.insert(words_.end(), item.words_.begin(), item.words_.end());
    words_[1] += int64_t(item.words_.size());
    parts_.insert(parts_.end(), item.parts_.begin(), item.parts_.end());
  }

  detail::Words words_;
  std::vector<detail::Object> parts_;
};

struct Keyword {
  std::string name;
  Value value;
};

}  // namespace v1
}  // namespace opgraft
