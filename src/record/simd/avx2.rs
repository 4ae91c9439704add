//! 64 bytes as two AVX2 registers.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Kernel, Lanes, places_by_table};

pub fn is_present() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("pclmulqdq")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt,pclmulqdq")]
pub fn run<K: Kernel>(kernel: K) -> K::Output {
    kernel.run::<Avx2>()
}

/// `Lanes::parity`, as a carry-less product with all ones.
#[inline]
#[target_feature(enable = "pclmulqdq")]
pub fn parity(mask: u64) -> u64 {
    cast::<_, [u64; 2]>(_mm_clmulepi64_si128::<0>(cast([mask, 0]), cast([u64::MAX, 0])))[0]
}

/// Private, so that only `run`, which needs AVX2 itself, can reach these methods.
#[derive(Clone, Copy)]
struct Avx2(__m256i, __m256i);

impl Avx2 {
    #[inline(always)]
    fn same_as_any<const N: usize>(self, others: [Self; N]) -> u64 {
        // SAFETY: AVX2 is present; see the type.
        let (low, high) = unsafe {
            let (mut low, mut high) = (_mm256_setzero_si256(), _mm256_setzero_si256());
            for other in others {
                low = _mm256_or_si256(low, _mm256_cmpeq_epi8(self.0, other.0));
                high = _mm256_or_si256(high, _mm256_cmpeq_epi8(self.1, other.1));
            }
            (_mm256_movemask_epi8(low), _mm256_movemask_epi8(high))
        };
        u64::from(low as u32) | u64::from(high as u32) << 32
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn load(bytes: &[u8; 64]) -> Self {
        let [low, high] = cast(*bytes);
        Self(low, high)
    }

    #[inline(always)]
    fn equal_any<const N: usize>(self, bytes: [u8; N]) -> u64 {
        let mut splats = [self; N];
        for (splat, byte) in splats.iter_mut().zip(bytes) {
            *splat = Self::load(&[byte; 64]);
        }
        self.same_as_any(splats)
    }

    #[inline(always)]
    fn within(self, least: u8, most: u8) -> u64 {
        let (least, most) = (Self::load(&[least; 64]).0, Self::load(&[most; 64]).0);
        // SAFETY: AVX2 is present; see the type.
        self.same_as_any([unsafe {
            Self(
                _mm256_min_epu8(_mm256_max_epu8(self.0, least), most),
                _mm256_min_epu8(_mm256_max_epu8(self.1, least), most),
            )
        }])
    }

    #[inline(always)]
    fn same(left: [u8; 32], right: [u8; 32]) -> u32 {
        // SAFETY: AVX2 is present; see the type.
        unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(cast(left), cast(right))) as u32 }
    }

    #[inline(always)]
    fn parity(mask: u64) -> u64 {
        // SAFETY: the instruction is present; see the type.
        unsafe { parity(mask) }
    }

    #[inline(always)]
    fn places(mask: u64, base: u32, room: &mut [u32; 64]) {
        places_by_table(
            mask,
            base,
            room,
            #[inline(always)]
            // SAFETY: AVX2 is present; see the type.
            |left, right| cast(unsafe { _mm256_add_epi32(cast(left), cast(right)) }),
        );
    }
}
