// As much of CUDA C as the generated kernels use, for a host compiler. See threads.cc.
#define __device__ static
#define __global__
#define __launch_bounds__(threads)
#define __shared__ static

struct Index {
  unsigned x;
};
extern "C" Index threadIdx, blockIdx, gridDim;
extern "C" void __syncthreads();

template <class T> static void atomicAdd(T* place, T value) { *place += value; }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

#define UNARY(name) extern "C" double name(double); extern "C" float name##f(float);
#define BINARY(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
UNARY(sqrt) UNARY(cbrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(erf)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(hypot)

struct InOrder {  // Braces evaluate the arguments from left to right.
  template <class... T> InOrder(void (*kernel)(T...), T... arguments) { kernel(arguments...); }
};
template <class... T> static void call(void (*kernel)(T...), const long long* words) {
  InOrder{kernel, (T)*words++...};
}
template <class... T> constexpr int count_of(void (*)(T...)) { return sizeof...(T); }

#define ENTRY(kernel)                                                    \
  extern "C" void entry(const long long* words) { call(kernel, words); } \
  extern "C" const int parameter_count = count_of(kernel);
