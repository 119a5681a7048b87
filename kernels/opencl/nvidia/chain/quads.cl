// How the workers of a chain read and write quads. Tensors change during a
// launch, so no pointer to one is `restrict`.

INLINE global uchar* TensorOf(local const Group* group,
                              local const Place* place) {
  return (global uchar*)group->tensors[place->tensor] + place->offset;
}

INLINE uint OffsetIn(local const Place* place, uint image, uint pixel,
                     uint channel) {
  return image * place->image_stride + pixel * place->pixel_stride + channel;
}

// Bytes past the pixel's channels are arbitrary.
INLINE uint LoadQuad(global const uchar* from, bool whole) {
  if (whole) return *(global const uint*)from;
  return from[0] | from[1] << 8 | from[2] << 16 | (uint)from[3] << 24;
}

// A worker does all that it can before this, which it calls once in a turn.
INLINE void AwaitInputs(void) {
  CommitCopies();
  AWAIT_COPIES(0);
  Meet();
}

// Applies the stage's joined layers, and stores the first `count` bytes.
INLINE void FinishQuad(local const Group* group, const Stage* stage, uint quad,
                       uint other, global uchar* to, int count) {
  local const uchar* lookups = (local const uchar*)group->lookups;
  if (stage->has_first_table) quad = LookUp(quad, lookups);
  if (stage->has_pair) quad = Combine(quad, other, stage->pair);
  if (stage->has_last_table) quad = LookUp(quad, lookups + 256);
  if (stage->whole_quads) {
    if (count > 0) *(global uint*)to = quad;
    return;
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (i < count) to[i] = quad >> 8 * i;
  }
}

// Adds up `count` sums that are `stride` apart. They may wrap.
INLINE int4 Total(local const int4* sums, uint count, uint stride) {
  uint4 total = 0;
  _Pragma("unroll 4") for (uint i = 0; i < count; ++i) {
    total += as_uint4(sums[i * stride]);
  }
  return as_int4(total);
}
