// One warp packs or unpacks a span. Each thread takes 16 pixels, in one load or store where
// they are aligned, and so half of a 32-bit word.

INLINE bool is_whole_vector(const void* pixels, integer count) {
  return count >= 16 && (unsigned long long)pixels % 16 == 0;
}

// Four bytes to four bits: each byte's top bit is set if the byte is not zero, then gathered.
INLINE unsigned to_bits(unsigned bytes) {
  unsigned tops = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
  return tops * 0x00204081u >> 28;
}

INLINE unsigned to_bytes(unsigned bits) { return (bits & 15u) * 0x00204081u & 0x01010101u; }

INLINE void pack_span(const unsigned char* pixels, integer length, unsigned* bits, unsigned* inside) {
  for (int start = 16 * lane(); start < length; start += 16 * 32) {
    int count = length - start < 16 ? length - start : 16;
    unsigned half = 0;
    if (is_whole_vector(pixels + start, count)) {
      uint4 v = *(const uint4*)(pixels + start);
      half = to_bits(v.x) | to_bits(v.y) << 4 | to_bits(v.z) << 8 | to_bits(v.w) << 12;
    } else {
      for (int i = 0; i < count; ++i) half |= (unsigned)(pixels[start + i] != 0) << i;
    }
    ((unsigned short*)bits)[start / 16] = half;
    ((unsigned short*)inside)[start / 16] = (1u << count) - 1;
  }
}

INLINE void unpack_span(const unsigned* bits, integer length, unsigned char* pixels) {
  for (int start = 16 * lane(); start < length; start += 16 * 32) {
    int count = length - start < 16 ? length - start : 16;
    unsigned half = ((const unsigned short*)bits)[start / 16];
    if (is_whole_vector(pixels + start, count)) {
      *(uint4*)(pixels + start) =
          make_uint4(to_bytes(half), to_bytes(half >> 4), to_bytes(half >> 8), to_bytes(half >> 12));
    } else {
      for (int i = 0; i < count; ++i) pixels[start + i] = half >> i & 1;
    }
  }
}
