#include "kernels/cpu/elementwise/kernels.h"

#include <cstdint>
#include <limits>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/elementwise/byte_formulas.h"
#include "kernels/cpu/elementwise/byte_vectors.h"
#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"

namespace qconv::cpu {
namespace {

using Simd = ByteSimd;
using U8 = Simd::U8;
using I32 = Simd::I32;
using F32 = Simd::F32;

QCONV_INLINE void NextRun(ElementRuns& runs) {
  --runs.rows;
  runs.a += runs.a_step;
  runs.b += runs.b_step;
  runs.output += runs.output_step;
}

// Sets each vector of the output to `function` of those of `a` and `b`.
template <typename Function>
QCONV_INLINE void MapBytes(ElementRuns runs, const Function& function) {
  const int64_t tail = runs.count % Simd::kBytes;
  for (; runs.rows > 0; NextRun(runs)) {
    int64_t i = 0;
    for (const int64_t end = runs.count - tail; i < end; i += Simd::kBytes) {
      Store(function(Load<U8>(runs.a + i), Load<U8>(runs.b + i)),
            runs.output + i);
    }
    if (tail == 0) continue;
    Simd::StorePart(function(Simd::LoadPart(runs.a + i, tail),
                             Simd::LoadPart(runs.b + i, tail)),
                    tail, runs.output + i);
  }
}

// The same for a float output, in which every NaN becomes the same one.
template <typename Function>
QCONV_INLINE void MapFloats(ElementRuns runs, DataType input_type,
                            DataType output_type, const Function& function) {
  const int input_bytes = ElementBytes(input_type);
  const int output_bytes = ElementBytes(output_type);
  const auto map = [&](int64_t i, int count) QCONV_INLINE_LAMBDA {
    const F32 result =
        function(LoadFloats<Simd>(runs.a + i * input_bytes, input_type, count),
                 LoadFloats<Simd>(runs.b + i * input_bytes, input_type, count));
    StoreFloats<Simd>(WithOneNan(result), output_type, count,
                      runs.output + i * output_bytes);
  };
  const auto tail = static_cast<int>(runs.count % Simd::kLanes);
  for (; runs.rows > 0; NextRun(runs)) {
    int64_t i = 0;
    for (const int64_t end = runs.count - tail; i < end; i += Simd::kLanes)
      map(i, Simd::kLanes);
    if (tail > 0) map(i, tail);
  }
}

template <Formula kFormula>
void CombineBy(const Elementwise& layer, ElementRuns runs) {
  MapBytes(runs, ByteFormula<Simd, kFormula>(layer));
}

void CombineBytes(const Elementwise& layer, ElementRuns runs) {
  switch (layer.bytes.formula) {
    case Formula::kFusedSum:
      return CombineBy<Formula::kFusedSum>(layer, runs);
    case Formula::kDequantizedSum:
      return CombineBy<Formula::kDequantizedSum>(layer, runs);
    case Formula::kIntegerSum:
      return CombineBy<Formula::kIntegerSum>(layer, runs);
    case Formula::kFixedPointSum:
      return CombineBy<Formula::kFixedPointSum>(layer, runs);
    case Formula::kFloatProduct:
      return CombineBy<Formula::kFloatProduct>(layer, runs);
    case Formula::kFixedPointProduct:
      return CombineBy<Formula::kFixedPointProduct>(layer, runs);
  }
}

template <DataType kType>
void CombineFloats(const Elementwise& layer, ElementRuns runs) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const float low = layer.activation == Activation::kNone ? -kInfinity : 0;
  const float high = layer.activation == Activation::kRelu6 ? 6 : kInfinity;
  MapFloats(runs, kType, kType, [op = layer.op, low, high](F32 a, F32 b) {
    if (op == Operator::kAdd) return Clamp(a + b, low, high);
    if (op == Operator::kSubtract) return Clamp(a - b, low, high);
    if (op == Operator::kMultiply) return Clamp(a * b, low, high);
    if (op == Operator::kDivide) return Clamp(a / b, low, high);
    // Min and Max keep a NaN in `a`, and one in `b` fails the comparison.
    if (op == Operator::kMinimum)
      return Clamp(b <= kInfinity ? Min(a, b) : b, low, high);
    if (op == Operator::kMaximum)
      return Clamp(b <= kInfinity ? Max(a, b) : b, low, high);
    return Clamp(a < 0 ? a * b : a, low, high);
  });
}

void Combine(const Elementwise& layer, ElementRuns runs) {
  if (layer.type == DataType::kFloat32) {
    CombineFloats<DataType::kFloat32>(layer, runs);
  } else if (layer.type == DataType::kFloat16) {
    CombineFloats<DataType::kFloat16>(layer, runs);
  } else {
    CombineBytes(layer, runs);
  }
}

template <U8 (*kLookUp)(const uint8_t*, U8)>
void LookUp(const Lookup& layer, ElementRuns runs) {
  // A copy, which no store can change, may stay in registers.
  const auto table = layer.entries;
  runs.b = runs.a;
  runs.b_step = runs.a_step;
  MapBytes(runs, [&](U8 bytes, U8 /*unused*/) {
    return kLookUp(reinterpret_cast<const uint8_t*>(&table), bytes);
  });
}

void Apply(const Unary& layer, ElementRuns runs) {
  runs.b = runs.a;
  runs.b_step = runs.a_step;
  // It follows nearly every layer of some networks, so it has a loop of its
  // own.
  if (layer.function == FloatFunction::kSilu &&
      layer.input_type == DataType::kFloat32 &&
      layer.activation == Activation::kNone) {
    return MapFloats(
        runs, DataType::kFloat32, DataType::kFloat32,
        [low = layer.min, high = layer.max](F32 value, F32 /*unused*/) {
          return Clamp(value * Logistic(value), low, high);
        });
  }
  MapFloats(runs, layer.input_type, layer.output_type,
            [layer](F32 value, F32 /*unused*/) {
              if (layer.takes_sign) {
                const auto zero = static_cast<float>(layer.zero_point);
                const F32 not_above = value == zero
                                          ? Splat<F32>(layer.sign_of_zero)
                                          : Splat<F32>(-1.F);
                value = value > zero ? Splat<F32>(1.F) : not_above;
              }
              value = ApplyFunction<Simd>(value, layer.function);
              return Clamp(Activate<Simd>(value, layer.activation), layer.min,
                           layer.max);
            });
}

// `type` is INT32 or INT64.
QCONV_INLINE I32 LoadIntegers(const uint8_t* source, DataType type, int count) {
  if (type == DataType::kInt32) return LoadFirst<I32>(source, count * 4);
  I32 values = {};
  for (int i = 0; i < count; ++i) {
    values[i] = Min<int64_t>(
        Max<int64_t>(Load<int64_t>(source + i * 8), INT32_MIN), INT32_MAX);
  }
  return values;
}

void CastElements(const Cast& layer, ElementRuns runs) {
  const auto [from, to] = layer;
  for (; runs.rows > 0; NextRun(runs)) {
    for (int64_t i = 0; i < runs.count; i += Simd::kLanes) {
      const int count = Min<int64_t>(runs.count - i, Simd::kLanes);
      const uint8_t* const input = runs.a + i * ElementBytes(from);
      uint8_t* const output = runs.output + i * ElementBytes(to);
      F32 reals;
      I32 wholes;
      if (IsFloat(from)) {
        reals = WithOneNan(LoadFloats<Simd>(input, from, count));
        const F32 bounded = Clamp(reals, -0x1p31F, 0x1.fffffep30F);
        wholes = Convert<I32>(bounded < 0x1p31F ? bounded : F32{});
      } else {
        wholes = LoadIntegers(input, from, count);
        reals = Convert<F32>(wholes);
      }
      if (IsFloat(to)) {
        StoreFloats<Simd>(reals, to, count, output);
      } else if (to == DataType::kInt32) {
        StoreFirst(wholes, count * 4, output);
      } else {
        for (int lane = 0; lane < count; ++lane)
          Store<int64_t>(wholes[lane], output + lane * 8);
      }
    }
  }
}

// kVectors whole vectors of a pixel from `channel`, or `count` elements of one.
template <DataType kType, int kVectors>
QCONV_INLINE void NormalizeVectors(const BatchNorm& norm, ByteRange range,
                                   const ElementRuns& runs, int64_t channel,
                                   int count) {
  const int lanes = Min(count, Simd::kLanes);
  const auto divisor = Splat<F32>(norm.output_scale);
  const auto reciprocal = Splat<F32>(1 / norm.output_scale);
  I32 rounded[1][kVectors];
  QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
    const int64_t first = channel + int64_t{v} * Simd::kLanes;
    const auto terms = [&](const uint8_t* all) QCONV_INLINE_LAMBDA {
      return LoadFirst<F32>(all + first * 4, lanes * 4);
    };
    const F32 steps = LoadFloats<Simd>(runs.a + first, kType, lanes) -
                      static_cast<float>(norm.input_zero_point);
    const F32 real = steps * norm.input_scale * terms(norm.scales.data()) +
                     terms(norm.offsets.data());
    const F32 near = real * reciprocal;
    const F32 quotient = Fma(Fma(near, -divisor, real), reciprocal, near);
    rounded[0][v] =
        Simd::RoundToInt(Clamp(quotient, -float{kFar}, float{kFar}));
  }
  Simd::StoreBytes(rounded, range, count, {runs.output + channel});
}

