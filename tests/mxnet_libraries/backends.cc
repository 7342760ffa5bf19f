// Two partitioners that hand elementwise operators to a small interpreter, and graph passes.
#include <cmath>
#include <fstream>
#include <map>
#include <memory>

#include "common.h"

namespace {

bool is_supported(const Node* node, const Strings& options) {
  const std::string names = option(options, "ops", "exp negative elemwise_add");
  return (" " + names + " ").find(" " + node->op + " ") != std::string::npos;
}

// With the option `log`, a file gets one line for each graph or event that the library sees.
void note(const Strings& options, const std::string& line) {
  if (options.count("log")) std::ofstream(options.at("log"), std::ios::app) << line << "\n";
}

// old_fused runs its subgraph, and adds the attribute `offset` so that a test can tell.

class Interpreter : public CustomStatefulOp {
 public:
  explicit Interpreter(const Strings& attrs)
      : graph_(Graph::fromString(attrs.at(MX_STR_SUBGRAPH_SYM_JSON))),
        offset_(std::stof(option(attrs, "offset", "0"))) {}

  MXReturnValue Forward(Tensors* in, Tensors* out, const OpResource&) override {
    for (int64_t i = 0; i < in->at(0).size(); ++i) {
      std::map<const Node*, float> values;
      size_t next_input = 0;
      for (size_t position = 0; position < graph_->size(); ++position) {
        const Node* node = graph_->getNode(position);
        auto operand = [&](int index) { return values.at(node->inputs.at(index).node); };
        if (node->op == "null") values[node] = floats(in, next_input++)[i];
        else if (node->op == "exp") values[node] = std::exp(operand(0));
        else if (node->op == "negative") values[node] = -operand(0);
        else if (node->op == "elemwise_add") values[node] = operand(0) + operand(1);
        else return fail("cannot run " + node->op);
      }
      const float extra = next_input < in->size() ? floats(in, next_input)[0] : 0;
      for (size_t k = 0; k < out->size(); ++k)
        floats(out, k)[i] = values.at(graph_->outputs[k].node) + offset_ + extra;
    }
    return MX_SUCCESS;
  }

 private:
  std::unique_ptr<Graph> graph_;
  float offset_;
};

MXReturnValue create_interpreter(const Strings& attrs, const MXContext&, const Shapes&, Codes,
                                 CustomStatefulOp** state) {
  *state = CustomStatefulOp::create<Interpreter>(attrs);
  return MX_SUCCESS;
}

// With the option `apart`, only operators whose names start alike may be together.
MXReturnValue mark(const Graph* graph, Codes* groups, const Strings& options) {
  note(options, graph->toString());
  if (options.count("fail")) return fail("marking was told to fail");
  for (size_t i = 0; i < graph->size(); ++i) {
    const Node* node = graph->getNode(i);
    if (is_supported(node, options)) groups->at(i) = options.count("apart") ? node->name[0] : -1;
  }
  return MX_SUCCESS;
}

MXReturnValue review(const Graph* graph, int id, bool* accept, const Strings& options,
                     Strings* attrs) {
  note(options, graph->toString());
  const size_t operators = graph->size() - graph->inputs.size();
  *accept = operators >= std::stoul(option(options, "least", "1"));
  float weights = 0;
  for (Node* input : graph->inputs)
    if (input->tensor && input->attrs["argName"] == "weight")
      weights += input->tensor->data<float>()[0];
  *attrs = {{"offset", option(options, "offset", "0")},
            {"id", std::to_string(id)},
            {"weights", std::to_string(int(weights))}};
  return MX_SUCCESS;
}

// Grows groups as far as it can, then keeps the first `most` operators of each.
class Selector : public CustomOpSelector {
 public:
  Selector(const Graph* graph, const Strings& options) : graph_(graph), options_(options) {}

  bool Select(int node) override { return is_supported(graph_->getNode(node), options_); }
  bool SelectInput(int, int input) override { return !options_.count("downward") && Select(input); }
  bool SelectOutput(int, int output) override { return Select(output); }

  void Filter(const Codes& candidates, Codes* keep) override {
    *keep = candidates;
    std::sort(keep->begin(), keep->end());
    keep->resize(std::min<size_t>(keep->size(), std::stoul(option(options_, "most", "99"))));
  }

 private:
  const Graph* graph_;
  Strings options_;
};

MXReturnValue create_selector(const Graph* graph, CustomOpSelector** selector,
                              const Strings& options) {
  *selector = new Selector(graph, options);
  return MX_SUCCESS;
}

void connect(Node* from, Node* to, size_t position) {
  to->inputs.resize(std::max(to->inputs.size(), position + 1));
  to->inputs[position] = {from, 0};
  from->outputs.push_back({to, static_cast<int>(position)});
}

// Folds `FullyConnected(x, w) * c` into a new weight, for layers that have no bias.
MXReturnValue fold_scale(Graph* graph, const Strings& options) {
  note(options, graph->toString());
  for (size_t i = 0, size = graph->size(); i < size; ++i) {
    Node* scale = graph->getNode(i);
    if (scale->op != "_mul_scalar") continue;
    Node* layer = scale->inputs[0].node;
    if (layer->op != "FullyConnected" || layer->inputs.size() != 2) continue;
    Node* weight = layer->inputs[1].node;
    if (!weight->tensor) return fail("the values of " + weight->name + " are needed");

    Node* folded = graph->addNode(weight->name + "_folded", "null");
    folded->alloc_arg(weight->tensor->shape, MXContext::CPU(), kFloat32);
    const float factor = std::stof(scale->attrs["scalar"]);
    for (int64_t k = 0; k < weight->tensor->size(); ++k)
      folded->tensor->data<float>()[k] = factor * weight->tensor->data<float>()[k];
    std::fill_n(weight->tensor->data<float>(), options.count("in_place"), 0.0f);
    graph->inputs.push_back(folded);
    connect(folded, layer, 1);
    scale->op = option(options, "replacement", "_copy");
    scale->attrs.clear();
  }
  return MX_SUCCESS;
}

// Gives each old_fused one more input, a parameter that holds 100.
MXReturnValue add_input(Graph* graph, const Strings&) {
  for (size_t i = 0, size = graph->size(); i < size; ++i) {
    Node* fused = graph->getNode(i);
    if (fused->op != "old_fused") continue;
    Node* extra = graph->addNode(fused->name + "_extra", "null");
    extra->alloc_arg({1}, MXContext::CPU(), kFloat32);
    extra->tensor->data<float>()[0] = 100;
    extra->attrs = {{"__shape__", "[1]"}, {"__dtype__", "0"}};
    graph->inputs.push_back(extra);
    connect(extra, fused, fused->inputs.size());
    fused->attrs[MX_STR_EXTRA_INPUTS] = "1";
  }
  return MX_SUCCESS;
}

}  // namespace

REGISTER_OP(old_fused).setIsSubgraphOp().setCreateOpState(create_interpreter, "cpu");

REGISTER_PARTITIONER(old_marks)
    .addStrategy("marks", "old_fused")
    .setSupportedOps("marks", mark)
    .setReviewSubgraph("marks", review);

REGISTER_PARTITIONER(old_selects)
    .addStrategy("selects", "old_fused")
    .setCreateSelector("selects", create_selector);

REGISTER_PASS(old_fold_scale).setBody(fold_scale);
REGISTER_PASS(old_add_input).setBody(add_input);
