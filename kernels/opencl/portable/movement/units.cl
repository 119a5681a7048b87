// The kernels that only move bytes know no element type. A work item writes one
// unit of the output: a power of two of bytes, at most 16, that divides every
// size and offset. Indices and sizes count units.

#define FOR_UNIT_TYPE(bytes, f) \
  switch (bytes) {              \
    case 16:                    \
      f(uint4);                 \
      break;                    \
    case 8:                     \
      f(uint2);                 \
      break;                    \
    case 4:                     \
      f(uint);                  \
      break;                    \
    case 2:                     \
      f(ushort);                \
      break;                    \
    default:                    \
      f(uchar);                 \
  }

static void MoveUnit(__global const uchar* input, uint from,
                     __global uchar* output, uint to, int bytes) {
#define MOVE(T) ((__global T*)output)[to] = ((__global const T*)input)[from]
  FOR_UNIT_TYPE(bytes, MOVE)
}
