// The arithmetic of integer convolution, as conv.cl describes.
//
// For gemm.cl a word is four input channels as signed bytes, with zeros past a
// group's last. The padding holds zx, so that over all taps
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zw * sum(x) - zx * sum(w - zw)
//
// whose last term is a constant. For direct.cl a word is one x - zx or w - zw,
// and the constants of the other terms are zero.

// With it as the weights, MultiplyAdd gives sum(x).
#define UNIT_WEIGHTS 0x01010101u

static uint BytesInWord(const Conv* conv, uint word) {
  return min(conv->layer->group_inputs - 4 * word, 4u);
}

static uint KeepBytes(uint value, uint count) {
  return value & 0xFFFFFFFFu >> (32 - 8 * count);
}

static uint PaddingWord(const Conv* conv, uint word) {
  return KeepBytes((conv->layer->input_zero_point & 0xFF) * 0x01010101u,
                   BytesInWord(conv, word));
}

static uint LoadWord(const Conv* conv, uint pixel, uint group, uint word) {
  const uint inputs = conv->layer->group_inputs;
  const uint flip = conv->layer->input_flip;
  __global const uchar* bytes =
      conv->input + (pixel * InputChannels(conv) + group * inputs + 4 * word);
  if (inputs % 4 == 0) return *(__global const uint*)bytes ^ flip;
  const uint count = BytesInWord(conv, word);
  const uint last = count - 1;
  const uchar4 gathered = (uchar4)(bytes[0], bytes[min(1u, last)],
                                   bytes[min(2u, last)], bytes[last]);
  return KeepBytes(as_uint(gathered) ^ flip, count);
}

static uint8 LoadLanes(const Conv* conv, uint pixel, uint8 groups, uint word) {
  const uint first = pixel * InputChannels(conv);
  const uchar8 bytes =
      LanesAreNeighbours(conv)
          ? ((__global const uchar8*)conv->input)[(first + groups.s0) / 8]
          : GatherBytes(conv->input, first + groups);
  const char8 values = as_char8(bytes ^ (uchar)conv->layer->input_flip);
  return as_uint8(convert_int8(values) - conv->layer->input_zero_point);
}

static uint8 MultiplyAddLanes(uint8 inputs, uint8 weights, uint8 sums) {
  return sums + as_uint8(mul24(as_int8(inputs), as_int8(weights)));
}

static uint8 StartSums(__global const struct OctetSettings* octet) { return 0; }

static void Finish(const Conv* conv, Window window, Octet octet, uint8 sums,
                   uint input_sum) {
  __constant struct ConvSettings* layer = conv->layer;
  const int8 dots =
      as_int8(sums - as_uint8(octet.settings->weight_zero_points) * input_sum +
              as_uint8(octet.settings->corrections));
  const int8 biases = as_int8(LoadBiases(conv, window, octet));
  const int8 acc = WrappingSum(dots, biases);
  const int type = layer->output_type;
  const uint index = OutputIndex(conv, window, octet);
  if (Is8Bit(type)) {
    StoreBytes(ToBytes(Requantize(layer, octet.settings, dots, biases),
                       (int8)(layer->output_zero_point), layer->output_min,
                       layer->output_max),
               conv->output, index, octet.count);
  } else if (IsFloat(type)) {
    const float8 real = Multiply(convert_float8(acc), octet.settings->scales);
    StoreFloats(type, Activate(layer->activation, real), conv->output, index,
                octet.count);
  } else {
    StoreIntegers(layer, acc, conv->output, index, octet.count);
  }
}
