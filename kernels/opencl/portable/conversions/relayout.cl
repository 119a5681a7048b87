// Relayout for every type but BIT. A client's image is [block][pixel][lane],
// with 2^lane_bits channels in a block: one for NCHW, and four for NC4HW4.
//
// A work group moves 2^TILE_BITS elements, 2^channel_bits channels wide,
// through local memory, so that both its loads and its stores coalesce.

#define TILE_ELEMENTS (1 << TILE_BITS)

// What holds an element on its way. Only INT64 pays for the wider one.
#if WIDE_ELEMENTS
#define ELEMENT ulong
#else
#define ELEMENT uint
#endif

typedef struct {
  uint pixels;
  uint channels;
  uint lane_bits;
  uint channel_bits;
  uint image;
  uint first_pixel;
  uint first_channel;
} Tile;

typedef struct {
  // Whether the tensor has this element, and its index there.
  bool exists;
  uint index;
  // False also for a spare lane of NC4HW4.
  bool has_value;
  // In local memory.
  uint slot;
} Place;

static uint LowBits(uint value, uint bits) {
  return value & ((1u << bits) - 1);
}

static uint StoredChannels(uint channels, uint lane_bits) {
  return CeilDiv(channels, 1u << lane_bits) << lane_bits;
}

// The tile's element number `n`, in the order of one of the two tensors.
static Place PlaceOf(const Tile* tile, uint n, bool of_client) {
  const uint pixel_bits = TILE_BITS - tile->channel_bits;
  // Channels-last is one block, as wide as the tile.
  const uint lane_bits = of_client ? tile->lane_bits : tile->channel_bits;
  const uint row = LowBits(n >> lane_bits, pixel_bits);
  const uint column =
      (n >> (lane_bits + pixel_bits) << lane_bits) + LowBits(n, lane_bits);
  const uint pixel = tile->first_pixel + row;
  const uint channel = tile->first_channel + column;

  Place place;
  place.has_value = pixel < tile->pixels && channel < tile->channels;
  if (of_client) {
    const uint stored = StoredChannels(tile->channels, lane_bits);
    const uint block = (tile->image * stored + channel) >> lane_bits;
    place.exists = pixel < tile->pixels && channel < stored;
    place.index = ((block * tile->pixels + pixel) << lane_bits) +
                  LowBits(channel, lane_bits);
  } else {
    place.exists = place.has_value;
    place.index =
        (tile->image * tile->pixels + pixel) * tile->channels + channel;
  }
  // A gap after every 32 slots spreads a column over the banks.
  const uint slot = (row << tile->channel_bits) + column;
  place.slot = slot + slot / 32;
  return place;
}

static ELEMENT LoadElement(__global const uchar* data, uint index, int bytes) {
  if (bytes == 1) return data[index];
  if (bytes == 2) return ((__global const ushort*)data)[index];
  return ((__global const ELEMENT*)data)[index];
}

static void StoreElement(ELEMENT value, __global uchar* data, uint index,
                         int bytes) {
  if (bytes == 1) {
    data[index] = value;
  } else if (bytes == 2) {
    ((__global ushort*)data)[index] = value;
  } else {
    ((__global ELEMENT*)data)[index] = value;
  }
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    int pixels, int channels, int lane_bits, int channel_bits,
    int element_bytes, int to_client) {
  __local ELEMENT slots[TILE_ELEMENTS + TILE_ELEMENTS / 32];

  const uint pixel_bits = TILE_BITS - channel_bits;
  const uint channel_tiles = CeilDiv(channels, 1u << channel_bits);
  const uint pixel_tiles = CeilDiv(pixels, 1u << pixel_bits);
  const uint number = get_group_id(0);
  const Tile tile = {pixels,
                     channels,
                     lane_bits,
                     channel_bits,
                     number / channel_tiles / pixel_tiles,
                     number / channel_tiles % pixel_tiles << pixel_bits,
                     number % channel_tiles << channel_bits};

  for (uint n = get_local_id(0); n < TILE_ELEMENTS; n += WORK_ITEMS) {
    const Place from = PlaceOf(&tile, n, !to_client);
    slots[from.slot] =
        from.has_value ? LoadElement(input, from.index, element_bytes) : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint n = get_local_id(0); n < TILE_ELEMENTS; n += WORK_ITEMS) {
    const Place to = PlaceOf(&tile, n, to_client);
    if (to.exists)
      StoreElement(slots[to.slot], output, to.index, element_bytes);
  }
}
