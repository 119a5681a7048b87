// The arithmetic of float convolution, as conv.cl describes. A word is one
// float32. Sums start from the channel's bias and take fused products in the
// order of the weights, as the CPU's do. So a sign or a rounding of the result
// falls the same way on both.

static uint8 StartSums(__global const struct OctetSettings* octet) {
  return as_uint8(octet->biases);
}

static uint PaddingWord(const Conv* conv, uint word) { return 0; }

static uint LoadWord(const Conv* conv, uint pixel, uint group, uint word) {
  const uint index =
      pixel * InputChannels(conv) + group * conv->layer->group_inputs + word;
  return conv->layer->input_type == TYPE_FLOAT16
             ? as_uint(vload_half(index, (__global const half*)conv->input))
             : ((__global const uint*)conv->input)[index];
}

static uint8 LoadLanes(const Conv* conv, uint pixel, uint8 groups, uint word) {
  const int type = conv->layer->input_type;
  const uint first = pixel * InputChannels(conv);
  return as_uint8(
      LanesAreNeighbours(conv)
          ? LoadFloatOctet(type, conv->input, (first + groups.s0) / 8)
          : GatherFloats(type, conv->input, first + groups));
}

static uint8 MultiplyAddLanes(uint8 inputs, uint8 weights, uint8 sums) {
  return as_uint8(fma(as_float8(inputs), as_float8(weights), as_float8(sums)));
}

static uint8 MultiplyAdd(uint input, uint8 weights, uint8 sums) {
  return MultiplyAddLanes((uint8)(input), weights, sums);
}

static void Finish(const Conv* conv, Window window, Octet octet, uint8 sums,
                   uint input_sum) {
  float8 real = as_float8(sums);
  if (conv->layer->full_bias_images != 0)
    real += as_float8(LoadBiases(conv, window, octet));
  StoreFloats(conv->layer->output_type, Activate(conv->layer->activation, real),
              conv->output, OutputIndex(conv, window, octet), octet.count);
}
