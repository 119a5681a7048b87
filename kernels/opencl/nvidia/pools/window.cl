// The taps of 16 channels of a pool's output pixel.

// They make bytes unsigned.
#define FLIPS (SIGN_BIAS * 0x01010101U)

typedef struct {
  // The first channel of the image's first pixel.
  global const uchar* image;
  int top;
  int left;
  int height;
  int width;
  int channels;
  // Whether a tap can be loaded as one vector.
  bool aligned;
} Window;

// Raised by SIGN_BIAS, as `padding` is.
INLINE uint4 LoadTap(Window window, int tap, uint padding) {
  const uint y = window.top + tap / TAPS_X * DILATION_Y;
  const uint x = window.left + tap % TAPS_X * DILATION_X;
  global const uchar* from =
      window.image + (y * window.width + x) * window.channels;
  uint4 words = padding * 0x01010101U ^ FLIPS;
  if (y < window.height && x < window.width) {
    words = window.aligned ? *(global const uint4*)from
                           : as_uint4(vload16(0, from));
  }
  return words ^ FLIPS;
}
