// Loads and stores of up to eight neighbouring elements, whose type is known
// only at run time. Indices count elements from the start of a tensor, which is
// aligned. A whole, aligned octet moves as one vector. No other element is
// touched: a load repeats its last one in the spare lanes.

#pragma OPENCL FP_CONTRACT OFF

// For the programs that define WORK_ITEMS.
#define KERNEL __kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1)))

#define LANE_NUMBERS ((uint8)(0, 1, 2, 3, 4, 5, 6, 7))

// The vector of f(lane) for each lane of `v`.
#define MAP_LANES(type, f, v)                                               \
  ((type)(f((v).s0), f((v).s1), f((v).s2), f((v).s3), f((v).s4), f((v).s5), \
          f((v).s6), f((v).s7)))

// Calls f(i, lane i of `v`) for the first `count` lanes.
#define FOR_LANES(f, v, count)     \
  do {                             \
    f(0, (v).s0);                  \
    if ((count) > 1) f(1, (v).s1); \
    if ((count) > 2) f(2, (v).s2); \
    if ((count) > 3) f(3, (v).s3); \
    if ((count) > 4) f(4, (v).s4); \
    if ((count) > 5) f(5, (v).s5); \
    if ((count) > 6) f(6, (v).s6); \
    if ((count) > 7) f(7, (v).s7); \
  } while (0)

static uint CeilDiv(uint value, uint divisor) {
  return (value + divisor - 1) / divisor;
}

static bool Is8Bit(int type) { return type == TYPE_INT8 || type == TYPE_UINT8; }

static bool IsFloat(int type) {
  return type == TYPE_FLOAT16 || type == TYPE_FLOAT32;
}

static bool IsAlignedOctet(uint index, uint count) {
  return count == 8 && index % 8 == 0;
}

static uint8 LaneIndices(uint index, uint count) {
  return index + min(LANE_NUMBERS, (uint8)(count - 1));
}

static uchar8 GatherBytes(__global const uchar* data, uint8 indices) {
#define BYTE_AT(i) data[i]
  return MAP_LANES(uchar8, BYTE_AT, indices);
}

static uint8 GatherWords(__global const uint* data, uint8 indices) {
#define WORD_AT(i) data[i]
  return MAP_LANES(uint8, WORD_AT, indices);
}

static uint8 LoadWords(__global const uchar* data, uint index) {
  return IsAlignedOctet(index, 8)
             ? ((__global const uint8*)data)[index / 8]
             : vload8(0, (__global const uint*)data + index);
}

static float8 GatherFloats(int type, __global const uchar* data,
                           uint8 indices) {
#define HALF_AT(i) vload_half(i, (__global const half*)data)
  if (type == TYPE_FLOAT16) return MAP_LANES(float8, HALF_AT, indices);
  return as_float8(GatherWords((__global const uint*)data, indices));
}

static float8 LoadFloatOctet(int type, __global const uchar* data, uint octet) {
  if (type == TYPE_FLOAT16) {
    return vloada_half8(octet, (__global const half*)data);
  }
  return ((__global const float8*)data)[octet];
}

static float8 LoadFloats(int type, __global const uchar* data, uint index,
                         uint count) {
  return IsAlignedOctet(index, count)
             ? LoadFloatOctet(type, data, index / 8)
             : GatherFloats(type, data, LaneIndices(index, count));
}

static int8 Load8Bit(int type, __global const uchar* data, uint index,
                     uint count) {
  const uchar8 bytes = IsAlignedOctet(index, count)
                           ? ((__global const uchar8*)data)[index / 8]
                           : GatherBytes(data, LaneIndices(index, count));
  return type == TYPE_INT8 ? convert_int8(as_char8(bytes))
                           : convert_int8(bytes);
}

// Keeps the low bits of each value.
#define DEFINE_STORE(name, element)                                 \
  static void name(uint8 values, __global uchar* data, uint index,  \
                   uint count) {                                    \
    __global element* first = (__global element*)data + index;      \
    if (IsAlignedOctet(index, count)) {                             \
      *(__global element##8 *)first = convert_##element##8(values); \
    } else {                                                        \
      FOR_LANES(STORE_LANE, values, count);                         \
    }                                                               \
  }
#define STORE_LANE(i, value) first[i] = value
DEFINE_STORE(StoreBytes, uchar)
DEFINE_STORE(StoreShorts, ushort)
DEFINE_STORE(StoreWords, uint)

static void StoreFloats(int type, float8 values, __global uchar* data,
                        uint index, uint count) {
#define STORE_HALF(i, value) \
  vstore_half_rte(value, index + i, (__global half*)data)
  if (type == TYPE_FLOAT32) {
    StoreWords(as_uint8(values), data, index, count);
  } else if (IsAlignedOctet(index, count)) {
    vstorea_half8_rte(values, index / 8, (__global half*)data);
  } else {
    FOR_LANES(STORE_HALF, values, count);
  }
}

// StoreFloats, but every NaN becomes the same one.
static void StoreResults(int type, float8 values, __global uchar* data,
                         uint index, uint count) {
  if (type == TYPE_FLOAT32) {
    StoreWords(select(as_uint8(values), (uint8)(0x7FC00000), isnan(values)),
               data, index, count);
    return;
  }
  ushort8 halves;
  vstore_half8_rte(values, 0, (half*)&halves);
  StoreShorts(select(convert_uint8(halves), (uint8)(0x7E00), isnan(values)),
              data, index, count);
}

// Writes the octet of a BIT pixel that begins at `channel`, from lanes that are
// -1 or 0. A pixel's last octet also clears the rest of its word.
static void StoreBits(int8 is_set, __global uchar* data, uint pixel,
                      uint channel, uint channels) {
  const uint8 bits = as_uint8(is_set) & (uint8)(1, 2, 4, 8, 16, 32, 64, 128);
  const uint4 fours = bits.lo | bits.hi;
  const uint mask = (1u << min(channels - channel, 8u)) - 1;
  uint byte = pixel * CeilDiv(channels, 32) * 4 + channel / 8;
  data[byte] = (fours.s0 | fours.s1 | fours.s2 | fours.s3) & mask;
  if (channel + 8 < channels) return;
  while (++byte % 4 != 0) data[byte] = 0;
}
