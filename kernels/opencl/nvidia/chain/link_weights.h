// A convolution's constants as the chain's conv.cl reads them.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_WEIGHTS_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_WEIGHTS_H_

#include <cstdint>
#include <vector>

#include "kernels/layers/conv.h"

namespace qconv::opencl::nvidia {

// The depth of a tile of channels is a list of pieces: runs of input bytes,
// which together cover the taps and the channels that the tile reads. Bytes
// that a channel has no use for meet zero weights. So one kernel serves every
// window, every count of channels, and groups too.
//
// Where w - zw does not fit a byte, the list is repeated, and the weights of
// its parts add up to that.
class LinkWeights {
 public:
  // Whether positions in a row fit the kernel's numbers, and the window is
  // small enough to be worth a list.
  static bool Takes(const Int8Conv& layer);

  // `layer` must outlive it.
  explicit LinkWeights(const Int8Conv& layer);

  int64_t tiles() const { return std::ssize(pieces_); }
  // Of each tile.
  int64_t steps() const { return steps_; }
  // Whether each piece is aligned, and lies within one pixel.
  bool whole_pieces() const;

  // Weights(), Pieces() and Tables(), one after another.
  std::vector<uint8_t> Pack() const;
  int64_t pieces_offset() const;
  int64_t tables_offset() const;
  int64_t size_bytes() const;

 private:
  struct Piece {
    int tap_y = 0;
    int right = 0;
  };

  // Per tile and step, the left operands of four instructions.
  std::vector<uint8_t> Weights() const;
  // Per tile and piece, two ints: its rows below the first tap, and its bytes
  // to the right of it.
  std::vector<uint8_t> Pieces() const;
  // Per tile, its part of Int8Output's tables.
  std::vector<uint8_t> Tables() const;

  std::vector<Piece> Cover(int tile) const;
  // Writes `part` of the weights that meet `piece`, the `slot`-th of a step.
  void PackPiece(int tile, Piece piece, int part, int slot,
                 uint8_t* step) const;

  const Int8Conv& layer_;
  int parts_ = 1;
  // Per tile, without the repeats.
  std::vector<std::vector<Piece>> pieces_;
  int64_t steps_ = 0;
};

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_WEIGHTS_H_