// `norm` is a copy, which no store can change.
template <DataType kType>
void NormalizeAs(const BatchNorm norm, ElementRuns runs) {
  constexpr int kStep = Simd::kMaxVectors * Simd::kLanes;
  const ByteRange range = ByteRangeOf(norm.range);
  for (; runs.rows > 0; NextRun(runs)) {
    int64_t i = 0;
    for (; i + kStep <= runs.count; i += kStep)
      NormalizeVectors<kType, Simd::kMaxVectors>(norm, range, runs, i, kStep);
    for (; i < runs.count; i += Simd::kLanes) {
      NormalizeVectors<kType, 1>(norm, range, runs, i,
                                 Min<int64_t>(runs.count - i, Simd::kLanes));
    }
  }
}

void Normalize(const BatchNorm& norm, ElementRuns runs) {
  if (norm.input_type == DataType::kInt8)
    return NormalizeAs<DataType::kInt8>(norm, runs);
  NormalizeAs<DataType::kUint8>(norm, runs);
}

}  // namespace

template <>
ElementKernels BuiltKernels<ElementKernels, kVectorSet>() {
#ifdef __AVX512F__
  if (__builtin_cpu_supports("avx512vbmi"))
    return {Combine, LookUp<Simd::LookUpByVbmi>, Apply, CastElements,
            Normalize};
#endif
  return {Combine, LookUp<Simd::LookUp>, Apply, CastElements, Normalize};
}

}  // namespace qconv::cpu
