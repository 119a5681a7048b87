// An 8-bit pool of a small window, by the Reduce of max_pool.cl or
// average_pool.cl. A work item takes 16 channels of one output pixel.

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const uchar* restrict input, global uchar* restrict output,
    int items, int height, int width, int channels, int pad_top, int pad_left,
    DIVISOR_PARAMETERS(pixel_items), DIVISOR_PARAMETERS(output_width),
    DIVISOR_PARAMETERS(output_height), REDUCER_PARAMETERS) {
  uint channel = get_global_id(0);
  if (channel >= items) return;
  const uint pixel = Divide(&channel, (Divisor)DIVISOR(pixel_items));
  channel *= 16;
  uint x = pixel;
  uint y = Divide(&x, (Divisor)DIVISOR(output_width));
  const uint image = Divide(&y, (Divisor)DIVISOR(output_height));
  global uchar* to = output + (pixel * channels + channel);
  Window window = {input + (image * height * width * channels + channel),
                   y * STRIDE_Y - pad_top,
                   x * STRIDE_X - pad_left,
                   height,
                   width,
                   channels};
  if (channels % 16 == 0) {
    window.aligned = true;
    *(global uint4*)to = Reduce(window, REDUCER_ARGUMENTS);
    return;
  }
  const uint4 bytes = Reduce(window, REDUCER_ARGUMENTS);
  const uint words[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
  UNROLL for (int i = 0; i < 16; ++i) {
    if (channel + i < channels) to[i] = words[i / 4] >> 8 * (i % 4);
  }
}
