// Loads a pixel's depth straight into the registers that wgmma takes. The four
// work items that share a pixel take pieces of PIECE bytes in turn, and the
// host orders the weights to match. Taps that overlap meet in the level 1
// cache.

#define PIECE_WORDS (PIECE / 4)
#define PIECES ((DEPTH + 4 * PIECE - 1) / (4 * PIECE))
// A piece that starts within a word reaches into one more.
#define LOADED_WORDS (CHUNK ? PIECE_WORDS : PIECE_WORDS + 1)
#define STEP_PIECES ((TILE_DEPTH + 4 * PIECE - 1) / (4 * PIECE))
// Whether the four work items are always on the same run of taps.
#define SHARED_RUNS (RUN_PITCH % (4 * PIECE) == 0 || DEPTH == RUN_PITCH)
// The pieces that lie on the image or off it together.
#define PIECES_PER_BIT \
  (CHUNK && RUN_PITCH % (4 * PIECE) == 0 ? RUN_PITCH / (4 * PIECE) : 1)

// A work item's part of one pixel.
typedef struct {
  Corner corner;
  uint offset;
  // Which pieces meet the image.
  uint mask;
  uint words[PIECES][LOADED_WORDS];
} Reader;

typedef struct {
  TapRun run;
  // Their sum is how far into the run it starts. The second is a constant.
  uint own;
  uint shared;
  bool in_depth;
} Piece;

INLINE Piece PieceAt(Geometry geometry, int index) {
  const uint first = index * 4 * PIECE;
  const uint own = (uint)get_local_id(0) % 4 * PIECE;
  const bool in_depth = first + 4 * PIECE <= DEPTH || first + own < DEPTH;
  if (SHARED_RUNS)
    return (Piece){TapRunAt(geometry, first), own, first % RUN_PITCH, in_depth};
  return (Piece){TapRunAt(geometry, first + own), (first + own) % RUN_PITCH, 0,
                 in_depth};
}

// How many bytes into a row of the image a piece starts.
INLINE int PlaceInRow(Corner corner, Piece piece) {
  return (corner.x + piece.run.right) * PIXEL_BYTES + piece.own + piece.shared;
}

INLINE void StartReader(Reader* reader, Geometry geometry, uint pixel) {
  const Corner corner = CornerOf(geometry, pixel);
  reader->corner = corner;
  reader->offset = POINTWISE ? InputOffset(pixel) : OffsetOf(geometry, corner);
  reader->mask = 0;
  UNROLL for (int i = 0; i < PIECES; ++i) {
    if (!PADDED || i % PIECES_PER_BIT != 0) continue;
    const Piece piece = PieceAt(geometry, i);
    const int in_row = PlaceInRow(corner, piece);
    const bool meets_row =
        CHUNK ? corner.x + piece.run.right < geometry.width
              : in_row > -PIECE && in_row < geometry.width * PIXEL_BYTES;
    if (piece.in_depth && meets_row &&
        corner.y + piece.run.down < geometry.height)
      reader->mask |= 1U << i / PIECES_PER_BIT;
  }
}

INLINE bool MeetsImage(const Reader* reader, int piece) {
  return !PADDED || (reader->mask & 1U << piece / PIECES_PER_BIT) != 0;
}

// These are in PTX, so that no load moves to where it is used.
INLINE void LoadPiece(uint* words, global const uchar* from) {
#if PIECE == 16
  __asm__ volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),
                     "=r"(words[3])
                   : "l"(from));
#elif PIECE == 8
  __asm__ volatile("ld.global.v2.b32 {%0, %1}, [%2];"
                   : "=r"(words[0]), "=r"(words[1])
                   : "l"(from));
#else
  __asm__ volatile("ld.global.b32 %0, [%1];" : "=r"(words[0]) : "l"(from));
#endif
}

// Leaves out the words that lie before the tensor.
INLINE void LoadAround(uint* words, global const uchar* input, int offset) {
  __asm__ volatile(
      "{ .reg .pred p, q; setp.ge.s32 p, %4, 0; setp.ge.s32 q, %4, -4;"
      "@p ld.global.b32 %0, [%3]; @q ld.global.b32 %1, [%3+4];"
      "ld.global.b32 %2, [%3+8]; }"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2])
      : "l"(input + (offset & ~3)), "r"(PADDED ? offset : 0));
}

// Asks for TILE_DEPTH bytes of the pixel whose corner is at `corner_offset`.
INLINE void Read(Reader* reader, Geometry geometry,
                 global const uchar* restrict input, uint corner_offset,
                 int step) {
  UNROLL for (int in_step = 0; in_step < STEP_PIECES; ++in_step) {
    const int i = step * STEP_PIECES + in_step;
    if (i >= PIECES) break;
    uint* words = reader->words[i];
    const Piece piece = PieceAt(geometry, i);
    const bool wanted = PADDED ? MeetsImage(reader, i) : piece.in_depth;
    // Any other piece reads the tensor's first pixel, which costs less than a
    // branch.
    const uint offset =
        wanted ? corner_offset + (piece.run.offset + piece.own) : 0;
#if CHUNK
    LoadPiece(words, input + offset + piece.shared);
#else
    LoadAround(words, input, offset + piece.shared);
#endif
  }
}

// Word `index` of the work item's part of the depth.
INLINE uint WordOf(const Reader* reader, Geometry geometry, uint padding,
                   int index) {
  const int i = index / PIECE_WORDS;
  const int j = index % PIECE_WORDS;
  if (i >= PIECES) return 0;
#if CHUNK
  const uint word = reader->words[i][j];
  // A mere copy would be made right after the load, and wait for it.
  if (!PADDED) return word + (geometry.pixels >> 31);
  return MeetsImage(reader, i) ? word : padding;
#else
  const Piece piece = PieceAt(geometry, i);
  const uint word = FunnelRight(reader->words[i][j], reader->words[i][j + 1],
                                (reader->offset + piece.run.offset) * 8);
  if (!PADDED) return word;
  if (!MeetsImage(reader, i)) return padding;
  return bitselect(padding, word,
                   BytesInRow(PlaceInRow(reader->corner, piece) + 4 * j,
                              geometry.width * PIXEL_BYTES));
#endif
}
