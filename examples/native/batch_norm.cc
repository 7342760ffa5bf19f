// Batch normalization of a [batch, channels] matrix. In training it updates its running
// statistics in place, and it keeps the statistics that it used for backward.
#include <opgraft/op.h>

#include <cmath>

using namespace opgraft;

namespace {

enum { kData, kGamma, kBeta, kMean, kVar };

struct Statistics {
  std::vector<double> mean, scale;  // `scale` is one over the standard deviation.
};

void infer(Infer& types) {
  const Shape& shape = types.input(kData).shape;
  require(shape.size() == 2, "data must be [batch, channels], not ", shape);
  for (int i : {kGamma, kBeta, kMean, kVar}) types.expect(i, {shape[1]});
}

void forward(Forward& call) {
  const int64_t n = call.input(kData).shape(0), channels = call.input(kData).shape(1);
  const float* x = call.input(kData).data<float>();
  const float* gamma = call.input(kGamma).data<float>();
  const float* beta = call.input(kBeta).data<float>();
  float* running_mean = call.mutable_input(kMean).data<float>();
  float* running_var = call.mutable_input(kVar).data<float>();
  float* y = call.output(0).data<float>();
  const double momentum = call.attr<double>("momentum"), eps = call.attr<double>("eps");

  Statistics& used = call.state<Statistics>();
  for (int64_t c = 0; c < channels; ++c) {
    double mean = running_mean[c], var = running_var[c];
    if (call.is_training() && n > 0) {
      mean = var = 0;
      for (int64_t i = c; i < n * channels; i += channels) mean += x[i] / double(n);
      for (int64_t i = c; i < n * channels; i += channels) var += std::pow(x[i] - mean, 2) / n;
      running_mean[c] = momentum * running_mean[c] + (1 - momentum) * mean;
      running_var[c] = momentum * running_var[c] + (1 - momentum) * var;
    }
    const double scale = 1 / std::sqrt(var + eps);
    for (int64_t i = c; i < n * channels; i += channels)
      y[i] = (x[i] - mean) * scale * gamma[c] + beta[c];
    used.mean.push_back(mean);
    used.scale.push_back(scale);
  }
}

void backward(Backward& call) {
  const int64_t n = call.input(kData).shape(0), channels = call.input(kData).shape(1);
  const float* x = call.input(kData).data<float>();
  const float* gamma = call.input(kGamma).data<float>();
  const float* dy = call.output_grad(0).data<float>();
  float* dx = call.input_grad(kData).data<float>();
  float* dgamma = call.input_grad(kGamma).data<float>();
  float* dbeta = call.input_grad(kBeta).data<float>();

  const Statistics& used = call.state<Statistics>();
  for (int64_t c = 0; c < channels; ++c) {
    const auto normalized = [&](int64_t i) { return (x[i] - used.mean[c]) * used.scale[c]; };
    double sum = 0, dot = 0;
    for (int64_t i = c; i < n * channels; i += channels) {
      sum += dy[i];
      dot += dy[i] * normalized(i);
    }
    dbeta[c] = sum;
    dgamma[c] = dot;
    for (int64_t i = c; i < n * channels; i += channels) {
      const double through_statistics = call.is_training() ? (sum + dot * normalized(i)) / n : 0;
      dx[i] = (dy[i] - through_statistics) * gamma[c] * used.scale[c];
    }
  }
}

}  // namespace

OPGRAFT_OP(my_batch_norm)
    .inputs({"data", "gamma", "beta", "running_mean", "running_var"})
    .mutates({"running_mean", "running_var"})
    .attr("momentum", 0.9)
    .attr("eps", 1e-5)
    .stateful()
    .infer(infer)
    .forward(forward)
    .backward(backward);
