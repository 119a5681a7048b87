#include "client/pictures/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace qconv::pictures {
namespace {

constexpr double kCubicRadius = 2;
// Pillow rounds its weights to so many bits, and with them the bytes are its.
constexpr int kWeightBits = 22;

// Keys' kernel, with a = -0.5.
double Cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < kCubicRadius ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// Resizes the rows and makes them columns, so that twice does both axes.
Picture ResizeRowsAndTranspose(const Picture& picture, int64_t size) {
  const double step = static_cast<double>(picture.width) / size;
  const double spread = std::max(step, 1.0);
  Picture result(size, picture.height);
  for (int64_t x = 0; x < size; ++x) {
    const double center = (x + 0.5) * step;
    const int64_t first =
        std::max<int64_t>(0, std::llround(center - kCubicRadius * spread));
    const int64_t end = std::min<int64_t>(
        picture.width, std::llround(center + kCubicRadius * spread));
    std::vector<double> weights;
    double total = 0;
    for (int64_t i = first; i < end; ++i) {
      total += weights.emplace_back(Cubic((i + 0.5 - center) / spread));
    }
    for (double& weight : weights) {
      weight = std::ldexp(std::round(std::ldexp(weight / total, kWeightBits)),
                          -kWeightBits);
    }
    for (int64_t y = 0; y < picture.height; ++y) {
      for (int channel = 0; channel < Picture::kChannels; ++channel) {
        double sum = 0;
        for (int64_t i = first; i < end; ++i) {
          sum += weights[i - first] * picture.at(y, i)[channel];
        }
        result.at(x, y)[channel] =
            static_cast<uint8_t>(std::clamp(std::round(sum), 0.0, 255.0));
      }
    }
  }
  return result;
}

}  // namespace

Picture Resized(const Picture& picture, int64_t height, int64_t width) {
  return ResizeRowsAndTranspose(ResizeRowsAndTranspose(picture, width), height);
}

}  // namespace qconv::pictures
