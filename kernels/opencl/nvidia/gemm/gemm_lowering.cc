#include "kernels/opencl/nvidia/gemm/gemm_lowering.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/sources.h"
#include "kernels/opencl/nvidia/wgmma.h"

namespace qconv::opencl::nvidia {

GemmLowering::GemmLowering(const ConvShape& shape, DataType input_type,
                           const GemmOutput& output, Instruction instruction,
                           const DeviceTraits& device)
    : shape_(shape),
      layout_(shape, input_type),
      input_type_(input_type),
      tiles_({.instruction = instruction,
              .layout = layout_,
              .binary = input_type == DataType::kBit,
              .output = output,
              .compute_units = device.compute_units}) {}

int GemmLowering::Claim(std::span<const Follower> followers) {
  GemmProblem problem = tiles_.problem();
  if (!Is8Bit(problem.output.type)) return 0;
  // A pair's other operand is read in whole words.
  joined_ = JoinedLayers::Claim(followers, shape_.output_channels() % 8 == 0);
  problem.output.paired = joined_.pair.has_value();
  tiles_ = GemmTiles(problem);
  return joined_.count();
}

std::vector<uint8_t> GemmLowering::PackWeights(
    absl::FunctionRef<void(int, int64_t, std::span<uint8_t>)> fill) const {
  std::vector<uint8_t> weights(packed_bytes());
  const int64_t group_bytes = PixelBytes(input_type_, shape_.group_inputs);
  const auto fill_row = [&](int channel, int64_t row) {
    const int64_t group = std::max(channel, 0) / shape_.group_outputs;
    const int64_t first = row * layout_.weight_pitch + group * group_bytes -
                          layout_.SliceOffset(group / layout_.slice_groups);
    for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
      const int64_t offset = first +
                             tap / layout_.run_taps * layout_.run_pitch +
                             tap % layout_.run_taps * layout_.pixel_bytes;
      fill(channel, tap, std::span(weights).subspan(offset, group_bytes));
    }
  };
  for (int channel = 0; channel < shape_.output_channels(); ++channel)
    fill_row(channel, RowOfChannel(channel, layout_.order_channels));
  fill_row(-1, layout_.channels);
  // For stream.cl, word j of work item i's piece becomes word i of slot j.
  const int64_t size = layout_.weight_bytes();
  for (int64_t to = 0; size + to < std::ssize(weights); to += 4) {
    const int64_t in_turn = to % (4 * layout_.piece);
    const int64_t from =
        to - in_turn + in_turn / 4 % 4 * layout_.piece + in_turn / 16 * 4;
    std::copy_n(&weights[from], 4, &weights[size + to]);
  }
  return weights;
}

std::string GemmLowering::KernelName(int index) const {
  const GemmTile& tile = tiles_.all()[index];
  std::string name = absl::StrFormat(
      "%s_%s_%dx%dx%d_s%dw%d",
      input_type_ == DataType::kBit ? "binary" : "int8",
      tiles_.problem().instruction == Instruction::kWgmma ? "wgmma" : "mma",
      tile.pixels, tile.channels, tile.depth, tile.stages, tile.warps);
  if (tile.loader_warps > 0) absl::StrAppend(&name, "l", tile.loader_warps);
  if (tile.feed == Feed::kPatch) name += "_patch";
  if (tile.feed == Feed::kStream) name += "_stream";
  return name + joined_.Suffix();
}

void GemmLowering::DefineInstruction(const GemmTile& tile,
                                     SourceBuilder& source) const {
  if (tiles_.problem().instruction == Instruction::kWgmma) {
    const int columns = tiles_.Columns(tile);
    DefineWgmmaSums(columns, source);
    source.DefineString(
        "WGMMA", WgmmaText(columns, input_type_, tile.feed == Feed::kStream));
    return;
  }
  const bool binary = input_type_ == DataType::kBit;
  source.DefineString("MMA_SHAPE", binary ? "k256" : "k32");
  source.DefineString(
      "MMA_TYPES", binary
                       ? "s32.b1.b1.s32.and.popc"
                       : absl::StrCat("s32.", PtxType(input_type_), ".s8.s32"));
}

void GemmLowering::DefineLayout(SourceBuilder& source) const {
  source.DefineWindow(shape_);
  source.Define("PADDED", layout_.padded);
  source.Define("POINTWISE", layout_.pointwise);
  source.Define("PIXEL_BYTES", layout_.pixel_bytes);
  source.Define("SLICE_BYTES", layout_.slice_bytes);
  source.Define("SLICE_CHANNELS", layout_.slice_channels);
  source.Define("STAGED_OUTPUT", tiles_.problem().stages_output());
  source.Define("CHUNK", layout_.chunk);
  source.Define("PIECE", layout_.piece);
  source.Define("RUN_TAPS", layout_.run_taps);
  source.Define("RUN_PITCH", layout_.run_pitch);
  source.Define("DEPTH", layout_.depth);
  source.Define("WEIGHT_PITCH", layout_.weight_pitch);
  source.Define("CHANNELS", shape_.output_channels());
  source.Define("TABLE_PITCH", layout_.channels);
  source.Define("ORDER_CHANNELS", layout_.order_channels);
  source.Define("INPUT_SUMS", tiles_.problem().output.input_sums);
  // Only copies of 16 bytes can pass the level 1 cache by. Small binary pixels
  // are better off in it, since neighbouring taps share their sectors.
  const bool small_bits = input_type_ == DataType::kBit && layout_.depth <= 256;
  source.DefineString("INPUT_CACHE",
                      layout_.chunk < 16 || small_bits ? "ca" : "cg");
  // Every work group reads small weights, so they are worth the level 1 cache.
  constexpr int64_t kCachedWeightBytes = 24 << 10;
  source.DefineString(
      "WEIGHT_CACHE",
      layout_.channels * layout_.depth <= kCachedWeightBytes ? "ca" : "cg");
}

