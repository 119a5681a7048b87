#include "client/demo/drawing.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "base/integers.h"

namespace qconv::demo {
namespace {

// How long `z` takes to escape, from 0 to 1, without steps.
double EscapeTime(std::complex<double> z) {
  constexpr std::complex<double> kSeed(-0.7269, 0.1889);
  constexpr int kSteps = 600;
  for (int step = 0; step < kSteps; ++step) {
    z = z * z + kSeed;
    if (std::norm(z) > 256) {
      const double smooth = step + 4 - std::log2(std::log2(std::norm(z)));
      return std::clamp(smooth / kSteps, 0.0, 1.0);
    }
  }
  return 1;
}

}  // namespace

Picture Montage(const std::vector<Picture>& tiles, int64_t columns) {
  constexpr int64_t kGap = 4;
  const int64_t cell_height = tiles.front().height + kGap;
  const int64_t cell_width = tiles.front().width + kGap;
  Picture montage(CeilDiv(std::ssize(tiles), columns) * cell_height - kGap,
                  columns * cell_width - kGap);
  for (int64_t i = 0; i < std::ssize(tiles); ++i) {
    for (int64_t y = 0; y < tiles[i].height; ++y) {
      std::copy_n(
          tiles[i].at(y, 0), tiles[i].width * Picture::kChannels,
          montage.at(i / columns * cell_height + y, i % columns * cell_width));
    }
  }
  return montage;
}

Picture DrawFractal() {
  constexpr int kHeight = 360;
  constexpr int kWidth = 540;
  constexpr double kPixelSize = 1.2 / kWidth;
  Picture picture(kHeight, kWidth);
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const double time = EscapeTime(
          {(x - kWidth / 2.0) * kPixelSize, (y - kHeight / 2.0) * kPixelSize});
      for (int channel = 0; channel < Picture::kChannels; ++channel) {
        const double wave = std::cos(9 * std::sqrt(time) + 0.7 * channel + 2.2);
        picture.at(y, x)[channel] = static_cast<uint8_t>(127.5 * (1 + wave));
      }
    }
  }
  return picture;
}

}  // namespace qconv::demo
