// Keeps a queue busy for a time in proportion to `rounds`. Each round needs the
// last, and has no closed form for a compiler to find.
kernel void run(global uint* sink, int rounds) {
  uint state = 1;
  for (int i = 0; i < rounds; ++i) {
    state = (state ^ (state >> 7)) * 2654435761u + 1;
  }
  *sink = state;
}
