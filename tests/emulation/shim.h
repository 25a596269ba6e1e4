// What CUDA source needs to build for the host. `fibers.cpp` runs it.

#include <cstring>
#include <math.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static
#define __launch_bounds__(threads,blocks)
#define __builtin_assume(fact)
#define WARPS ((int)blockDim.x / 32)  // Tests launch fewer than a kernel asks for.

struct Index { unsigned x; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

#pragma GCC visibility push(default)
extern Index threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

enum State { RUNNABLE, AT_WARP_CALL, AT_BARRIER, DONE };

void watch(const void* place, bool is_write);
void yield(State state, int line);
unsigned long long exchange(unsigned long long value, int lane, int line);
unsigned ballot(bool test, int line);
const char* launch(void (*kernel)(void**), void** values, int blocks, int threads, bool reversed);

template <class T> T shuffle(T value, int lane, int line) {
  unsigned long long bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = exchange(bits, lane, line);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace shim
#pragma GCC visibility pop

#define __syncthreads() shim::yield(shim::AT_BARRIER, __LINE__)
#define WATCHES_MEMORY
template <class T> T fetch(T* place) {
  shim::watch(place, false);
  return *place;
}
template <class T> void deposit(T* place, T value) {
  if (std::memcmp(place, &value, sizeof value)) shim::watch(place, true);
  *place = value;
}
#define __ballot_sync(mask, test) shim::ballot(test, __LINE__)
#define __shfl_xor_sync(mask, value, distance) shim::shuffle(value, threadIdx.x % 32 ^ distance, __LINE__)
#define __shfl_sync(mask, value, lane) shim::shuffle(value, lane, __LINE__)
template <class T> T atomicAdd(T* address, T amount) { return (*address += amount) - amount; }
inline float __fdividef(float a, float b) { return a * (fabsf(b) > 0x1p126f ? 0 : 1 / b); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
