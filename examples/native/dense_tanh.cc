// tanh(data weight^T + bias), with nothing but calls of built-in operators.
#include <opgraft/op.h>

using namespace opgraft;

namespace {

void infer(Infer& types) {
  const Shape& shape = types.input(0).shape;
  const int64_t units = types.attr<int64_t>("units");
  require(shape.size() == 2, "data must be a matrix, not ", shape);
  types.expect(1, {units, shape[1]});
  types.expect(2, {units});
  types.output(0).shape = {shape[0], units};
}

void forward(Forward& call, Engine& engine) {
  const Tensor sum = engine.run("FullyConnected", {call.input(0), call.input(1), call.input(2)},
                                {{"num_hidden", call.attr<int64_t>("units")}});
  call.output(0).assign(engine.run("tanh", {sum}));
}

void backward(Backward& call, Engine& engine) {
  const Tensor slope = engine.run("np.subtract", {1, engine.run("square", {call.output(0)})});
  const Tensor grad = engine.run("np.multiply", {call.output_grad(0), slope});
  if (call.needs_grad(0)) call.input_grad(0).assign(engine.run("dot", {grad, call.input(1)}));
  call.input_grad(1).assign(engine.run("dot", {grad, call.input(0)}, {{"transpose_a", true}}));
  call.input_grad(2).assign(engine.run("sum", {grad}, {{"axis", 0}}));
}

}  // namespace

OPGRAFT_OP(my_dense_tanh)
    .inputs({"data", "weight", "bias"})
    .attr<int64_t>("units")
    .infer(infer)
    .forward(forward)
    .backward(backward)
    .pure();
