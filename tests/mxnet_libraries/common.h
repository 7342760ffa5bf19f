// What the test libraries share. They are written for MXNet, and know nothing of opgraft.
#pragma once

#include "mxnet/lib_api.h"

using namespace mxnet::ext;

using Strings = std::unordered_map<std::string, std::string>;
using Tensors = std::vector<MXTensor>;
using Shapes = std::vector<std::vector<unsigned int>>;
using Codes = std::vector<int>;

inline MXReturnValue fail(const std::string& reason) {
  MX_ERROR_MSG << reason << std::endl;
  return MX_FAIL;
}

inline std::string option(const Strings& strings, const std::string& key, const char* otherwise) {
  return strings.count(key) ? strings.at(key) : otherwise;
}

inline float* floats(Tensors* tensors, int position) { return (*tensors)[position].data<float>(); }

template <int kInputs, int kOutputs>
MXReturnValue takes(const Strings&, int* inputs, int* outputs) {
  *inputs = kInputs;
  *outputs = kOutputs;
  return MX_SUCCESS;
}

inline MXReturnValue all_float32(const Strings&, Codes* in, Codes* out) {
  in->assign(in->size(), kFloat32);
  out->assign(out->size(), kFloat32);
  return MX_SUCCESS;
}

inline MXReturnValue like_first(const Strings&, Shapes* in, Shapes* out) {
  const auto shape = in->at(0);
  in->assign(in->size(), shape);
  out->assign(out->size(), shape);
  return MX_SUCCESS;
}

inline MXReturnValue copy_first(const Strings&, Tensors* in, Tensors* out, const OpResource&) {
  std::copy_n(floats(in, 0), in->at(0).size(), floats(out, 0));
  return MX_SUCCESS;
}
