// What the elementwise kernels share. Their output may be in an input's place,
// so no pointer is `restrict`.

// A constant operand is the first argument after the output.
#if HAS_CONSTANT
#define PAIR_TENSORS                                   \
  __global const uchar *input, __global uchar *output, \
      __global const uchar *other
#else
#define PAIR_TENSORS                                        \
  __global const uchar *input, __global const uchar *other, \
      __global uchar *output
#endif

// An operand's `repeats` has a bit for each axis along which it is broadcast.
// These take the index of an output element to that of the operand's. `sizes`
// has the output's height, width and channels.
#define DEFINE_OPERAND_INDEX(name, type)                                    \
  static type name(type index, int repeats, uint4 sizes) {                  \
    const type pixel = index / sizes.z;                                     \
    const type row = pixel / sizes.y;                                       \
    const type image = row / sizes.x;                                       \
    type at = repeats & REPEATS_IMAGES ? (type)(0) : image;                 \
    if (!(repeats & REPEATS_ROWS)) at = (at - image) * sizes.x + row;       \
    if (!(repeats & REPEATS_COLUMNS)) at = (at - row) * sizes.y + pixel;    \
    if (!(repeats & REPEATS_CHANNELS)) at = (at - pixel) * sizes.z + index; \
    return at;                                                              \
  }
DEFINE_OPERAND_INDEX(OperandIndex, uint)
DEFINE_OPERAND_INDEX(OperandIndices, uint8)

// Whether an octet of the output meets an aligned octet of a broadcast operand.
static bool MeetsAnOctet(int repeats, uint4 sizes) {
  return sizes.z % 8 == 0 && !(repeats & REPEATS_CHANNELS);
}

// Of the elements that the output's octet at `index` meets.
static uint8 MetIndices(uint index, uint count, int repeats, uint4 sizes) {
  const bool meets_one = repeats == (REPEATS_IMAGES | REPEATS_ROWS |
                                     REPEATS_COLUMNS | REPEATS_CHANNELS) ||
                         (sizes.z % 8 == 0 && (repeats & REPEATS_CHANNELS));
  if (meets_one) return (uint8)(OperandIndex(index, repeats, sizes));
  return OperandIndices(LaneIndices(index, count), repeats, sizes);
}

// Writes the first `count` bytes, or all sixteen, at a multiple of 16.
static void StoreSixteen(uchar16 bytes, __global uchar* data, uint index,
                         uint count) {
  if (count >= 16) {
    ((__global uchar16*)data)[index / 16] = bytes;
    return;
  }
  StoreBytes(convert_uint8(bytes.lo), data, index, min(count, 8u));
  if (count > 8)
    StoreBytes(convert_uint8(bytes.hi), data, index + 8, count - 8);
}
