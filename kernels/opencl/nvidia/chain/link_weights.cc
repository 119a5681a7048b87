#include "kernels/opencl/nvidia/chain/link_weights.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/algebra.h"
#include "kernels/opencl/nvidia/chain/stage.h"
#include "kernels/opencl/nvidia/gemm/gemm_layout.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int64_t kStepBytes =
    int64_t{kTileChannels} * kStepPieces * kPieceBytes;
constexpr int64_t kPlaceBytes = 2 * sizeof(int32_t);
constexpr int64_t kTableBytes = sizeof(int32_t) * kTileTables * kTileChannels;

int PartsOf(const Int8Conv& layer) {
  if (CenteredWeightsFitBytes(layer)) return 1;
  const int64_t depth = layer.shape.depth();
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    const int8_t* const weights = layer.weights.data() + channel * depth;
    if (*std::max_element(weights, weights + depth) -
            layer.weight_zero_points[channel] >
        2 * INT8_MAX)
      return 3;
  }
  return 2;
}

// What is left of `weight` after the earlier parts, as far as a byte holds it.
int8_t PartOf(int weight, int part) {
  return static_cast<int8_t>(
      std::clamp(weight - std::clamp(weight, INT8_MIN * part, INT8_MAX * part),
                 INT8_MIN, INT8_MAX));
}

}  // namespace

bool LinkWeights::Takes(const Int8Conv& layer) {
  const ConvShape& shape = layer.shape;
  const int64_t reach =
      shape.x.span() + shape.x.stride + MostPadding(shape.x, shape.auto_pad);
  return Int8Output::Takes(layer) && shape.taps() <= 1 << 10 &&
         SaturatingProduct({reach, shape.input_channels()}) < 1 << 24;
}

LinkWeights::LinkWeights(const Int8Conv& layer)
    : layer_(layer), parts_(PartsOf(layer)) {
  for (int tile = 0; tile * kTileChannels < layer.shape.output_channels();
       ++tile) {
    pieces_.push_back(Cover(tile));
    steps_ = std::max<int64_t>(
        steps_, CeilDiv(parts_ * std::ssize(pieces_.back()), kStepPieces));
  }
}

bool LinkWeights::whole_pieces() const {
  return layer_.shape.input_channels() % kPieceBytes == 0;
}

std::vector<LinkWeights::Piece> LinkWeights::Cover(int tile) const {
  const ConvShape& shape = layer_.shape;
  const int last_output =
      std::min((tile + 1) * kTileChannels, shape.output_channels()) - 1;
  int first = tile * kTileChannels / shape.group_outputs * shape.group_inputs;
  if (whole_pieces()) first -= first % kPieceBytes;
  const int end = (last_output / shape.group_outputs + 1) * shape.group_inputs;

  std::vector<Piece> pieces;
  for (int y = 0; y < shape.y.taps; ++y) {
    int right = 0;
    for (int x = 0; x < shape.x.taps; ++x) {
      const int pixel = x * shape.x.dilation * shape.input_channels();
      for (right = std::max(right, pixel + first); right < pixel + end;
           right += kPieceBytes)
        pieces.push_back({y, right});
    }
  }
  return pieces;
}

std::vector<uint8_t> LinkWeights::Pack() const {
  std::vector<uint8_t> bytes = Weights();
  for (const std::vector<uint8_t>& more : {Pieces(), Tables()})
    bytes.insert(bytes.end(), more.begin(), more.end());
  return bytes;
}

int64_t LinkWeights::pieces_offset() const {
  return tiles() * steps_ * kStepBytes;
}

int64_t LinkWeights::tables_offset() const {
  return pieces_offset() + tiles() * steps_ * kStepPieces * kPlaceBytes;
}

int64_t LinkWeights::size_bytes() const {
  return tables_offset() + tiles() * kTableBytes;
}

std::vector<uint8_t> LinkWeights::Pieces() const {
  std::vector<int32_t> places;
  for (const std::vector<Piece>& pieces : pieces_) {
    for (int64_t i = 0; i < steps_ * kStepPieces; ++i) {
      const Piece piece = pieces[i % std::ssize(pieces)];
      Append({int64_t{piece.tap_y} * layer_.shape.y.dilation, piece.right},
             places);
    }
  }
  return BytesOf(places);
}

std::vector<uint8_t> LinkWeights::Weights() const {
  std::vector<uint8_t> weights(pieces_offset());
  for (int tile = 0; tile < tiles(); ++tile) {
    int index = 0;
    for (int part = 0; part < parts_; ++part) {
      for (const Piece piece : pieces_[tile]) {
        PackPiece(tile, piece, part, index % kStepPieces,
                  &weights[(tile * steps_ + index / kStepPieces) * kStepBytes]);
        ++index;
      }
    }
  }
  return weights;
}

void LinkWeights::PackPiece(int tile, Piece piece, int part, int slot,
                            uint8_t* step) const {
  const ConvShape& shape = layer_.shape;
  for (int byte = 0; byte < kPieceBytes; ++byte) {
    const auto [column, input] =
        std::div(piece.right + byte, shape.input_channels());
    const auto [x, between] = std::div(column, shape.x.dilation);
    if (between != 0 || x >= shape.x.taps) continue;
    const auto [group, in_group] = std::div(input, shape.group_inputs);
    const int64_t index =
        (int64_t{piece.tap_y} * shape.x.taps + x) * shape.group_inputs +
        in_group;
    const int end =
        std::min((group + 1) * shape.group_outputs, (tile + 1) * kTileChannels);
    for (int channel =
             std::max(group * shape.group_outputs, tile * kTileChannels);
         channel < end; ++channel) {
      // Each instruction takes half of every piece and half of every quad. Of
      // its four registers, the odd ones hold the odd channel.
      const int instruction = byte / 8 * 2 + channel % 4 / 2;
      const int lane = channel % kTileChannels / 4 * 4 + slot;
      const int word = byte % 8 / 4 * 2 + channel % 2;
      step[((instruction * 32 + lane) * 4 + word) * 4 + byte % 4] =
          PartOf(layer_.weights[channel * shape.depth() + index] -
                     layer_.weight_zero_points[channel],
                 part);
    }
  }
}

std::vector<uint8_t> LinkWeights::Tables() const {
  constexpr int64_t kRunBytes = kTableBytes / kTileTables;
  const std::vector<uint8_t> whole =
      Int8Output(layer_, tiles() * kTileChannels).Tables();
  std::vector<uint8_t> tables;
  for (int64_t tile = 0; tile < tiles(); ++tile) {
    for (int64_t table = 0; table < kTileTables; ++table) {
      const auto run = whole.begin() + (table * tiles() + tile) * kRunBytes;
      tables.insert(tables.end(), run, run + kRunBytes);
    }
  }
  return tables;
}

}  // namespace qconv::opencl::nvidia
