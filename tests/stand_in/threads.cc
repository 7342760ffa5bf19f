// Runs a grid on the host. The threads of a block are fibers, each of which runs to its next barrier.
#include <ucontext.h>

#include <vector>

struct Index {
  unsigned x;
};
using Entry = void (*)(const long long*);

namespace {

struct Fiber {
  ucontext_t context;
  bool has_ended;
  char stack[1 << 15];
};
std::vector<Fiber> fibers;
ucontext_t scheduler;
Entry kernel;
const long long* arguments;

}  // namespace

extern "C" {

Index threadIdx, blockIdx, gridDim;

void __syncthreads() { swapcontext(&fibers[threadIdx.x].context, &scheduler); }

static void run_thread() {
  kernel(arguments);
  fibers[threadIdx.x].has_ended = true;
}

// Whether all threads met at every barrier. They take turns in both orders, to bring out races.
static bool run_block(unsigned threads) {
  for (Fiber& fiber : fibers) {
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.context.uc_link = &scheduler;
    fiber.has_ended = false;
    makecontext(&fiber.context, run_thread, 0);
  }
  for (unsigned round = blockIdx.x, ended = 0;; ++round) {
    for (unsigned turn = 0; turn < threads; ++turn) {
      threadIdx.x = round % 3 ? turn : threads - 1 - turn;
      swapcontext(&scheduler, &fibers[threadIdx.x].context);
      ended += fibers[threadIdx.x].has_ended;
    }
    if (ended) return ended == threads;
  }
}

// Returns 1 if a block diverged.
int launch(Entry entry, const long long* words, unsigned blocks, unsigned threads, int has_barriers) {
  kernel = entry, arguments = words, gridDim.x = blocks;
  fibers.resize(threads);
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (has_barriers && !run_block(threads)) return 1;
    if (!has_barriers)
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) entry(words);
  }
  return 0;
}
}
