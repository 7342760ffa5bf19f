// How values cross between a library and opgraft. Nothing here is for operators' authors.
//
// Only tvm-ffi's C interface is used, so no C++ type crosses and any compiler will do. All else
// travels as 64-bit words: a tag, the length of the payload, the payload. The other half is
// _graft/native/ffi/wire.py. Libraries in the wild fix this layout: add to it, and never change it.
#pragma once

#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// Code off the path of a compiled call. Not inlining it saves seconds of every build.
#define OPGRAFT_COLD __attribute__((cold, noinline))

namespace opgraft {
inline namespace v1 {

// An operator that a kernel called has failed. Unless it is caught, Python gets the original.
struct CallError : std::runtime_error {
  using runtime_error::runtime_error;
};

namespace detail {

using Words = std::vector<int64_t>;

enum class Tag : int64_t {
  none,
  boolean,  // 0 or 1.
  integer,
  real,    // The bits of a double.
  text,    // The length in bytes, then UTF-8, padded.
  ints,    // The integers themselves.
  list,    // One value after another.
  type,    // The dtype, the storage, then the shape.
  tensor,  // Likewise. Its values, indices and indptr travel beside the words, in order.
  output,  // A tensor that the operator it is passed to may write.
};

// One encoded value, in words that something else owns.
struct View {
  const int64_t* words;

  Tag tag() const { return static_cast<Tag>(words[0]); }
  int64_t size() const { return words[1]; }
  const int64_t* payload() const { return words + 2; }
  int64_t operator[](int64_t i) const { return payload()[i]; }

  double real() const {
    double value;
    std::memcpy(&value, payload(), sizeof value);
    return value;
  }
  std::string text() const {
    return {reinterpret_cast<const char*>(payload() + 1), size_t(words[2])};
  }

  // A list can be iterated, with a view as its own iterator.
  View begin() const { return {payload()}; }
  View end() const { return {payload() + size()}; }
  View operator*() const { return *this; }
  void operator++() { *this = end(); }
  bool operator!=(View other) const { return words != other.words; }
  View item(int64_t index) const {
    View found = begin();
    while (index-- > 0) ++found;
    return found;
  }
};

// A counted reference to one of tvm-ffi's objects.
class Object {
 public:
  static Object adopt(void* handle) { return Object(handle); }
  static Object share(void* handle) {
    TVMFFIObjectIncRef(handle);
    return Object(handle);
  }
  Object(const Object& other) : handle_(other.handle_) { TVMFFIObjectIncRef(handle_); }
  Object& operator=(Object other) {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Object() { TVMFFIObjectDecRef(handle_); }

  // What follows the header of the object.
  template <class Cell>
  const Cell& cell() const {
    return *reinterpret_cast<const Cell*>(static_cast<const TVMFFIObject*>(handle_) + 1);
  }
  TVMFFIAny any() const {
    TVMFFIAny any{};
    any.type_index = TVMFFIObjectGetTypeIndex(handle_);
    any.v_ptr = handle_;
    return any;
  }

 private:
  explicit Object(void* handle) : handle_(handle) {}
  void* handle_;
};

OPGRAFT_COLD inline void check(int status) {
  if (status == 0) return;
  void* handle = nullptr;
  TVMFFIErrorMoveFromRaised(&handle);
  if (handle == nullptr) throw CallError("the call was interrupted");
  const Object error = Object::adopt(handle);
  const TVMFFIByteArray& message = error.cell<TVMFFIErrorCell>().message;
  throw CallError(std::string(message.data, message.size));
}

// Fail by tvm-ffi's convention. Its own helpers would take a backtrace, which costs a second.
OPGRAFT_COLD inline int raise(const char* kind, const char* message) {
  const TVMFFIByteArray parts[] = {
      {kind, std::strlen(kind)}, {message, std::strlen(message)}, {"", 0}};
  void* error = nullptr;
  if (TVMFFIErrorCreate(&parts[0], &parts[1], &parts[2], &error) == 0) TVMFFIErrorSetRaised(error);
  TVMFFIObjectDecRef(error);
  return -1;
}

// Words reach Python as bytes, and come from it as a tvm-ffi `Shape`, which is aligned.
inline TVMFFIAny to_bytes(const Words& words) {
  TVMFFIByteArray bytes{reinterpret_cast<const char*>(words.data()),
                        words.size() * sizeof(int64_t)};
  TVMFFIAny any{};
  check(TVMFFIBytesFromByteArray(&bytes, &any));
  return any;
}

inline View view_of(const TVMFFIAny& shape) { return {TVMFFIShapeGetCellPtr(shape.v_ptr)->data}; }

// Call `host(words, *tensors)`. It answers with an array of the same form.
OPGRAFT_COLD inline Object ask(void* host, const Words& words, const std::vector<Object>& tensors) {
  const Object bytes = Object::adopt(to_bytes(words).v_ptr);  // Too long to be stored inline.
  std::vector<TVMFFIAny> arguments{bytes.any()};
  for (const Object& tensor : tensors) arguments.push_back(tensor.any());
  TVMFFIAny answer{};
  check(TVMFFIFunctionCall(host, arguments.data(), int32_t(arguments.size()), &answer));
  return Object::adopt(answer.v_ptr);
}

}  // namespace detail
}  // namespace v1
}  // namespace opgraft
