// A library with one good operator, and the fault that the environment variable FAULT names.
#include "common.h"

CustomOp& add_operator(const char* name) {
  return Registry<CustomOp>::get()->add(name).setParseAttrs(takes<1, 1>).setInferType(all_float32);
}

MXReturnValue initialize(int) {
  const std::string fault = std::getenv("FAULT");
  add_operator("old_innocent").setInferShape(like_first).setForward(copy_first, "cpu");
  if (fault == "refuses") return fail("this host will not do");
  if (fault == "throws") throw 42;
  if (fault == "incomplete") add_operator("old_shapeless").setForward(copy_first, "cpu");
  if (fault == "strategy") Registry<CustomPartitioner>::get()->add("old_idle").addStrategy("s", "x");
  if (fault.rfind("name ", 0) == 0)
    add_operator(std::getenv("FAULT") + 5).setInferShape(like_first).setForward(copy_first, "cpu");
  return MX_SUCCESS;
}
