// An operator for each thing that the header offers, and for each mistake that it must catch.
#include <opgraft/op.h>

#include <atomic>
#include <complex>

using namespace opgraft;

namespace {

void copy(Forward& call) { call.output(0).assign(call.input(0)); }

void copy_back(Backward& call) { call.input_grad(0).assign(call.output_grad(0)); }

template <int64_t length>
void gives_doubles(Infer& types) {
  types.output(0) = {{length}, DType::float64};
}

void report(Output& output, std::initializer_list<double> values) {
  std::copy(values.begin(), values.end(), output.data<double>());
}

}  // namespace

OPGRAFT_OP(t_copy).sparse().forward(copy).backward(copy_back).pure();
OPGRAFT_OP(t_dense_copy).forward(copy).backward(copy_back).pure();
OPGRAFT_OP(t_no_backward).forward(copy).pure();
OPGRAFT_OP(t_unwritten).forward([](Forward&) {}).backward([](Backward&) {}).pure();
OPGRAFT_OP(t_cuda_only).forward(copy, Device::cuda);
OPGRAFT_OP(t_cuda_backward).forward(copy).backward(copy_back, Device::cuda);

OPGRAFT_OP(t_attributes)
    .inputs({})
    .attr<int>("count")
    .attr("rate", 0.5)
    .attr("flag", false)
    .attr("word", "ab")
    .attr("axes", Shape{1, 2})
    .attr("weights", std::vector<double>{})
    .infer(gives_doubles<6>)
    .forward([](Forward& call) {
      double axes = 0, weights = 0;
      for (int64_t axis : call.attr<Shape>("axes")) axes = 10 * axes + axis;
      for (double weight : call.attr<std::vector<double>>("weights")) weights += weight;
      report(call.output(0), {double(call.attr<int>("count")), call.attr<double>("rate"),
                              double(call.attr<bool>("flag")),
                              double(call.attr<std::string>("word").size()), axes, weights});
    })
    .pure();

// The inputs in reverse order.
OPGRAFT_OP(t_reversed)
    .attr<int>("count")
    .inputs([](const Attributes& given) { return given.attr<int>("count"); })
    .outputs([](const Attributes& given) { return given.attr<int>("count"); })
    .infer([](Infer& types) {
      for (int i = 0, n = types.num_inputs(); i < n; ++i) types.output(i) = types.input(n - 1 - i);
    })
    .forward([](Forward& call) {
      for (int i = 0, n = call.num_inputs(); i < n; ++i)
        call.output(i).assign(call.input(n - 1 - i));
    })
    .backward([](Backward& call) {
      for (int i = 0, n = call.num_inputs(); i < n; ++i)
        call.input_grad(i).assign(call.output_grad(n - 1 - i));
    })
    .pure();

OPGRAFT_OP(t_complex_square)
    .forward([](Forward& call) {
      using Z = std::complex<double>;
      const Z* z = call.input(0).data<Z>();
      for (int64_t i = 0; i < call.input(0).size(); ++i) call.output(0).data<Z>()[i] = z[i] * z[i];
    })
    .backward([](Backward& call) {
      using Z = std::complex<double>;
      const Z *z = call.input(0).data<Z>(), *g = call.output_grad(0).data<Z>();
      for (int64_t i = 0; i < call.input(0).size(); ++i)
        call.input_grad(0).data<Z>()[i] = g[i] * std::conj(2. * z[i]);
    })
    .pure();

// The positive elements.
OPGRAFT_OP(t_positives)
    .infer([](Infer& types) { types.output(0).shape = {dynamic}; })
    .forward([](Forward& call) {
      const float *begin = call.input(0).data<float>(), *end = begin + call.input(0).size();
      const auto is_positive = [](float x) { return x > 0; };
      call.output(0).allocate({std::count_if(begin, end, is_positive)});
      std::copy_if(begin, end, call.output(0).data<float>(), is_positive);
    })
    .backward([](Backward& call) {
      const float *x = call.input(0).data<float>(), *dy = call.output_grad(0).data<float>();
      for (int64_t i = 0; i < call.input(0).size(); ++i)
        if (x[i] > 0) call.input_grad(0).data<float>()[i] = *dy++;
    })
    .pure();

// One row of a table, whose gradient is row-sparse.
OPGRAFT_OP(t_row)
    .attr<int64_t>("row")
    .infer([](Infer& types) {
      types.output(0).shape = {types.input(0).shape[1]};
      types.input_grad(0) = Storage::row_sparse;
    })
    .forward([](Forward& call) {
      const int64_t width = call.input(0).shape(-1);
      const float* row = call.input(0).data<float>() + width * call.attr<int64_t>("row");
      std::copy_n(row, width, call.output(0).data<float>());
    })
    .backward([](Backward& call) {
      Output& grad = call.input_grad(0);
      grad.allocate(grad.shape(), 1);
      grad.indices()[0] = call.attr<int64_t>("row");
      std::copy_n(call.output_grad(0).data<float>(), grad.shape(1), grad.values<float>());
    })
    .pure();

OPGRAFT_OP(t_sparse_gradients)
    .sparse()
    .infer([](Infer& types) {
      types.input_grad(0) = types.output_grad(0) = types.input(0).storage;
    })
    .forward(copy)
    .backward(copy_back);

// Adds the data to a running total, and returns the total from before.
OPGRAFT_OP(t_accumulate)
    .inputs({"data", "total"})
    .mutates({"total"})
    .infer([](Infer& types) { types.expect(1, types.input(0).shape); })
    .forward([](Forward& call) {
      for (int64_t i = 0; i < call.input(0).size(); ++i)
        call.mutable_input(1).data<float>()[i] += call.input(0).data<float>()[i];
      call.output(0).assign(call.input(1));
    })
    .pure();