void GemmLowering::DefineTile(const GemmTile& tile,
                              SourceBuilder& source) const {
  source.Define("TILE_PIXELS", tile.pixels);
  source.Define("TILE_CHANNELS", tile.channels);
  source.Define("TILE_DEPTH", tile.depth);
  source.Define("STAGES", tile.stages);
  source.Define("THREADS", tile.warps * 32);
  source.Define("WARPS_ALONG_CHANNELS", tile.warps_along_channels);
  source.Define("LOADER_WARPS", tile.loader_warps);
  source.Define("HALO", tile.feed == Feed::kPatch ? layout_.halo : 0);
  source.Define("STREAMS", tile.feed == Feed::kStream);
  if (tile.feed == Feed::kStream) {
    source.Define("READS_AHEAD", tile.reads_ahead);
    source.Define("HOLDS_TABLES", tiles_.HoldsTables(tile));
  }
}

ProgramSource GemmLowering::Source(int index) const {
  const GemmTile& tile = tiles_.all()[index];
  SourceBuilder source;
  DefineLayout(source);
  DefineTile(tile, source);
  DefineInstruction(tile, source);
  const std::string_view output = DefineOutput(source);
  const std::string pipeline =
      tile.feed == Feed::kStream
          ? absl::StrCat(kStreamLoadsSource, kStreamSignsSource, kStreamSource)
          : absl::StrCat(tile.feed == Feed::kPatch ? kPatchLoadsSource
                                                   : kGemmLoadsSource,
                         kGemmSignalsSource, kGemmSource);
  const bool wgmma = tiles_.problem().instruction == Instruction::kWgmma;
  ProgramSource program = source.Finish(
      {kTermsSource, kPtxSource, kGemmTileSource, kGemmCopiesSource,
       wgmma ? kWgmmaSource : "", wgmma ? kGemmWgmmaSource : kGemmMmaSource,
       kRequantizeSource, kJoinedLayersSource, kGemmStagingSource,
       kGemmBytesSource, output, kGemmSumsSource, pipeline},
      /*needs_sm90a=*/wgmma);
  if (tile.residents > 0) {
    absl::StrAppend(&program.build_options,
                    " -cl-nv-maxrregcount=", tile.register_limit());
  }
  return program;
}

GemmExtent GemmLowering::ExtentOf(const Geometry& geometry,
                                  int64_t batch) const {
  const int64_t pixels = geometry.output.pixels();
  return {
      .pixels = batch * pixels,
      .period = layout_.pointwise ? 1 : pixels,
      .positions = layout_.halo == 0
                       ? 0
                       : batch * PatchLine(shape_, layout_, geometry).size()};
}

Launch GemmLowering::LaunchFor(int index, const Geometry& geometry,
                               int64_t batch) const {
  const GemmTile& tile = tiles_.all()[index];
  const GemmExtent extent = ExtentOf(geometry, batch);
  const int64_t pixel_step = tiles_.PixelStep(tile, extent);
  const size_t items = (tile.warps + tile.loader_warps) * 32;
  Launch launch = {
      .global = {tiles_.LaunchedGroups(tile, pixel_step) * items, 1, 1},
      .local = {items, 1, 1}};
  if (tile.feed == Feed::kStream) {
    const int64_t input_pixels =
        layout_.pointwise
            ? pixel_step
            : pixel_step / extent.period * geometry.input.pixels();
    Append({pixel_step, input_pixels * layout_.pixel_bytes}, launch.scalars);
  }
  Append({extent.pixels, geometry.input.height, geometry.input.width,
          geometry.pad_top, geometry.pad_left},
         launch.scalars);
  AppendDivisor(geometry.output.pixels(), launch.scalars);
  AppendDivisor(geometry.output.width, launch.scalars);
  if (tile.feed == Feed::kPatch) {
    const PatchLine line(shape_, layout_, geometry);
    Append({batch, line.strip_width}, launch.scalars);
    for (const int64_t divisor : {line.pitch, line.rows, line.strips})
      AppendDivisor(divisor, launch.scalars);
  }
  AppendScalars(launch.scalars);
  return launch;
}

}  // namespace qconv::opencl::nvidia
