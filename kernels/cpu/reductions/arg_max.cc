// ArgMaxKernels. Elements become integer keys, of which the largest wins, and a
// vector of lines is searched at a time.

#include <cstdint>
#include <utility>

#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
constexpr int kLanes = Simd::kLanes;

// A key and an index for each lane. With kPacked the index takes the low bits
// of `key`, so that one maximum compares both. Otherwise it is in `rank`.
template <bool kPacked>
struct Candidates {
  static constexpr int kIndexBits = kPacked ? 23 : 31;
  static constexpr int32_t kIndexMask = (1U << kIndexBits) - 1;

  QCONV_INLINE static Candidates Of(I32 keys, I32 ranks) {
    if constexpr (kPacked) return {keys << kIndexBits | ranks, I32{}};
    return {keys, ranks};
  }

  QCONV_INLINE Candidates Or(Candidates other) const {
    if constexpr (kPacked) return {Max(key, other.key), I32{}};
    const I32 tied = other.key == key ? Max(rank, other.rank) : rank;
    return {Max(key, other.key), other.key > key ? other.rank : tied};
  }

  QCONV_INLINE I32 ranks() const { return kPacked ? key & kIndexMask : rank; }

  I32 key = Splat<I32>(INT32_MIN);
  // Of equal keys, the one with the larger rank wins.
  I32 rank = {};
};

// The even or the odd lanes of `a` and then of `b`.
template <int kOdd, bool kPacked, int... kLane>
QCONV_INLINE Candidates<kPacked> Unzip(Candidates<kPacked> a,
                                       Candidates<kPacked> b,
                                       std::integer_sequence<int, kLane...>) {
  return {__builtin_shufflevector(a.key, b.key, (2 * kLane + kOdd)...),
          __builtin_shufflevector(a.rank, b.rank, (2 * kLane + kOdd)...)};
}

template <bool kFloats, bool kPacked>
class Search {
 public:
  using Best = Candidates<kPacked>;

  explicit Search(const ArgMaxJob& job) : job_(job), layer_(*job.layer) {}

  [[gnu::flatten]] void Run() const {
    for (int64_t line = 0; line < job_.lines; line += kLanes) {
      const int count =
          static_cast<int>(Min<int64_t>(job_.lines - line, kLanes));
      const Best best = job_.step == 1 ? Along(line, count) : Across(line);
      I32 indices = best.ranks() ^ rank_flip_;
      // A line of nothing but NaN.
      if constexpr (kFloats) indices = best.key == INT32_MIN ? 0 : indices;
      if (layer_.index_type == DataType::kInt32) {
        StoreFirst(indices, count * 4, job_.output + line * 4);
      } else {
        for (int i = 0; i < count; ++i) {
          Store<int64_t>(indices[i], job_.output + (line + i) * 8);
        }
      }
    }
  }

 private:
  // The vector of elements from `at` on, which have `indices` in their lines.
  // With kInside it is known to be readable.
  template <bool kInside = false>
  QCONV_INLINE Best Read(int64_t at, I32 indices) const {
    // Reading past the lines is faster than a partial load.
    const I32 keys =
        kInside || job_.readable - at >= kLanes
            ? Keys(at, kLanes, indices)
            : Keys(at, static_cast<int>(job_.readable - at), indices);
    return Best::Of(keys, indices ^ rank_flip_);
  }

  QCONV_INLINE I32 Keys(int64_t at, int count, I32 indices) const {
    if constexpr (!kFloats) {
      return As<I32>(Simd::LoadBytesAsLanes(job_.input + at, count)) ^
             byte_flip_;
    }
    const I32 bits = As<I32>(LoadFloats<Simd>(
        job_.input + at * ElementBytes(layer_.type), layer_.type, count));
    const I32 size = bits & INT32_MAX;
    const I32 nan_keys = indices == 0 ? first_nan_key_ : INT32_MIN;
    const I32 keys = (bits ^ sign_flip_) < 0 ? -size : size;
    return size > 0x7F800000 ? nan_keys : keys;
  }

  // Lane i has the best of line `first + i`.
  QCONV_INLINE Best Across(int64_t first) const {
    Best best;
    for (int index = 0; index < job_.length; ++index) {
      best = best.Or(Read(first + index * job_.step, Splat<I32>(index)));
    }
    return best;
  }

  // The same for `count` lines whose elements are neighbours.
  QCONV_INLINE Best Along(int64_t first, int count) const {
    return (first + kLanes) * job_.length + kLanes <= job_.readable
               ? Along<true>(first, kLanes)
               : Along<false>(first, count);
  }

  template <bool kInside>
  QCONV_INLINE Best Along(int64_t first, int count) const {
    Best lines[kLanes];
    I32 indices;
    for (int i = 0; i < kLanes; ++i) indices[i] = i;
    for (int index = 0; index < job_.length; index += kLanes) {
      int64_t at = first * job_.length + index;
      for (int line = 0; line < count; ++line, at += job_.length) {
        Best read = Read<kInside>(at, indices);
        read.key = indices < job_.length ? read.key : INT32_MIN;
        lines[line] = lines[line].Or(read);
      }
      indices += kLanes;
    }
    // Halving them together takes fewer shuffles than reducing each line alone.
    constexpr auto kAll = std::make_integer_sequence<int, kLanes>();
    QCONV_UNROLL for (int left = kLanes / 2; left > 0; left /= 2) {
      QCONV_UNROLL for (int64_t i = 0; i < left; ++i) {
        const Best a = lines[2 * i];
        const Best b = lines[2 * i + 1];
        lines[i] = Unzip<0>(a, b, kAll).Or(Unzip<1>(a, b, kAll));
      }
    }
    return lines[0];
  }

  const ArgMaxJob job_;
  const ArgMax layer_;
  // XOR with these turns an index into a rank and back, turns a byte into a
  // key, and gives a float the sign of its key.
  const int32_t rank_flip_ = layer_.last ? 0 : Best::kIndexMask;
  const int32_t byte_flip_ =
      -Lowest(layer_.type) ^ (layer_.smallest ? 0xFF : 0);
  const int32_t sign_flip_ = layer_.smallest ? INT32_MIN : 0;
  const int32_t first_nan_key_ = layer_.skips_nan ? INT32_MIN : INT32_MAX;
};

void SearchLines(const ArgMaxJob& job) {
  if (IsFloat(job.layer->type)) return Search<true, false>(job).Run();
  if (job.length > Candidates<true>::kIndexMask)
    return Search<false, false>(job).Run();
  Search<false, true>(job).Run();
}

}  // namespace

template <>
ArgMaxKernels BuiltKernels<ArgMaxKernels, kVectorSet>() {
  return {SearchLines};
}

}  // namespace qconv::cpu
