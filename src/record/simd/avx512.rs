//! 64 bytes as one AVX-512 register.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Kernel, Lanes, avx2};

/// VBMI2 also rules out the early processors that slow their clocks for these instructions.
pub fn is_present() -> bool {
    is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && avx2::is_present()
}

#[target_feature(
    enable = "avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi1,bmi2,popcnt,lzcnt,pclmulqdq"
)]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx512>()
}

/// Private, so that only `run`, which needs AVX-512 itself, can reach these methods.
#[derive(Clone, Copy)]
struct Avx512(__m512i);

impl Lanes for Avx512 {
    #[inline(always)]
    fn load(bytes: &[u8; 64]) -> Self {
        Self(cast(*bytes))
    }

    #[inline(always)]
    fn equal_any<const N: usize>(self, bytes: [u8; N]) -> u64 {
        let mut mask = 0;
        for byte in bytes {
            // SAFETY: AVX-512 is present; see the type.
            mask |= unsafe { _mm512_cmpeq_epi8_mask(self.0, cast([byte; 64])) };
        }
        mask
    }

    #[inline(always)]
    fn within(self, least: u8, most: u8) -> u64 {
        let (least, spread) = (cast([least; 64]), cast([most - least; 64]));
        // SAFETY: AVX-512 is present; see the type.
        unsafe { _mm512_cmple_epu8_mask(_mm512_sub_epi8(self.0, least), spread) }
    }

    #[inline(always)]
    fn same(left: [u8; 32], right: [u8; 32]) -> u32 {
        // SAFETY: AVX-512 is present; see the type.
        unsafe { _mm256_cmpeq_epi8_mask(cast(left), cast(right)) }
    }

    #[inline(always)]
    fn parity(mask: u64) -> u64 {
        // SAFETY: the instruction is present; see the type.
        unsafe { avx2::parity(mask) }
    }

    #[inline(always)]
    fn places(mask: u64, base: u32, room: &mut [u32; 64]) {
        let all: [u8; 64] = std::array::from_fn(|place| place as u8);
        // SAFETY: AVX-512 is present; see the type.
        let set: [__m128i; 4] = cast(unsafe { _mm512_maskz_compress_epi8(mask, cast(all)) });
        for (quarter, room) in room.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            if quarter == 2 && mask.count_ones() <= 32 {
                break;
            }
            // SAFETY: likewise.
            *room = cast(unsafe {
                _mm512_add_epi32(_mm512_cvtepu8_epi32(set[quarter]), cast([base; 16]))
            });
        }
    }
}
