//! Finds bytes 16 at a time, with instructions that every CPU of the architecture has.

/// Bit `i` is set where `block[i]` is one of `bytes`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn find16<const N: usize>(block: &[u8; 16], bytes: [u8; N]) -> u16 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_or_si128};
    use std::arch::x86_64::{_mm_set1_epi8, _mm_setzero_si128};
    // SAFETY: SSE2 is part of x86-64, and the unaligned load reads exactly the 16 bytes of `block`.
    unsafe {
        let block = _mm_loadu_si128(block.as_ptr().cast());
        let mut found = _mm_setzero_si128();
        for byte in bytes {
            found = _mm_or_si128(found, _mm_cmpeq_epi8(block, _mm_set1_epi8(byte as i8)));
        }
        _mm_movemask_epi8(found) as u16
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use find16_in_words as find16;

/// [`find16`] in plain 64-bit arithmetic.
#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
pub fn find16_in_words<const N: usize>(block: &[u8; 16], bytes: [u8; N]) -> u16 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    let find8 = |word: u64| {
        let high_bits = bytes.iter().fold(0, |found, &byte| {
            let difference = word ^ u64::from_le_bytes([byte; 8]);
            found | !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
        });
        (high_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u16
    };
    let block = u128::from_le_bytes(*block);
    find8(block as u64) | find8((block >> 64) as u64) << 8
}

/// Bit `i` is set where `block[i]` is one of `bytes`.
#[inline(always)]
pub fn find64<const N: usize>(block: &[u8; 64], bytes: [u8; N]) -> u64 {
    let quarters = block.as_chunks().0.iter().enumerate();
    quarters.fold(0, |found, (index, quarter)| found | u64::from(find16(quarter, bytes)) << (16 * index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_find_every_byte_at_every_place() {
        for byte in 0..=u8::MAX {
            for place in 0..16 {
                for other in [byte.wrapping_add(1), byte.wrapping_sub(1), byte ^ 0x80] {
                    let mut block = [other; 16];
                    block[place] = byte;
                    assert_eq!(find16(&block, [byte]), 1 << place);
                    assert_eq!(find16_in_words(&block, [byte]), 1 << place);
                    assert_eq!(find16_in_words(&block, [byte, other]), u16::MAX);
                }
            }
        }
    }
}