namespace {
float noise(Call& call) { return 1 + float(call.seed() % 4096) / 4096; }

void scale(const Tensor& x, float factor, Output& y) {
  for (int64_t i = 0; i < x.size(); ++i) y.data<float>()[i] = factor * x.data<float>()[i];
}

std::atomic<int> living, runs;

struct Kept {
  explicit Kept(Tensor x) : x(x) { ++living; }
  ~Kept() { --living; }
  Tensor x;
};
}  // namespace

OPGRAFT_OP(t_noisy)
    .random()
    .forward([](Forward& call) { scale(call.input(0), noise(call), call.output(0)); })
    .backward([](Backward& call) { scale(call.output_grad(0), noise(call), call.input_grad(0)); })
    .pure();

// Its "gradient" is the input that the state kept.
OPGRAFT_OP(t_keeps)
    .stateful()
    .forward([](Forward& call) { call.output(0).assign(call.state<Kept>(call.input(0)).x); })
    .backward([](Backward& call) { call.input_grad(0).assign(call.state<Kept>().x); });

// The living states, its own runs so far, and the mode.
OPGRAFT_OP(t_census).infer(gives_doubles<3>).forward([](Forward& call) {
  report(call.output(0), {double(living), double(++runs), double(call.is_training())});
});

// Which kernel ran and what it was given.
template <Device device>
void where(Forward& call) {
  char* block = call.workspace<char>(100);
  std::fill_n(block, 100, 1);
  report(call.output(0), {double(device), double(call.device_id()), double(intptr_t(call.stream())),
                          double(block[99]), double(call.seed() != 0)});
  call.output(1).assign(call.input(0));
}
OPGRAFT_OP(t_where)
    .outputs(2)
    .random()
    .infer(gives_doubles<5>)
    .forward(where<Device::cpu>)
    .forward(where<Device::cuda>, Device::cuda);

OPGRAFT_OP(t_rejects_negatives)
    .forward([](Forward& call) {
      const float first = call.input(0).data<float>()[0];
      require(first >= 0, "got ", first);
      copy(call);
    })
    .backward([](Backward& call) {
      require<std::runtime_error>(call.output_grad(0).data<float>()[0] >= 0, "backward objects");
      copy_back(call);
    })
    .pure();

OPGRAFT_OP(t_calls)
    .attr<std::string>("op")
    .sparse()
    .forward([](Forward& call, Engine& engine) {
      call.output(0).assign(engine.run(call.attr<std::string>("op"), {call.input(0)}));
    })
    .pure();

OPGRAFT_OP(t_catches).attr<std::string>("op").forward([](Forward& call, Engine& engine) {
  try {
    engine.run(call.attr<std::string>("op"), {call.input(0)});
  } catch (const CallError&) {
    call.output(0).assign(engine.run("negative", {call.input(0)}));
  }
});

// Every kind of argument, several outputs, and scratch that changes after it was passed.
OPGRAFT_OP(t_arguments)
    .infer([](Infer& types) { types.output(0) = {{dynamic, dynamic}, DType::float64}; })
    .forward([](Forward& call, Engine& engine) {
      Output scratch = engine.zeros({call.input(0).size()});
      scratch.data<float>()[0] = 7;
      const Tensor sevens = engine.run("np.reshape", {scratch, call.input(0).shape()});
      scratch.data<float>()[0] = 8;
      const Tensor both =
          engine.run("np.concatenate", {std::vector<Tensor>{call.input(0), sevens}});
      const std::vector<Tensor> halves = engine.run_all("np.split", {both, 2});
      const Tensor sum = engine.run("np.add", {halves[0], halves[1]});
      const Tensor clipped = engine.run("np.clip", {sum, nullptr, 7.5});
      call.output(0).assign(engine.run("cast", {clipped}, {{"dtype", DType::float64}}));
    });

OPGRAFT_OP(t_passes_total)
    .inputs({"data", "total"})
    .mutates({"total"})
    .attr("writable", true)
    .forward([](Forward& call, Engine& engine) {
      const Value total =
          call.attr<bool>("writable") ? Value(call.mutable_input(1)) : call.input(1);
      call.output(0).assign(engine.run("t_accumulate", {call.input(0), total}));
    });

OPGRAFT_OP(t_fails)
    .attr<std::string>("how")
    .infer([](Infer& types) {
      const std::string how = types.attr<std::string>("how");
      if (how == "infer") throw std::invalid_argument("no such shape");
      if (how == "negative length") types.output(0).shape = {-2};
      if (how == "unallocated" || how == "used early" || how == "rank")
        types.output(0).shape = {dynamic};
      if (how == "bad index") types.output(0).storage = Storage::row_sparse;
      if (how == "csr vector") types.output(0).storage = Storage::csr;
    })
    .forward([](Forward& call) {
      const std::string how = call.attr<std::string>("how");
      if (how == "runtime") throw std::runtime_error("it broke");
      if (how == "range") call.input(0).shape(5);
      if (how == "memory") throw std::bad_alloc();
      if (how == "integer") throw 3;
      if (how == "input") call.input(1);
      if (how == "attribute") call.attr<int>("absent");
      if (how == "kind") call.attr<int>("how");
      if (how == "seed") call.seed();
      if (how == "state") call.state<int>();
      if (how == "mutation") call.mutable_input(0);
      if (how == "dense") call.input(0).indices();
      if (how == "workspace") call.workspace<double>(-1);
      if (how == "used early") call.output(0).data<float>();
      if (how == "rank" || how == "resized") call.output(0).allocate({2, 2});
      if (how == "bad index") {
        call.output(0).allocate(call.input(0).shape(), 1);
        call.output(0).indices()[0] = 99;
      }
    });
