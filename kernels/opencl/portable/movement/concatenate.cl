// Concatenation. FOR_INPUTS(f) is f(0) f(1) ..., once for each input. A work
// item takes one column of as many rows as make 16 bytes.

#define POINTER(i) __global const uchar *input##i,
#define ROW_SIZE(i) , uint row_size##i
// A column before this input's wraps around to one past it.
#define CHOOSE(i)             \
  if (column < row_size##i) { \
    input = input##i;         \
    from = column;            \
    from_step = row_size##i;  \
  }                           \
  column -= row_size##i;

__kernel void run(FOR_INPUTS(POINTER) __global uchar* restrict output,
                  int unit_bytes, uint items, uint rows,
                  uint row_size FOR_INPUTS(ROW_SIZE)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const uint first_row = item / row_size * (16 / unit_bytes);
  const uint to = item % row_size;
  uint column = to;
  __global const uchar* input = input0;
  uint from = 0;
  uint from_step = 0;
  FOR_INPUTS(CHOOSE)
  // All the loads come first, so that they overlap.
#define MOVE_ROWS(T)                                                           \
  {                                                                            \
    T units[16 / sizeof(T)];                                                   \
    _Pragma("unroll") for (uint i = 0; i < 16 / sizeof(T); ++i) {              \
      units[i] = ((__global const T*)                                          \
                      input)[min(first_row + i, rows - 1) * from_step + from]; \
    }                                                                          \
    _Pragma("unroll") for (uint i = 0; i < 16 / sizeof(T); ++i) {              \
      if (first_row + i < rows)                                                \
        ((__global T*)output)[(first_row + i) * row_size + to] = units[i];     \
    }                                                                          \
  }
  FOR_UNIT_TYPE(unit_bytes, MOVE_ROWS)
}
