#include "kernels/cpu/movement/blocks.h"

#include <cstring>

#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

template <int kBytes>
struct WholeMove {
  void operator()(uint8_t* to, const uint8_t* from) const {
    std::memcpy(to, from, kBytes);
  }
};

// For kBytes to 2 * kBytes: the first and the last kBytes, which overlap.
template <int kBytes>
struct TwoMoves {
  void operator()(uint8_t* to, const uint8_t* from) const {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + bytes - kBytes, from + bytes - kBytes, kBytes);
  }

  int64_t bytes;
};

// Calls `loop` with a function that copies `bytes`. Short runs are moved in
// line, since a call of memcpy would cost more than they do.
template <typename Loop>
void WithMove(int64_t bytes, Loop loop) {
  if (bytes == 1) return loop(WholeMove<1>());
  if (bytes == 2) return loop(WholeMove<2>());
  if (bytes == 3) return loop(WholeMove<3>());
  if (bytes == 4) return loop(WholeMove<4>());
  if (bytes <= 8) return loop(TwoMoves<4>{bytes});
  if (bytes <= 16) return loop(TwoMoves<8>{bytes});
  if (bytes <= 32) return loop(TwoMoves<16>{bytes});
  if (bytes <= 64) return loop(TwoMoves<32>{bytes});
  if (bytes <= 128) return loop(TwoMoves<64>{bytes});
  loop([=](uint8_t* to, const uint8_t* from) { std::memcpy(to, from, bytes); });
}

}  // namespace

void CopyRuns(int64_t count, int64_t bytes, const uint8_t* source,
              int64_t source_step, uint8_t* destination,
              int64_t destination_step) {
  if (source_step == bytes && destination_step == bytes) {
    std::memcpy(destination, source, count * bytes);
    return;
  }
  WithMove(bytes, [=](auto move) {
    for (int64_t i = 0; i < count; ++i) {
      move(destination + i * destination_step, source + i * source_step);
    }
  });
}

void GatherRuns(std::span<const int32_t> indices, int64_t bytes,
                const uint8_t* source, uint8_t* destination) {
  WithMove(bytes, [=](auto move) {
    uint8_t* to = destination;
    for (const int32_t index : indices) {
      move(to, source + index * bytes);
      to += bytes;
    }
  });
}

void Fill(const Padding& layer, int64_t bytes, uint8_t* destination) {
  const int element_bytes = ElementBytes(layer.type);
  if (element_bytes == 1) {
    std::memset(destination, layer.value[0], bytes);
    return;
  }
  uint8_t pattern[16];
  for (int i = 0; i < 16; ++i)
    pattern[i] = layer.value[i & (element_bytes - 1)];
  int64_t done = 0;
  for (; done + 16 <= bytes; done += 16) {
    std::memcpy(destination + done, pattern, 16);
  }
  std::memcpy(destination + done, pattern, bytes - done);
}

}  // namespace qconv::cpu
