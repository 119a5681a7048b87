// The host's side of gemm.cl and stream.cl, for int8 and binary layers alike.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LOWERING_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LOWERING_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/layers/conv.h"
#include "kernels/opencl/nvidia/gemm/gemm_layout.h"
#include "kernels/opencl/nvidia/gemm/gemm_tiles.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

class GemmLowering : public LayerLowering {
 public:
  bool is_tuned_for_device() const override { return true; }
  int tile_count() const override { return std::ssize(tiles_.all()); }
  int default_tile_count() const override { return tiles_.default_count(); }
  int ChooseTile(const Geometry& geometry, int64_t batch) const override {
    return tiles_.Choose(ExtentOf(geometry, batch));
  }
  int Claim(std::span<const Follower> followers) override;
  std::string KernelName(int tile) const override;
  ProgramSource Source(int tile) const override;
  Launch LaunchFor(int tile, const Geometry& geometry,
                   int64_t batch) const override;

 protected:
  GemmLowering(const ConvShape& shape, DataType input_type,
               const GemmOutput& output, Instruction instruction,
               const DeviceTraits& device);

  // The size of PackWeights().
  int64_t packed_bytes() const {
    return layout_.weight_bytes() * (tiles_.any_streams() ? 2 : 1);
  }

  // `fill(channel, tap, bytes)` writes the weights of one group's inputs. The
  // channel is -1 for the row that counts inputs.
  std::vector<uint8_t> PackWeights(
      absl::FunctionRef<void(int, int64_t, std::span<uint8_t>)> fill) const;

  // Defines what the output's file needs, joined_ included, and returns it.
  virtual std::string_view DefineOutput(SourceBuilder& source) const = 0;
  // The padding word, then OUTPUT_PARAMETERS.
  virtual void AppendScalars(std::vector<int32_t>& scalars) const = 0;

  JoinedLayers joined_;
  const ConvShape& shape_;
  const GemmLayout layout_;

 private:
  GemmExtent ExtentOf(const Geometry& geometry, int64_t batch) const;
  void DefineLayout(SourceBuilder& source) const;
  void DefineTile(const GemmTile& tile, SourceBuilder& source) const;
  void DefineInstruction(const GemmTile& tile, SourceBuilder& source) const;

  const DataType input_type_;
  GemmTiles tiles_;
};

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LOWERING_H_
