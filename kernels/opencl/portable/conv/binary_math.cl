// The arithmetic of binary convolution, as conv.cl describes. A word is 32
// signs, with zeros past a group's last, and a sum counts the signs that
// differ:
//
//   dot = depth - 2 * popcount(x ^ w)
//
// The padding is read as -1. For another pad value, Finish adds pad_value + 1
// times the weights of each padded tap, whose sums are Conv::addends as
// [tap][channel, rounded up to 8]. An octet begins on a multiple of 8 channels.

static uint PaddingWord(const Conv* conv, uint word) { return 0; }

static uint LoadWord(const Conv* conv, uint pixel, uint group, uint word) {
  const uint inputs = conv->layer->group_inputs;
  const uint channel = group * inputs + 32 * word;
  __global const uint* words =
      (__global const uint*)conv->input +
      (pixel * CeilDiv(InputChannels(conv), 32) + channel / 32);
  const uint skipped = channel % 32;
  const uint count = min(inputs - 32 * word, 32u);
  uint signs = words[0] >> skipped;
  if (skipped + count > 32) signs |= words[1] << (32 - skipped);
  return signs & 0xFFFFFFFFu >> (32 - count);
}

static uint8 LoadLanes(const Conv* conv, uint pixel, uint8 groups, uint word) {
#define WORD_OF_GROUP(group) LoadWord(conv, pixel, group, word)
  return MAP_LANES(uint8, WORD_OF_GROUP, groups);
}

static uint8 MultiplyAddLanes(uint8 inputs, uint8 weights, uint8 sums) {
  return sums + popcount(inputs ^ weights);
}

static uint8 MultiplyAdd(uint inputs, uint8 weights, uint8 sums) {
  return MultiplyAddLanes((uint8)(inputs), weights, sums);
}

static uint8 SumOfPaddedWeights(const Conv* conv, Window window, Octet octet) {
  __constant struct ConvSettings* layer = conv->layer;
  uint8 sum = 0;
  if (IsInside(conv, window.top, window.left) &&
      IsInside(conv, window.top + (layer->taps_y - 1) * layer->dilation_y,
               window.left + (layer->taps_x - 1) * layer->dilation_x)) {
    return sum;
  }
  __global const uint8* tap_sums =
      (__global const uint8*)conv->addends + octet.first / 8;
  for (int tap_y = 0; tap_y < layer->taps_y; ++tap_y) {
    for (int tap_x = 0; tap_x < layer->taps_x; ++tap_x) {
      if (!IsInside(conv, window.top + tap_y * layer->dilation_y,
                    window.left + tap_x * layer->dilation_x)) {
        sum += *tap_sums;
      }
      tap_sums += CeilDiv(OutputChannels(conv), 8);
    }
  }
  return sum;
}

static uint8 StartSums(__global const struct OctetSettings* octet) { return 0; }

static void Finish(const Conv* conv, Window window, Octet octet, uint8 sums,
                   uint input_sum) {
  __constant struct ConvSettings* layer = conv->layer;
  const uint depth = layer->taps_y * layer->taps_x * layer->group_inputs;
  uint8 dots = depth - 2u * sums;
  if (layer->pad_value != -1) {
    dots +=
        (uint)(layer->pad_value + 1) * SumOfPaddedWeights(conv, window, octet);
  }
  const int type = layer->output_type;
  const uint index = OutputIndex(conv, window, octet);
  if (type == TYPE_INT32) {
    StoreWords(dots, conv->output, index, octet.count);
    return;
  }
  const float8 real =
      Add(Multiply(convert_float8(as_int8(dots)), octet.settings->scales),
          octet.settings->offsets);
  if (type == TYPE_BIT) {
    StoreBits(SignIsSet(real, layer->zero_is_positive), conv->output,
              window.pixel, octet.first, OutputChannels(conv));
  } else if (Is8Bit(type)) {
    const float8 steps = DivideForRounding(real, (float8)(layer->output_scale));
    StoreBytes(ToBytes(RoundTiesToEven(steps), (int8)(layer->output_zero_point),
                       layer->output_min, layer->output_max),
               conv->output, index, octet.count);
  } else {
    StoreFloats(type, real, conv->output, index, octet.count);
  }
}
