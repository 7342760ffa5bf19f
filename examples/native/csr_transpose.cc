// The transpose of a CSR matrix, as a CSR matrix.
#include <opgraft/op.h>

#include <algorithm>
#include <numeric>

using namespace opgraft;

namespace {

void infer(Infer& types) {
  const Type& x = types.input(0);
  require<TypeError>(x.storage == Storage::csr,
                     "it takes a csr matrix; convert with tostype('csr')");
  types.output(0).shape = {x.shape[1], x.shape[0]};
}

// A counting sort by column. Rows are visited in order, so the new indices come out sorted.
void forward(Forward& call) {
  const Tensor& x = call.input(0);
  Output& y = call.output(0);
  y.allocate(y.shape(), x.stored());

  const int64_t rows = x.shape(0), columns = x.shape(1);
  const int64_t *x_indptr = x.indptr(), *x_indices = x.indices();
  int64_t *y_indptr = y.indptr(), *y_indices = y.indices();
  for (int64_t p = 0; p < x.stored(); ++p) ++y_indptr[x_indices[p] + 1];
  std::partial_sum(y_indptr, y_indptr + columns + 1, y_indptr);

  int64_t* next = call.workspace<int64_t>(columns);
  std::copy_n(y_indptr, columns, next);
  dispatch<float, double>(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const T* x_values = x.values<T>();
    T* y_values = y.values<T>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t p = x_indptr[row]; p < x_indptr[row + 1]; ++p) {
        const int64_t q = next[x_indices[p]]++;
        y_indices[q] = row;
        y_values[q] = x_values[p];
      }
    }
  });
}

// Gradients are dense unless `infer` says otherwise.
void backward(Backward& call, Engine& engine) {
  call.input_grad(0).assign(engine.run("transpose", {call.output_grad(0)}));
}

}  // namespace

OPGRAFT_OP(my_csr_transpose).sparse().infer(infer).forward(forward).backward(backward).pure();
