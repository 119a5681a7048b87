// The tile shapes of the tensor-core kernels, and the choice among them.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_TILES_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_TILES_H_

#include <cstdint>
#include <vector>

#include "kernels/layers/types.h"
#include "kernels/opencl/nvidia/gemm/gemm_layout.h"

namespace qconv::opencl::nvidia {

// Of a compute unit.
inline constexpr int kUnitRegisters = 1 << 16;

enum class Instruction { kMma, kWgmma };

// How pixels reach the tensor cores: by gemm_loads.cl, patch_loads.cl or
// stream_loads.cl.
enum class Feed { kTaps, kPatch, kStream };

// gemm_tile.cl and stream.cl explain the fields.
struct GemmTile {
  int pixels = 0;
  int channels = 0;
  int depth = 0;
  int stages = 0;
  int warps = 0;
  int warps_along_channels = 1;
  int loader_warps = 0;
  Feed feed = Feed::kTaps;
  int reads_ahead = 0;
  // The work groups that share a compute unit. 0 leaves it to the compiler.
  int residents = 0;

  // For each work item, given `residents`.
  int register_limit() const;
  bool operator==(const GemmTile&) const = default;
};

struct GemmOutput {
  DataType type = DataType::kUint8;
  bool input_sums = false;
  // The constants of each channel of an int8 layer.
  int tables = 0;
  // Whether the kernel also combines it with another tensor.
  bool paired = false;
};

// The output pixels of a batch.
struct GemmExtent {
  int64_t pixels = 0;
  // Pixels that are this far apart have the same padding.
  int64_t period = 1;
  // Of patch_loads.cl's line.
  int64_t positions = 0;
};

// What the choice depends on, apart from the extent.
struct GemmProblem {
  Instruction instruction = Instruction::kMma;
  GemmLayout layout;
  bool binary = false;
  GemmOutput output;
  int compute_units = 1;

  bool stages_output() const {
    return layout.uneven_output && Is8Bit(output.type);
  }
};

class GemmTiles {
 public:
  explicit GemmTiles(const GemmProblem& problem);

  const GemmProblem& problem() const { return problem_; }
  // Those that Choose returns come first.
  const std::vector<GemmTile>& all() const { return tiles_; }
  int default_count() const { return default_count_; }
  int Choose(const GemmExtent& extent) const;
  bool any_streams() const;

  // The pixels or positions that all work groups together take at once.
  int64_t PixelStep(const GemmTile& tile, const GemmExtent& extent) const;
  // The work groups that take `pixels` at once.
  int64_t Groups(const GemmTile& tile, int64_t pixels) const;
  // Fewer, if they stay for more tiles.
  int64_t LaunchedGroups(const GemmTile& tile, int64_t pixels) const;
  // The work groups that fit a compute unit at once.
  int64_t Residents(const GemmTile& tile) const;
  // The channels, and the columns that sum the inputs.
  int Columns(const GemmTile& tile) const;
  // Whether a tile that streams has registers for the output's constants.
  bool HoldsTables(const GemmTile& tile) const;

  // The steps in which it takes the depth.
  int Steps(const GemmTile& tile) const;
  int64_t LocalBytes(const GemmTile& tile) const;

 private:
  // Fits the tile to the layer, and lists it unless that fails.
  void Add(GemmTile tile);
  bool Allows(Feed feed) const;
  // Moves to the front the few tiles that between them serve all sizes best.
  void PickDefaults();

  GemmProblem problem_;
  std::vector<GemmTile> tiles_;
  int default_count_ = 0;
};

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_TILES_H_
