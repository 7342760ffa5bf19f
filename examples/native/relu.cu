// A ReLU for the CPU and for CUDA, under one name. Without nvcc it builds as C++, for the CPU.
#include <opgraft/op.h>

using namespace opgraft;

void forward(Forward& call) {
  const float* x = call.input(0).data<float>();
  float* y = call.output(0).data<float>();
  for (int64_t i = 0, n = call.input(0).size(); i < n; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

void backward(Backward& call) {
  const float* x = call.input(0).data<float>();
  const float* dy = call.output_grad(0).data<float>();
  float* dx = call.input_grad(0).data<float>();
  for (int64_t i = 0, n = call.input(0).size(); i < n; ++i) dx[i] = x[i] > 0 ? dy[i] : 0;
}

#ifdef __CUDACC__
__global__ void forward_kernel(int64_t n, const float* x, float* y) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] < 0 ? 0 : x[i];
}

__global__ void backward_kernel(int64_t n, const float* x, const float* dy, float* dx) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) dx[i] = x[i] > 0 ? dy[i] : 0;
}

// Launch a thread for each element of the input, on the call's stream.
template <class Kernel, class... Pointers>
void launch(Call& call, Kernel kernel, Pointers... pointers) {
  const int64_t n = call.input(0).size(), threads = 256;
  if (n == 0) return;
  const auto stream = static_cast<cudaStream_t>(call.stream());
  kernel<<<(n + threads - 1) / threads, threads, 0, stream>>>(n, pointers...);
  const cudaError_t status = cudaGetLastError();
  require<std::runtime_error>(status == cudaSuccess, cudaGetErrorString(status));
}

void forward_cuda(Forward& call) {
  launch(call, forward_kernel, call.input(0).data<float>(), call.output(0).data<float>());
}

void backward_cuda(Backward& call) {
  launch(call, backward_kernel, call.input(0).data<float>(), call.output_grad(0).data<float>(),
         call.input_grad(0).data<float>());
}
#endif

OPGRAFT_OP(my_relu)
    .forward(forward)
    .backward(backward)
#ifdef __CUDACC__
    .forward(forward_cuda, Device::cuda)
    .backward(backward_cuda, Device::cuda)
#endif
    .pure();
