// What every generated kernel may call. Each elementwise op gives NumPy's result.

using i64 = long long;
using u64 = unsigned long long;

#define OP template <class T> __device__ inline

// Integers are computed without a sign, where overflow wraps instead of being undefined.
template <class T, bool = (sizeof(T) > 4)> struct Wrapping { using type = unsigned; };
template <class T> struct Wrapping<T, true> { using type = u64; };
template <> struct Wrapping<float> { using type = float; };
template <> struct Wrapping<double> { using type = double; };
OP auto wrapping(T x) { return typename Wrapping<T>::type(x); }

namespace op {

OP T add(T x, T y) { return T(wrapping(x) + wrapping(y)); }
OP T subtract(T x, T y) { return T(wrapping(x) - wrapping(y)); }
OP T multiply(T x, T y) { return T(wrapping(x) * wrapping(y)); }
OP T negative(T x) { return T(-wrapping(x)); }
OP T square(T x) { return multiply(x, x); }
OP T absolute(T x) { return x < 0 ? negative(x) : x == 0 ? T(0) : x; }
OP T sign(T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : x != x ? x : T(0); }
OP T maximum(T x, T y) { return x > y || x != x ? x : y; }
OP T minimum(T x, T y) { return x < y || x != x ? x : y; }
// To these -0 is below 0.
OP T greatest(T x, T y) { return x == 0 && y == 0 ? add(x, y) : maximum(x, y); }
OP T least(T x, T y) {
  return x == 0 && y == 0 ? negative(subtract(negative(x), y)) : minimum(x, y);
}

// The chain rule's arithmetic, in which zero times anything is zero.
OP T zero_if_nan(T result, bool is_zero) { return is_zero && result != result ? T(0) : result; }
OP T times(T x, T y) { return zero_if_nan(x * y, x == 0 || y == 0); }
OP T over(T x, T y) { return zero_if_nan(x / y, x == 0 || (y == y && y - y != 0)); }

OP bool is_minus_one(T x) { return T(-1) < 0 && x == T(-1); }
OP bool rounds_up(T x, T y) { return x % y != 0 && (x < 0) != (y < 0); }
OP T floor_divide(T x, T y) {
  return y == 0 ? T(0) : is_minus_one(y) ? negative(x) : T(x / y - rounds_up(x, y));
}
OP T remainder(T x, T y) {
  return y == 0 || is_minus_one(y) ? T(0) : T(x % y + (rounds_up(x, y) ? y : 0));
}

OP bool fits(T count) { return u64(count) < 8 * sizeof(T); }
OP T left_shift(T x, T count) { return fits(count) ? T(wrapping(x) << count) : T(0); }
OP T right_shift(T x, T count) { return fits(count) ? T(x >> count) : x < 0 ? T(-1) : T(0); }

}  // namespace op

// A position counted from the front, or -1 if it is out of range.
__device__ inline i64 checked(i64 position, i64 length, int* failed) {
  if (position < 0) position += length;
  if (u64(position) < u64(length)) return position;
  *failed = 1;
  return -1;
}

OP void add_at(T* place, T value) { atomicAdd(place, value); }
__device__ inline void add_at(i64* place, i64 value) { atomicAdd((u64*)place, u64(value)); }

// Combines the values of `ways` threads of a block, which are `gap` apart. The first gets the result.
template <class T, class Combine>
__device__ T folded(T value, int way, int ways, int gap, Combine combine) {
  __shared__ T partial[BLOCK];
  T* const own = partial + threadIdx.x;
  for (int reach = ways / 2; reach > 0; reach /= 2) {
    *own = value;
    __syncthreads();
    if (way < reach) value = combine(value, own[reach * gap]);
    __syncthreads();
  }
  return value;
}
