// Products of four bytes with four weights, for four channels.
//
// DOT_TYPE  "u32" if the bytes are unsigned, and "s32" if they are signed.

INLINE int Dot(uint inputs, uint weights, int sum) {
  __asm__("dp4a." DOT_TYPE ".s32 %0, %1, %2, %0;"
          : "+r"(sum)
          : "r"(inputs), "r"(weights));
  return sum;
}

INLINE int4 Dot4(uint4 inputs, uint4 weights, int4 sums) {
  return (
      int4)(Dot(inputs.x, weights.x, sums.x), Dot(inputs.y, weights.y, sums.y),
            Dot(inputs.z, weights.z, sums.z), Dot(inputs.w, weights.w, sums.w));
}
