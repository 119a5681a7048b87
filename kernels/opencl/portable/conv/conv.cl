// What the convolution kernels share. A program is this file, an arithmetic
// (int8_math.cl, float_math.cl or binary_math.cl) and a loop nest (gemm.cl or
// direct.cl). Inputs, weights and sums all travel as 32-bit words, which only
// the arithmetic interprets. It defines:
//
//   StartSums     what an octet's sums start from
//   PaddingWord   what gemm.cl reads outside the image
//   LoadWord      one word of a group's inputs at a pixel
//   MultiplyAdd   sums + that word times the weights of an octet
//   LoadLanes     for direct.cl, a word for each lane's own group; the padding
//                 is zeros
//   MultiplyAddLanes
//   Finish        turns an octet's sums into output elements
//
// Weights are [tap][word][octet][lane], with zeros in the spare lanes. Pixels
// are numbered through the whole batch.

#define CONV_PARAMETERS                                                   \
  __global const uchar *restrict input, __global uchar *restrict output,  \
      __global const int *restrict image_indices,                         \
      __constant struct ConvSettings *layer,                              \
      __global const uint8 *restrict weights,                             \
      __global const struct OctetSettings *restrict octets,               \
      __global const uint *restrict addends, int batch, int input_height, \
      int input_width, int output_height, int output_width, int pad_top,  \
      int pad_left

#define CONV_FROM_PARAMETERS                                                  \
  {input,       output,        image_indices, layer,   addends, input_height, \
   input_width, output_height, output_width,  pad_top, pad_left}

typedef struct {
  __global const uchar* input;
  __global uchar* output;
  // Valid only if the full bias has several images.
  __global const int* image_indices;
  __constant struct ConvSettings* layer;
  // The full bias, or a binary convolution's sums of weights by tap.
  __global const uint* addends;
  uint input_height;
  uint input_width;
  uint output_height;
  uint output_width;
  int pad_top;
  int pad_left;
} Conv;

// An output pixel, and where its first tap lies in the input.
typedef struct {
  uint pixel;
  uint image;
  int top;
  int left;
} Window;

// The output channels that a work item finishes.
typedef struct {
  __global const struct OctetSettings* settings;
  uint first;
  // From 1 to 8.
  uint count;
} Octet;

static uint InputChannels(const Conv* conv) {
  return conv->layer->groups * conv->layer->group_inputs;
}

static uint OutputChannels(const Conv* conv) {
  return conv->layer->groups * conv->layer->group_outputs;
}

// Rows are numbered through the whole batch.
static Window WindowAt(const Conv* conv, uint row, uint column) {
  Window window;
  window.pixel = row * conv->output_width + column;
  window.image = row / conv->output_height;
  window.top =
      (int)(row % conv->output_height) * conv->layer->stride_y - conv->pad_top;
  window.left = (int)column * conv->layer->stride_x - conv->pad_left;
  return window;
}

static bool IsInside(const Conv* conv, int y, int x) {
  return (uint)y < conv->input_height && (uint)x < conv->input_width;
}

static uint InputPixel(const Conv* conv, uint image, int y, int x) {
  return (image * conv->input_height + y) * conv->input_width + x;
}

static uint OutputIndex(const Conv* conv, Window window, Octet octet) {
  return window.pixel * OutputChannels(conv) + octet.first;
}

// The bits of ints or floats.
static uint8 LoadBiases(const Conv* conv, Window window, Octet octet) {
  const int images = conv->layer->full_bias_images;
  if (images == 0) return as_uint8(octet.settings->biases);
  const uint elements =
      conv->output_height * conv->output_width * OutputChannels(conv);
  const size_t image = images > 1 ? conv->image_indices[window.image] : 0;
  const uint index = OutputIndex(conv, window, octet) - window.image * elements;
  return GatherWords(conv->addends + image * elements,
                     LaneIndices(index, octet.count));
}

// Whether the groups of every octet's lanes are an aligned octet of the input.
static bool LanesAreNeighbours(const Conv* conv) {
  return conv->layer->group_outputs == 1 && conv->layer->groups % 8 == 0;
}
