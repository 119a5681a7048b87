// MatMul. A work group computes a square of SIDE by SIDE outputs, from squares
// of both operands in local memory. A work item has an octet in one or two of
// its rows.

#if FLOATS
typedef float Term;
typedef float8 Terms;
#define MULTIPLY_ADD(a, b, sums) fma((float8)(a), b, sums)
#else
// Unsigned, because sums may wrap.
typedef uint Term;
typedef uint8 Terms;
#define MULTIPLY_ADD(a, b, sums) ((a) * (b) + (sums))
#endif

#define ROW_OCTETS (SIDE / 8)
#define ITEM_ROWS (SIDE * ROW_OCTETS / ITEMS)
#define ITEM_TERMS (SIDE * SIDE / ITEMS)

static Term TermAt(__global const uchar* data, uint index, int type,
                   int zero_point) {
#if FLOATS
  return ((__global const float*)data)[index];
#else
  const int raise = type == TYPE_INT8 ? 128 : 0;
  return (data[index] ^ raise) - (raise + zero_point);
#endif
}

// `factor` is a multiplier, or the bits of a scale.
__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(
    __global const uchar* restrict a, __global const uchar* restrict b,
    __global uchar* restrict output, uint rows, uint depth, uint columns,
    int a_type, int b_type, int a_zero_point, int b_zero_point, int output_type,
    int is_fixed_point, int factor, int shift, int zero_point, int lowest,
    int highest) {
  // The spare column keeps a column's elements in different banks.
  __local Term a_square[SIDE][SIDE + 1];
  __local Terms b_square[SIDE][ROW_OCTETS];

  const uint across = CeilDiv(columns, SIDE);
  const uint down = CeilDiv(rows, SIDE);
  const uint group = get_group_id(0);
  const uint matrix = group / across / down;
  const uint top = group / across % down * SIDE;
  const uint left = group % across * SIDE;
  const uint item = get_local_id(0);
  const uint own_row = item / ROW_OCTETS * ITEM_ROWS;
  const uint own_octet = item % ROW_OCTETS;

  Terms sums[ITEM_ROWS];
#pragma unroll
  for (uint r = 0; r < ITEM_ROWS; ++r) sums[r] = 0;
  // The next squares are on their way while these are multiplied.
  Term a_next[ITEM_TERMS];
  Term b_next[ITEM_TERMS];
  // Past a matrix, its last row and column repeat.
#define FETCH(first)                                                      \
  _Pragma("unroll") for (uint i = 0; i < ITEM_TERMS; ++i) {               \
    const uint y = (i * ITEMS + item) / SIDE;                             \
    const uint x = item % SIDE;                                           \
    a_next[i] = TermAt(a,                                                 \
                       (matrix * rows + min(top + y, rows - 1)) * depth + \
                           min((first) + x, depth - 1),                   \
                       a_type, a_zero_point);                             \
    b_next[i] =                                                           \
        TermAt(b,                                                         \
               (matrix * depth + min((first) + y, depth - 1)) * columns + \
                   min(left + x, columns - 1),                            \
               b_type, b_zero_point);                                     \
  }
  FETCH(0)
  for (uint first = 0; first < depth; first += SIDE) {
#pragma unroll
    for (uint i = 0; i < ITEM_TERMS; ++i) {
      a_square[(i * ITEMS + item) / SIDE][item % SIDE] = a_next[i];
      ((__local Term*)b_square)[i * ITEMS + item] = b_next[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first + SIDE < depth) FETCH(first + SIDE)
    const uint count = min(depth - first, (uint)SIDE);
#pragma unroll 4
    for (uint k = 0; k < count; ++k) {
#pragma unroll
      for (uint r = 0; r < ITEM_ROWS; ++r) {
        sums[r] = MULTIPLY_ADD(a_square[own_row + r][k], b_square[k][own_octet],
                               sums[r]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  const uint column = left + own_octet * 8;
#pragma unroll
  for (uint r = 0; r < ITEM_ROWS; ++r) {
    const uint row = top + own_row + r;
    if (row >= rows || column >= columns) continue;
    const uint index = (matrix * rows + row) * columns + column;
    const uint count = min(columns - column, 8u);
#if FLOATS
    StoreResults(TYPE_FLOAT32, sums[r], output, index, count);
#else
    const int8 wholes = as_int8(sums[r]);
    const float8 reals =
        Multiply(convert_float8(wholes), (float8)(as_float(factor)));
    if (output_type == TYPE_FLOAT32) {
      StoreFloats(TYPE_FLOAT32, reals, output, index, count);
      continue;
    }
    const int8 steps =
        is_fixed_point
            ? NarrowSteps(ScaleGemmlowp(convert_long8(wholes), (long8)(factor),
                                        (int8)(shift)))
            : RoundTiesToEven(reals);
    StoreBytes(ToBytes(steps, (int8)(zero_point), lowest, highest), output,
               index, count);
#endif
  }
}
