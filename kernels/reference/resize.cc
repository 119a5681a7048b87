// Both kinds of resizing, by the formulas of docs/operators.md and in its
// letters: output `i` of `m` lies at the position `p` among `n` inputs.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>

#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/movement.h"

namespace qconv::reference {
namespace {

using Method = BilinearResize::Method;

float F32(int64_t value) { return static_cast<float>(value); }

// The height or the width of a resizing.
struct Axis {
  Axis(const ResizeGrid& grid, const Geometry& geometry,
       int64_t ImageShape::* side)
      : coordinates(grid.coordinates),
        arithmetic(grid.arithmetic),
        n(geometry.input.*side),
        m(geometry.output.*side),
        s((side == &ImageShape::height ? grid.y : grid.x).scale) {
    if (s == 0) s = F32(m) / F32(n);
    if (geometry.input == geometry.output) s = 1;
  }

  float OnnxPosition(int64_t i) const {
    if (s == 1) return F32(i);
    if (coordinates == Coordinates::kAsymmetric) return F32(i) / s;
    if (m == 1 && coordinates != Coordinates::kHalfPixel) return 0;
    if (coordinates == Coordinates::kAlignCorners) {
      return F32(i) * (F32(n) - 1) / (F32(m) - 1);
    }
    return (F32(i) + 0.5F) / s - 0.5F;
  }

  bool half_pixel() const { return coordinates == Coordinates::kHalfPixel; }
  bool aligned() const {
    return coordinates == Coordinates::kAlignCorners && m > 1;
  }
  // The ratio of the sizes, for TFLite's runtimes.
  float r() const {
    return aligned() ? F32(n - 1) / F32(m - 1) : F32(n) / F32(m);
  }

  int64_t Clamped(float index) const {
    return std::clamp<int64_t>(static_cast<int64_t>(index), 0, n - 1);
  }

