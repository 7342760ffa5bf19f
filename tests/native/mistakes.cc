// A library that must not load. The environment says why, so that one build serves every test.
#include <opgraft/op.h>

#include <cstdlib>

using namespace opgraft;

static void nothing(Forward&) {}

OPGRAFT_OP(t_innocent).forward(nothing);

static const bool declared = [] {
  const std::string mistake = std::getenv("MISTAKE");
  Op& op = detail::declare(mistake == "taken"   ? "dot"
                           : mistake == "twice" ? "t_innocent"
                                                : "t_guilty");
  if (mistake != "no forward") op.forward(nothing);
  if (mistake == "two kernels") op.forward(nothing);
  if (mistake == "stray") op.mutates({"total"});
  if (mistake == "clash") op.attr("data", 1);
  if (mistake == "reserved") op.attr("out", 1);
  return true;
}();
