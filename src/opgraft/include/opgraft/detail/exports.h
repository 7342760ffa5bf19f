// The three functions that a library exports. No exception gets past them.
#pragma once

#include "frame.h"

// Weak, since each file of the library that includes op.h defines them.
#define OPGRAFT_EXPORT extern "C" __attribute__((weak, visibility("default")))

namespace opgraft {
inline namespace v1 {
namespace detail {

// Forward returns its state as a function, which is this one with `self` set, to call for backward.
OPGRAFT_LOCAL inline int receive(void* self, const TVMFFIAny* arguments, int32_t,
                                 TVMFFIAny* result);

OPGRAFT_LOCAL inline TVMFFIAny answer(State* state, const TVMFFIAny* arguments) {
  const View request = view_of(arguments[0]), head = request.begin();
  const Phase phase = Phase(head[kPhase]);
  if (phase == Phase::describe) {
    std::vector<Value> operators;
    for (const auto& [name, op] : declared()) operators.push_back(Frame::describe(name, op));
    return to_bytes(Frame::words(operators));
  }
  Frame frame(declared().at(head[kOp]).second, request);
  if (phase == Phase::count) return to_bytes(Frame::words(frame.count()));
  if (phase == Phase::infer) return to_bytes(Frame::words(frame.infer()));

  std::unique_ptr<State> fresh;
  if (!state && frame.is("stateful")) fresh = std::make_unique<State>();
  frame.state = state ? state : fresh.get();
  frame.host = arguments[1].type_index == kTVMFFINone ? nullptr : arguments[1].v_ptr;
  frame.run(arguments + 2);
  TVMFFIAny result{};
  if (fresh) {
    const auto destroy = [](void* self) { delete static_cast<State*>(self); };
    check(TVMFFIFunctionCreate(fresh.release(), receive, destroy, &result.v_ptr));
    result.type_index = kTVMFFIFunction;
  }
  return result;
}

OPGRAFT_LOCAL inline int receive(void* self, const TVMFFIAny* arguments, int32_t,
                                 TVMFFIAny* result) {
  try {
    *result = answer(static_cast<State*>(self), arguments);
    return 0;
  } catch (const TypeError& error) {
    return raise("TypeError", error.what());
  } catch (const std::invalid_argument& error) {
    return raise("ValueError", error.what());
  } catch (const std::out_of_range& error) {
    return raise("IndexError", error.what());
  } catch (const std::bad_alloc&) {
    return raise("MemoryError", "the library ran out of memory");
  } catch (const std::exception& error) {
    return raise("RuntimeError", error.what());
  } catch (...) {
    return raise("RuntimeError", "the library threw something that is no std::exception");
  }
}

}  // namespace detail
}  // namespace v1
}  // namespace opgraft

OPGRAFT_EXPORT int32_t opgraft_abi_version() { return OPGRAFT_ABI_VERSION; }

// From Python: `opgraft_receive(request, host, *tensors)`, by tvm-ffi's calling convention.
OPGRAFT_EXPORT int __tvm_ffi_opgraft_receive(void*, const TVMFFIAny* arguments, int32_t count,
                                             TVMFFIAny* result) {
  return opgraft::detail::receive(nullptr, arguments, count, result);
}

// From a compiled region. If it fails, the call is made again from Python to get the exception.
OPGRAFT_EXPORT int32_t opgraft_entry(void** data, const int64_t* words, int64_t, int64_t) {
  using namespace opgraft::detail;
  try {
    const View request{words};
    Frame(declared()[request.begin()[kOp]].second, request).run(data);
    return 0;
  } catch (...) {
    return 1;
  }
}
