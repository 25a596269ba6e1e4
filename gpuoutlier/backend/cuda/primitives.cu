// The values and primitives of the language for the GPU. One of SCOPE_THREAD, SCOPE_WARP and
// SCOPE_BLOCK is defined, and so are COMPACT and WARPS. No #include: NVRTC alone must be able
// to compile this.

#define INLINE __device__ __forceinline__
typedef long long integer;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

template <class A, class B> struct Same { static constexpr bool value = false; };
template <class A> struct Same<A, A> { static constexpr bool value = true; };
template <class T> struct Type {};
template <integer N> struct Fixed { INLINE constexpr operator integer() const { return N; } };
// How far to unroll a loop up to such a bound; 0 leaves it to the compiler.
#pragma nv_diag_suppress 20168
template <class T> constexpr int UNROLLING = COMPACT;
template <integer N> constexpr int UNROLLING<Fixed<N>> = N <= 16 ? N + 2 : 0;  // 1 means never.
template <class T> struct Lanes { T value; };       // this thread's lane
template <class T> struct LanesArray { T* mine; };  // items lie 32 elements apart
template <class T, integer N> struct Room { Lanes<T> items[N]; };

// ---- Who works on what

INLINE int lane() { return threadIdx.x % 32; }
INLINE integer warp_count() { return WARPS; }
INLINE integer warp_rank() { return WARPS == 1 ? 0 : threadIdx.x / 32; }
INLINE integer from_first_lane(integer value) { return __shfl_sync(WHOLE_WARP, value, 0); }
INLINE void block_sync() { __syncthreads(); }

#if defined(SCOPE_THREAD)
INLINE integer scopes() { return blockDim.x; }
INLINE integer scope_rank() { return threadIdx.x; }
INLINE bool leader() { return true; }
INLINE void finish_index() {}
#elif defined(SCOPE_WARP)
INLINE integer scopes() { return warp_count(); }
INLINE integer scope_rank() { return warp_rank(); }
INLINE bool leader() { return lane() == 0; }
INLINE void finish_index() {}
#else
INLINE integer scopes() { return 1; }
INLINE integer scope_rank() { return 0; }
INLINE bool leader() { return threadIdx.x == 0; }
INLINE void finish_index() { __syncthreads(); }
#endif

INLINE integer first_index() { return blockIdx.x * scopes() + scope_rank(); }
INLINE integer index_step() { return gridDim.x * scopes(); }

// ---- Scalars, with Python's rules

template <class S> struct IfInteger {};
template <> struct IfInteger<integer> { typedef bool type; };
template <class S> using Truth = typename IfInteger<S>::type;

// A float that was read from memory. It acts as a double, but reaches float lanes with no round
// trip through the GPU's slow double unit, which the compiler would not remove.
struct Single {
  float value;
  INLINE operator double() const { return value; }
  INLINE explicit operator float() const { return value; }
  template <class S> INLINE Truth<S> operator!=(S other) const { return value != (float)other; }
  template <class S> INLINE Truth<S> operator>(S other) const { return value > (float)other; }
};

template <class T> INLINE integer widen(T value) { return value; }
INLINE double widen(float value) { return value; }
INLINE double widen(Single single) { return single; }
INLINE double widen(double value) { return value; }
template <class T> INLINE Lanes<T> widen(Lanes<T> values) { return values; }

