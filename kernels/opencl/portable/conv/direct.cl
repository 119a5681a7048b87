// Convolution whose groups are too small for a GEMM, in the terms of conv.cl:
// depthwise, or binary with groups that split an octet.
//
// Octets run on from one group to the next, and each lane reads its own group.
// A work item computes one octet of ITEM_PIXELS neighbours in a row, which
// share its loads of weights. The next work item has the next octet.

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    CONV_PARAMETERS) {
  const Conv conv = CONV_FROM_PARAMETERS;
  const uint channels = OutputChannels(&conv);
  const uint all_octets = CeilDiv(channels, 8);
  const uint row_strips = CeilDiv(output_width, ITEM_PIXELS);

  const uint item = get_global_id(0);
  const uint strip = item / all_octets;
  const uint row = strip / row_strips;
  if (row >= (uint)(batch * output_height)) return;
  const uint column = strip % row_strips * ITEM_PIXELS;
  const uint octet_index = item % all_octets;
  const Octet octet = {octets + octet_index, octet_index * 8,
                       min(channels - octet_index * 8, 8u)};
  uint8 groups = LaneIndices(octet.first, octet.count);
  if (layer->group_outputs > 1) groups /= (uint)layer->group_outputs;
  Window window = WindowAt(&conv, row, column);

  uint8 sums[ITEM_PIXELS];
#pragma unroll
  for (int i = 0; i < ITEM_PIXELS; ++i) sums[i] = StartSums(octet.settings);

  __global const uint8* next_weights = weights + octet_index;
  for (int tap_y = 0; tap_y < layer->taps_y; ++tap_y) {
    const int y = window.top + tap_y * layer->dilation_y;
    for (int tap_x = 0; tap_x < layer->taps_x; ++tap_x) {
      for (int word = 0; word < layer->tap_words; ++word) {
        const uint8 octet_weights = *next_weights;
        next_weights += all_octets;
#pragma unroll
        for (int i = 0; i < ITEM_PIXELS; ++i) {
          const int x =
              window.left + i * layer->stride_x + tap_x * layer->dilation_x;
          uint8 inputs = 0;
          if (IsInside(&conv, y, x)) {
            inputs = LoadLanes(&conv, InputPixel(&conv, window.image, y, x),
                               groups, word);
          }
          sums[i] = MultiplyAddLanes(inputs, octet_weights, sums[i]);
        }
      }
    }
  }

  // Shifting the sums down keeps them in registers, with one copy of Finish.
#pragma unroll 1
  for (uint left = min(output_width - column, (uint)ITEM_PIXELS); left > 0;
       --left) {
    Finish(&conv, window, octet, sums[0], 0);
    ++window.pixel;
    window.left += layer->stride_x;
#pragma unroll
    for (int i = 1; i < ITEM_PIXELS; ++i) sums[i - 1] = sums[i];
  }
}