  Coordinates coordinates;
  Arithmetic arithmetic;
  int64_t n;
  int64_t m;
  float s;
};

int64_t NearestInput(const Resize& layer, const Axis& axis, int64_t i) {
  if (axis.arithmetic == Arithmetic::kOnnxRuntime) {
    if (axis.s == 1) return std::min(i, axis.n - 1);
    const float p = axis.OnnxPosition(i);
    const bool tie = std::abs(p - std::floor(p) - 0.5F) <= 1e-6F;
    if (layer.nearest == Nearest::kFloor ||
        (tie && layer.nearest == Nearest::kTiesDown)) {
      return axis.Clamped(std::floor(p));
    }
    const bool up = tie || layer.nearest == Nearest::kCeil;
    return axis.Clamped(up ? std::ceil(p) : std::round(p));
  }
  if (axis.coordinates == Coordinates::kAlignCorners) {
    return axis.Clamped(std::round(F32(i) * axis.r()));
  }
  if (axis.half_pixel()) return axis.Clamped((F32(i) + 0.5F) * axis.r());
  if (axis.arithmetic == Arithmetic::kXnnpack && Is8Bit(layer.type) &&
      axis.n < 32768) {
    return std::min(i * ((axis.n << 16) / axis.m + 1) >> 16, axis.n - 1);
  }
  return axis.Clamped(F32(i) * axis.r());
}

// Two inputs and their weights. In fixed point those are exact fractions.
struct Taps {
  std::array<int64_t, 2> index;
  std::array<float, 2> weight;
};

Taps TfliteFixedTaps(const Axis& axis, int64_t i) {
  const int64_t n = axis.aligned() ? axis.n - 1 : axis.n;
  const int64_t m = axis.aligned() ? axis.m - 1 : axis.m;
  const int64_t k = (1024 * n + m / 2) / m;
  const int64_t p = std::clamp<int64_t>(
      axis.half_pixel() ? i * k + k / 2 - 512 : i * k, 0, 1024 * (axis.n - 1));
  const float t = F32(p % 1024) / 1024;
  return {{p / 1024, (p + 1023) / 1024}, {1 - t, t}};
}

Taps TapsOf(const Axis& axis, bool fixed_point, int64_t i) {
  const bool onnx = axis.arithmetic == Arithmetic::kOnnxRuntime;
  const float r = axis.r();
  if (!onnx && axis.arithmetic != Arithmetic::kXnnpack) {
    if (fixed_point) return TfliteFixedTaps(axis, i);
    const float p = axis.half_pixel() ? (F32(i) + 0.5F) * r - 0.5F : F32(i) * r;
    const int64_t low = axis.Clamped(std::floor(p));
    const float t = p - F32(low);
    return {{low, axis.Clamped(std::ceil(p))}, {1 - t, t}};
  }
  float p = F32(i) * r;
  if (axis.half_pixel()) p += 0.5F * r - 0.5F;
  p = std::clamp(onnx ? axis.OnnxPosition(i) : p, 0.F, F32(axis.n - 1));
  const int64_t low = axis.Clamped(p);
  const int64_t high = std::min(low + 1, axis.n - 1);
  float t = p - F32(low);
  if (fixed_point) {
    t = onnx ? std::floor(t * 1024) / 1024 : std::rint(t * 2048) / 2048;
  } else if (onnx) {
    if (low == high) return {{low, high}, {0.5F, 0.5F}};
    return {{low, high}, {F32(high) - p, t}};
  }
  return {{low, high}, {1 - t, t}};
}

// `x` are the elements at the top left, top right, bottom left and bottom
// right. `u` are the weights of the columns, and `v` those of the rows.
float Blend(const BilinearResize& layer, std::array<float, 4> x,
            std::array<float, 2> u, std::array<float, 2> v) {
  if (layer.method == Method::kDequantized) {
    for (float& each : x) each = (each - F32(layer.zero_point)) * layer.scale;
  }
  const auto [a, b, c, d] = x;
  if (layer.method == Method::kFixedPoint) {
    // A double holds all of its bits.
    const double exact = (double{a} * u[0] + double{b} * u[1]) * v[0] +
                         (double{c} * u[0] + double{d} * u[1]) * v[1];
    const Arithmetic arithmetic = layer.grid.arithmetic;
    if (arithmetic == Arithmetic::kOnnxRuntime) {
      return static_cast<float>(std::trunc(exact));
    }
    return static_cast<float>(arithmetic == Arithmetic::kXnnpack
                                  ? std::floor(exact + 0.5)
                                  : std::round(exact));
  }
  if (layer.method == Method::kChained) {
    const float sum =
        a * v[0] * u[0] + c * v[1] * u[0] + b * v[0] * u[1] + d * v[1] * u[1];
    return Is8Bit(layer.type) ? sum + 0.5F : sum;
  }
  if (layer.method == Method::kDifferences) {
    const float top = a + (b - a) * u[1];
    const float bottom = c + (d - c) * u[1];
    return top + (bottom - top) * v[1];
  }
  const float sum =
      u[0] * v[0] * a + u[1] * v[0] * b + u[0] * v[1] * c + u[1] * v[1] * d;
  if (layer.method == Method::kProducts) return sum;
  return (std::isnan(sum) ? 0 : std::rint(sum / layer.scale)) +
         F32(layer.zero_point);
}

}  // namespace

void RunLayer(const Resize& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const Axis rows(layer.grid, geometry, &ImageShape::height);
  const Axis columns(layer.grid, geometry, &ImageShape::width);
  const int64_t bytes = PixelBytes(layer.type, geometry.input.channels);
  for (int64_t y = 0; y < rows.m; ++y) {
    for (int64_t x = 0; x < columns.m; ++x) {
      const int64_t from = NearestInput(layer, rows, y) * columns.n +
                           NearestInput(layer, columns, x);
      std::memcpy(output, inputs[0] + from * bytes, bytes);
      output += bytes;
    }
  }
}

void RunLayer(const BilinearResize& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const Axis rows(layer.grid, geometry, &ImageShape::height);
  const Axis columns(layer.grid, geometry, &ImageShape::width);
  const bool fixed_point = layer.method == Method::kFixedPoint;
  const DataType type = layer.type;
  const int64_t channels = geometry.input.channels;
  for (int64_t pixel = 0; pixel < geometry.output.pixels(); ++pixel) {
    const Taps y = TapsOf(rows, fixed_point, pixel / columns.m);
    const Taps x = TapsOf(columns, fixed_point, pixel % columns.m);
    for (int64_t c = 0; c < channels; ++c) {
      const auto at = [&](int row, int column) {
        return LoadNumber(
            type, inputs[0],
            (y.index[row] * columns.n + x.index[column]) * channels + c);
      };
      const float value = Blend(layer, {at(0, 0), at(0, 1), at(1, 0), at(1, 1)},
                                x.weight, y.weight);
      if (IsFloat(type)) {
        StoreFloat(type, value, output, pixel * channels + c);
      } else {
        output[pixel * channels + c] = static_cast<uint8_t>(static_cast<int>(
            std::clamp(value, F32(Lowest(type)), F32(Highest(type)))));
      }
    }
  }
}

}  // namespace qconv::reference
