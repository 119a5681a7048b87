// StridedCopy. The axes come innermost first, and the batch is the last that
// has a size. Negative strides wrap around.
//
// If `row_words` is not 0 the copy transposes bytes, and a work item takes four
// by four. The axes then count words, and leave out the one that is adjacent in
// the input, which has `row_words`. Those inside it have `inner_words` in all.
//
// If `images` is not 0, units would be single bytes. A work item then gathers a
// word of each of GATHERED_IMAGES, so that its divisions serve them all. An
// image of the output has `inner_words`, and the axes leave out the batch.
//
// If only `inner_words` is not 0, that is the units of a run, which the axes
// leave out. RUN_ITEMS work items share each, and its divisions.

#define GATHERED_IMAGES 8
#define RUN_ITEMS 16

#define ALONG(size, stride)       \
  if (size != 0) {                \
    from += rest % size * stride; \
    rest /= size;                 \
  }

#define ALONG_ALL       \
  ALONG(size0, stride0) \
  ALONG(size1, stride1) \
  ALONG(size2, stride2) \
  ALONG(size3, stride3) \
  ALONG(size4, stride4) \
  ALONG(size5, stride5) \
  ALONG(size6, stride6) \
  ALONG(size7, stride7)

__kernel void run(__global const uchar* restrict input,
                  __global uchar* restrict output, int unit_bytes, uint units,
                  uint row_words, uint inner_words, uint images,
                  uint image_stride, uint first, uint size0, uint stride0,
                  uint size1, uint stride1, uint size2, uint stride2,
                  uint size3, uint stride3, uint size4, uint stride4,
                  uint size5, uint stride5, uint size6, uint stride6,
                  uint size7, uint stride7) {
  const uint to = get_global_id(0);
  if (to >= units) return;
  if (images != 0) {
    uint bytes[4];
#pragma unroll
    for (uint i = 0; i < 4; ++i) {
      uint from = first;
      uint rest = to % inner_words * 4 + i;
      ALONG_ALL
      bytes[i] = from;
    }
#pragma unroll
    for (uint i = 0; i < GATHERED_IMAGES; ++i) {
      const uint n = to / inner_words * GATHERED_IMAGES + i;
      if (n >= images) continue;
      __global const uchar* image = input + n * image_stride;
      ((__global uchar4*)output)[n * inner_words + to % inner_words] =
          (uchar4)(image[bytes[0]], image[bytes[1]], image[bytes[2]],
                   image[bytes[3]]);
    }
    return;
  }
  if (row_words == 0 && inner_words != 0) {
    const uint run = to / RUN_ITEMS;
    uint from = first;
    uint rest = run;
    ALONG_ALL
    for (uint i = to % RUN_ITEMS; i < inner_words; i += RUN_ITEMS)
      MoveUnit(input, from + i, output, run * inner_words + i, unit_bytes);
    return;
  }
  const uint word = row_words == 0 ? to : to / row_words;
  uint from = first;
  uint rest = word;
  ALONG_ALL
  if (row_words == 0) {
    MoveUnit(input, from, output, to, unit_bytes);
    return;
  }
  const uint in_row = to - word * row_words;
  __global const uchar4* rows = (__global const uchar4*)input + (from + in_row);
  const uint step = stride0 / 4;
  const uchar16 block =
      (uchar16)(rows[0], rows[step], rows[2 * step], rows[3 * step]);
  const uint outer = word / inner_words;
  __global uchar4* columns =
      (__global uchar4*)output +
      ((outer * row_words + in_row) * 4 * inner_words + word % inner_words);
  columns[0] = block.s048c;
  columns[inner_words] = block.s159d;
  columns[2 * inner_words] = block.s26ae;
  columns[3 * inner_words] = block.s37bf;
}
