// The lanes probe side by side. Of those that stop at one free slot, the first takes it, and the
// others probe on. The usual atomics would let the timing pick which of two equal keys is new.

INLINE Lanes<int> insert(int* table, integer slots, Lanes<int> keys, integer usable, int*) {
  int key = keys.value, last = slots - 1, slot = key & last, result = -1;
  bool is_pending = usable >> lane() & 1;
  while (__ballot_sync(WHOLE_WARP, is_pending)) {
    int held = 0;
    while (is_pending && (held = table[slot]) != 0 && held != key) slot = (slot + 1) & last;
    if (is_pending && held == key) result = ~slot, is_pending = false;
    unsigned rivals = __ballot_sync(WHOLE_WARP, is_pending) & ((1u << lane()) - 1);
#pragma unroll
    for (int bit = 1; bit < 1 << 10; bit *= 2) {  // A false rival only costs another turn.
      unsigned set = __ballot_sync(WHOLE_WARP, slot & bit);
      rivals &= slot & bit ? set : ~set;
    }
    __syncthreads();
    if (is_pending && !rivals) table[slot] = key, result = slot, is_pending = false;
    __syncthreads();
  }
  return {result};
}
