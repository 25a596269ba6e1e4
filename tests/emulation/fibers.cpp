// Runs CUDA source on the host: one fiber a thread, one block at a time.
//
// Each warp runs as far as it can before the next starts, so a missing barrier gives a wrong
// answer in one of the two orders. Races that no order shows are found by watching memory.
// Faults and sanitizer traps end the launch with a message.

#include <csetjmp>
#include <csignal>
#include <ucontext.h>

#include "shim.h"

Index threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

constexpr int MOST_THREADS = 512, STACK = 1 << 19;

struct Fiber {
  jmp_buf resume;
  bool started;
  State state;
  int line, turn;
  unsigned long long posted[2];  // by turn, since a lane may post again before others have read
};

static Fiber fibers[MOST_THREADS];
alignas(64) static char stacks[MOST_THREADS][STACK], signal_stack[1 << 16];
static jmp_buf scheduler;
static sigjmp_buf abandon;
static void (*entry)(void**);
static void** arguments;

// The last write to each of some addresses, and two reads since, by different threads.
struct Access { int thread; unsigned block, epoch; };
struct Watched { const void* place; unsigned launch; Access write, reads[2]; };
static Watched watched[1 << 16];
static unsigned launches, epoch;
constexpr int RACE = 1000;

void watch(const void* place, bool is_write) {
  Watched& seen = watched[(size_t)place * 0x9E3779B97F4A7C15ull >> 48];
  if (seen.place != place || seen.launch != launches) seen = {place, launches, {-1}, {{-1}, {-1}}};
  Access now = {(int)threadIdx.x, blockIdx.x, epoch};
  auto is_unordered = [&](Access& before) {
    if (before.thread < 0) return false;
    return before.block != now.block || (before.thread != now.thread && before.epoch == now.epoch);
  };
  if (is_unordered(seen.write)) siglongjmp(abandon, RACE);
  if (is_write && (is_unordered(seen.reads[0]) || is_unordered(seen.reads[1]))) siglongjmp(abandon, RACE);
  if (is_write) return void(seen.write = now);
  if (seen.reads[0].thread != now.thread) seen.reads[1] = seen.reads[0];
  seen.reads[0] = now;
}

__attribute__((noinline)) void yield(State state, int line) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state;
  self.line = line;
  if (!_setjmp(self.resume)) _longjmp(scheduler, 1);
}

// A fiber lives on from block to block, because making one takes system calls.
static void fiber_main() {
  for (;;) {
    entry(arguments);
    yield(DONE, 0);
  }
}

__attribute__((noinline)) static void switch_to(int thread) {
  threadIdx.x = thread;
  if (_setjmp(scheduler)) return;
  if (fibers[thread].started) _longjmp(fibers[thread].resume, 1);
  fibers[thread].started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[thread], 0, STACK};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

static bool agree(int first, int count) {
  for (int k = first; k < first + count; ++k)
    if (fibers[k].state != fibers[first].state || fibers[k].line != fibers[first].line) return false;
  return true;
}

static const char* run_block(bool reversed) {
  int threads = blockDim.x, warps = threads / 32;
  for (int k = 0; k < threads; ++k) fibers[k].turn = 0;
  do {
    ++epoch;
    for (int w = 0; w < warps; ++w) {
      int first = 32 * (reversed ? warps - 1 - w : w);
      do {
        for (int k = 0; k < 32; ++k) switch_to(first + (reversed ? 31 - k : k));
        if (!agree(first, 32)) return "the lanes of a warp do not reach the same call";
      } while (fibers[first].state == AT_WARP_CALL);
    }
    if (!agree(0, threads)) return "the warps of a block do not reach the same barrier";
  } while (fibers[0].state != DONE);
  return nullptr;
}

// Post a value and wait for the warp. Returns the turn under which all its values lie.
static int post(unsigned long long value, int line) {
  Fiber& self = fibers[threadIdx.x];
  int turn = self.turn ^= 1;
  self.posted[turn] = value;
  yield(AT_WARP_CALL, line);
  return turn;
}

unsigned long long exchange(unsigned long long value, int lane, int line) {
  int turn = post(value, line);
  return fibers[(threadIdx.x & ~31u) + lane].posted[turn];
}

unsigned ballot(bool test, int line) {
  int turn = post(test, line);
  unsigned bits = 0;
  for (int k = 0; k < 32; ++k) bits |= (unsigned)fibers[(threadIdx.x & ~31u) + k].posted[turn] << k;
  return bits;
}

const char* launch(void (*kernel)(void**), void** values, int blocks, int threads, bool reversed) {
  constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE};
  struct sigaction handler = {}, before[5];
  handler.sa_handler = [](int signal) { siglongjmp(abandon, signal); };
  handler.sa_flags = SA_ONSTACK;
  stack_t own = {signal_stack, 0, sizeof signal_stack}, theirs;
  sigaltstack(&own, &theirs);
  for (int k = 0; k < 5; ++k) sigaction(SIGNALS[k], &handler, &before[k]);

  entry = kernel, arguments = values, gridDim.x = blocks, blockDim.x = threads;
  ++launches;
  const char* volatile problem = nullptr;
  if (int signal = sigsetjmp(abandon, 1)) {
    problem = signal == SIGSEGV || signal == SIGBUS ? "out-of-bounds access" : "undefined behaviour";
    if (signal == RACE) problem = "two threads race, with no barrier between them";
  } else {
    for (int k = 0; k < blocks && !problem; ++k) {
      blockIdx.x = reversed ? blocks - 1 - k : k;
      problem = run_block(reversed);
    }
  }
  if (problem)
    for (Fiber& fiber : fibers) fiber.started = false;
  for (int k = 0; k < 5; ++k) sigaction(SIGNALS[k], &before[k], nullptr);
  sigaltstack(&theirs, nullptr);
  return problem;
}

}  // namespace shim
