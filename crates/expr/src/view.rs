//! Arrow's views of text, made with no branch on a length, which cannot be predicted.

/// Arrow's view of the first `len` of `bytes`: its length, and either up to 12 bytes of text or 4 bytes, a buffer and an offset.
#[inline(always)]
pub fn text_view(bytes: &[u8], len: usize, buffer: u32, offset: u32) -> u128 {
    const INLINE: usize = 12;
    static KEEP: [u128; INLINE + 1] = {
        let (mut masks, mut len) = ([0; INLINE + 1], 0);
        while len <= INLINE {
            masks[len] = ((1 << (8 * len)) - 1) << 32;
            len += 1;
        }
        masks
    };
    let first_bytes = bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    let is_long = len > INLINE;
    let kept = std::hint::select_unpredictable(is_long, 4, len);
    let place = std::hint::select_unpredictable(is_long, u64::from(buffer) | u64::from(offset) << 32, 0);
    len as u128 | (u128::from_le_bytes(first_bytes) << 32 & KEEP[kept]) | u128::from(place) << 64
}
