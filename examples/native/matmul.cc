// A matrix product with its gradients, in float32 and float64.
#include <opgraft/op.h>

using namespace opgraft;

namespace {

// c[n, m] += a[n, k] b[k, m]
template <class T>
void multiply(const T* a, const T* b, T* c, int64_t n, int64_t k, int64_t m) {
  for (int64_t i = 0; i < n; ++i)
    for (int64_t p = 0; p < k; ++p)
      for (int64_t j = 0; j < m; ++j) c[i * m + j] += a[i * k + p] * b[p * m + j];
}

template <class T>
const T* transposed(Call& call, const Tensor& matrix) {
  const int64_t rows = matrix.shape(0), columns = matrix.shape(1);
  const T* source = matrix.data<T>();
  T* result = call.workspace<T>(matrix.size());
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j) result[j * rows + i] = source[i * columns + j];
  return result;
}

void infer(Infer& types) {
  const Shape &a = types.input(0).shape, &b = types.input(1).shape;
  require(a.size() == 2 && b.size() == 2 && a[1] == b[0], "cannot multiply ", a, " by ", b);
  types.output(0).shape = {a[0], b[1]};
}

void forward(Forward& call) {
  const Tensor &a = call.input(0), &b = call.input(1);
  dispatch<float, double>(a.dtype(), [&](auto zero) {
    using T = decltype(zero);
    multiply(a.data<T>(), b.data<T>(), call.output(0).data<T>(), a.shape(0), a.shape(1),
             b.shape(1));
  });
}

void backward(Backward& call) {
  const Tensor &a = call.input(0), &b = call.input(1);
  const int64_t n = a.shape(0), k = a.shape(1), m = b.shape(1);
  dispatch<float, double>(a.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const T* dc = call.output_grad(0).data<T>();
    if (call.needs_grad(0))
      multiply(dc, transposed<T>(call, b), call.input_grad(0).data<T>(), n, m, k);
    if (call.needs_grad(1))
      multiply(transposed<T>(call, a), dc, call.input_grad(1).data<T>(), k, n, m);
  });
}

}  // namespace

OPGRAFT_OP(my_matmul).inputs({"a", "b"}).infer(infer).forward(forward).backward(backward).pure();