template <class A, class B> INLINE void assign(A& variable, B value) {
  static_assert(Same<A, B>::value, "a local variable must keep its type");
  variable = value;
}
template <class A, class B> INLINE double divide(A a, B b) { return (double)a / (double)b; }
INLINE integer modulo(integer a, integer b) {
  integer rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
INLINE integer floor_divide(integer a, integer b) { return a / b - (modulo(a, b) != a % b); }
template <class A, class B> INLINE auto lesser(A a, B b) { return b < a ? widen(b) : widen(a); }
template <class A, class B> INLINE auto greater(A a, B b) { return b > a ? widen(b) : widen(a); }
INLINE integer magnitude(integer value) { return value < 0 ? -value : value; }
INLINE double magnitude(double value) { return fabs(value); }
INLINE integer invert(integer value) { return ~value; }
INLINE bool invert(bool value) { return !value; }
INLINE bool invert(int value) { return !value; }  // C++ makes an int of bool & bool.

// ---- Lanes

// To two units in the last place, in two instructions instead of ten and a branch.
INLINE float quotient(float a, float b) { return __fdividef(a, b); }
INLINE double quotient(double a, double b) { return a / b; }

#define WITH_SCALARS(name)                                                                     \
  template <class T, class S> INLINE auto name(Lanes<T> a, S b) { return name(a, Lanes<T>{(T)b}); } \
  template <class T, class S> INLINE auto name(S a, Lanes<T> b) { return name(Lanes<T>{(T)a}, b); }
#define BINARY(name, Result, expression)                                                       \
  template <class T> INLINE Lanes<Result> name(Lanes<T> x, Lanes<T> y) {                       \
    T a = x.value, b = y.value;                                                                \
    return {(Result)(expression)};                                                             \
  }                                                                                            \
  WITH_SCALARS(name)

BINARY(operator+, T, a + b)
BINARY(operator-, T, a - b)
BINARY(operator*, T, a * b)
BINARY(operator&, T, a & b)
BINARY(operator|, T, a | b)
BINARY(operator^, T, a ^ b)
BINARY(operator<<, T, a << b)
BINARY(operator>>, T, a >> b)
BINARY(operator<, bool, a < b)
BINARY(operator<=, bool, a <= b)
BINARY(operator>, bool, a > b)
BINARY(operator>=, bool, a >= b)
BINARY(operator==, bool, a == b)
BINARY(operator!=, bool, a != b)
BINARY(divide, T, quotient(a, b))
BINARY(lesser, T, b < a ? b : a)
BINARY(greater, T, b > a ? b : a)

template <class T> INLINE Lanes<T> operator-(Lanes<T> a) { return {-a.value}; }
template <class T> INLINE Lanes<T> invert(Lanes<T> a) { return {(T)~a.value}; }
INLINE Lanes<bool> invert(Lanes<bool> a) { return {!a.value}; }
INLINE Lanes<float> magnitude(Lanes<float> a) { return {fabsf(a.value)}; }
INLINE Lanes<double> magnitude(Lanes<double> a) { return {fabs(a.value)}; }

#define MATH(name)                                                                             \
  INLINE double math_##name(double a) { return name(a); }                                      \
  template <class T> INLINE Lanes<T> math_##name(Lanes<T> a) { return {name(a.value)}; }
#define MATH_OF_TWO(name)                                                                      \
  INLINE double math_##name(double a, double b) { return name(a, b); }                         \
  BINARY(math_##name, T, name(a, b))

MATH(sqrt) MATH(log) MATH(exp) MATH(sin) MATH(cos) MATH(tan) MATH(asin) MATH(acos) MATH(atan)
MATH_OF_TWO(atan2) MATH_OF_TWO(pow)

template <class T> struct Item;
template <class T> struct Item<Type<T>> { typedef T type; };
template <class T> struct Item<T*> { typedef T type; };
template <class T> struct Item<Lanes<T>*> { typedef T type; };
template <class T> struct Item<LanesArray<T>> { typedef T type; };

template <class T, class S> INLINE T as(S value) { return (T)value; }
template <class T, class S> INLINE T as(Lanes<S> values) { return (T)values.value; }
template <class S, class D> INLINE auto cast(S values, D) {
  typedef typename Item<D>::type T;
  return Lanes<T>{as<T>(values)};
}
template <class S, class D> INLINE auto lanes(S value, D dtype) { return cast(value, dtype); }
INLINE Lanes<int> lane_index() { return {lane()}; }
INLINE Lanes<int> float_bits(Lanes<float> values) { return {__float_as_int(values.value)}; }
INLINE Lanes<float> from_bits(Lanes<int> bits) { return {__int_as_float(bits.value)}; }
template <class T> INLINE Lanes<T> add_pairs(Lanes<T> a, Lanes<T> b) {
  bool odd = lane() % 2;  // Even lanes add up a's pairs, and odd ones b's.
  T sum = (odd ? b : a).value + __shfl_xor_sync(WHOLE_WARP, (odd ? a : b).value, 1);
  return {__shfl_sync(WHOLE_WARP, sum, 2 * lane() % 32 + lane() / 16)};
}

template <class T> INLINE Lanes<T> where(Lanes<bool> test, Lanes<T> a, Lanes<T> b) {
  return {test.value ? a.value : b.value};
}
template <class T, class S> INLINE Lanes<T> where(Lanes<bool> test, Lanes<T> a, S b) {
  return where(test, a, Lanes<T>{(T)b});
}
template <class T, class S> INLINE Lanes<T> where(Lanes<bool> test, S a, Lanes<T> b) {
  return where(test, Lanes<T>{(T)a}, b);
}
template <class A, class B> INLINE auto where(bool test, A a, B b) {
  return test ? widen(a) : widen(b);
}
template <class T> INLINE Lanes<T> where(bool test, Lanes<T> a, Lanes<T> b) { return test ? a : b; }
template <class T, class S> INLINE Lanes<T> where(bool test, Lanes<T> a, S b) {
  return test ? a : Lanes<T>{(T)b};
}
template <class T, class S> INLINE Lanes<T> where(bool test, S a, Lanes<T> b) {
  return where(!test, b, a);
}
INLINE integer ballot(Lanes<bool> test) { return __ballot_sync(WHOLE_WARP, test.value); }
INLINE Lanes<bool> unballot(integer bits) { return {((bits >> lane()) & 1) != 0}; }

// ---- Reductions. Every thread gets the same bits.

struct Add { template <class T> INLINE T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> INLINE T operator()(T a, T b) const { return b > a ? b : a; } };

template <class T, class Combine> INLINE T across_warp(T value, Combine combine, int width = 32) {
  for (int distance = width / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
  return value;
}
template <class T, class Combine> INLINE T across_block(T value, Combine combine) {
  value = across_warp(value, combine);
  if (WARPS == 1) return value;
  __shared__ T of_warp[32];
  if (lane() == 0) of_warp[warp_rank()] = value;
  __syncthreads();
  value = across_warp(of_warp[lane() % WARPS], combine, WARPS);
  __syncthreads();
  return value;
}
template <class T> INLINE Lanes<T> add_products(Lanes<T> sums, Lanes<T> a, Lanes<T> b) {
  return sums + a * b;
}
template <class T> INLINE auto lane_sum(Lanes<T> a) { return widen(across_warp(a.value, Add{})); }
template <class T> INLINE auto lane_max(Lanes<T> a) { return widen(across_warp(a.value, Max{})); }
template <class T> INLINE auto block_sum(Lanes<T> a) { return widen(across_block(a.value, Add{})); }
template <class T> INLINE auto block_max(Lanes<T> a) { return widen(across_block(a.value, Max{})); }

// ---- Memory

#ifndef WATCHES_MEMORY  // The emulation has its own, which look for races.
template <class T> INLINE T fetch(T* place) { return *place; }
template <class T> INLINE void deposit(T* place, T value) { *place = value; }
#endif

template <class T> INLINE auto get(T* source, integer index) { return widen(fetch(source + index)); }
INLINE Single get(float* source, integer index) { return {fetch(source + index)}; }
template <class T, class S> INLINE void put(T* target, integer index, S value) {
  deposit(target + index, (T)value);
}
template <class T, class S> INLINE void put(Lanes<T>* target, integer index, S values) {
  target[index].value = as<T>(values);
}
template <class T> INLINE LanesArray<T> as_lanes(T* source) { return {source + lane()}; }
template <class T> INLINE LanesArray<T> operator+(LanesArray<T> array, integer offset) {
  return {array.mine + 32 * offset};
}
template <class T> INLINE Lanes<T> get(LanesArray<T> source, integer index) {
  return {fetch(source.mine + 32 * index)};
}
template <class T, class S> INLINE void put(LanesArray<T> target, integer index, S values) {
  deposit(target.mine + 32 * index, as<T>(values));
}
template <class Fields> struct Record : Fields {};
template <class T, class F> INLINE Record<F> as_records(T* source, Type<F>) {
  // Arrays start on such a boundary, so neighbouring fields can then share a load.
  return {{(char*)__builtin_assume_aligned(source, F::SIZE % 16 == 0 ? 16 : 1)}};
}
template <class F> INLINE Record<F> get(Record<F> first, integer index) {
  return {{first.bytes + F::SIZE * index}};
}
template <class F> INLINE void put(Record<F> first, integer index, Record<F> source) {
  typedef typename F::Word Word;
  Word *from = (Word*)source.bytes, *to = (Word*)get(first, index).bytes;
  for (int k = 0; k < F::SIZE / sizeof(Word); ++k) deposit(to + k, fetch(from + k));
}
template <integer N, class D> INLINE auto local(Fixed<N>, D) {
  return Room<typename Item<D>::type, N>{};
}

template <class T> INLINE Lanes<T> load(T* source, integer step, integer start, integer length) {
  return {fetch(source + step * lesser(greater(start + lane(), 0LL), length - 1))};
}
template <class T, class S> INLINE void store(T* target, integer start, integer length, S values) {
  if (start + lane() < length) deposit(target + start + lane(), as<T>(values));
}
template <class T, class I> INLINE Lanes<T> gather(T* source, Lanes<I> places) {
  return {fetch(source + places.value)};
}
template <class T, class I, class S>
INLINE void scatter(T* target, Lanes<I> places, S values, Lanes<bool> test) {
  if (test.value) deposit(target + places.value, as<T>(values));
}
template <class T, class S> INLINE integer append(T* target, integer count, S values, Lanes<bool> test) {
  unsigned chosen = __ballot_sync(WHOLE_WARP, test.value);
  if (test.value) deposit(target + count + __popc(chosen & ((1u << lane()) - 1)), as<T>(values));
  return count + __popc(chosen);
}
template <class T> INLINE void prefetch(T*) {}
template <class T> INLINE Lanes<float> lookup(T* table, Lanes<int> slots) {
  return {(float)fetch(table + slots.value)};
}
INLINE void tally(int* counts, Lanes<int> slots, Lanes<bool> test) {
  __builtin_assume(__isGlobal(counts));
  if (test.value) atomicAdd(counts + slots.value, 1);
}
