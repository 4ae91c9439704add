//! Comparing 64 bytes at a time, with the best instructions that this processor turns out to have.

use wide::{u8x16, u32x8};

use super::field::{equal, within};

/// 64 bytes in vector registers. Each test gives a mask with bit `i` for byte `i`.
pub trait Lanes: Copy {
    fn load(bytes: &[u8; 64]) -> Self;
    fn equal_any<const N: usize>(self, bytes: [u8; N]) -> u64;
    fn within(self, least: u8, most: u8) -> u64;
    fn add(left: [u32; 8], right: [u32; 8]) -> [u32; 8];

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        self.equal_any([byte])
    }
}

/// A loop that is compiled once for each instruction set. Its `run` must be `#[inline(always)]`.
pub trait Kernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

pub fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if avx2::is_present() {
        // SAFETY: the processor has the features that this function is compiled for.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<Baseline>()
}

/// The 64 bytes at `start`, with `filler` past the end of `text`.
#[inline(always)]
pub fn load<L: Lanes>(text: &[u8], start: usize, filler: u8) -> L {
    let rest = &text[start..];
    if let Some(bytes) = rest.first_chunk() {
        return L::load(bytes);
    }
    let mut bytes = [filler; 64];
    bytes[..rest.len()].copy_from_slice(rest);
    L::load(&bytes)
}

/// Writes a number for each set bit of `mask`, lowest first, at `list[*count..]`, which must have
/// room for 64. It works in unconditional runs of `RUN`, since a branch for each bit would be
/// mispredicted.
#[inline(always)]
pub fn list_bits<const RUN: usize>(
    mut mask: u64,
    list: &mut [u32],
    count: &mut usize,
    number: impl Fn(u64) -> u32,
) {
    let room: &mut [u32; 64] = list[*count..].first_chunk_mut().expect("room for every bit");
    *count += mask.count_ones() as usize;
    for run in room.as_chunks_mut::<RUN>().0 {
        for slot in run {
            *slot = number(mask);
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
}

/// As `list_bits`, for `base` plus each bit's place. It takes the same time for any mask, which is
/// less when more than a few bits are set.
#[inline(always)]
pub fn list_places<L: Lanes>(mask: u64, base: u32, list: &mut [u32], count: &mut usize) {
    static PLACES: [[u32; 8]; 256] = {
        let (mut places, mut byte) = ([[0; 8]; 256], 0usize);
        while byte < 256 {
            let (mut rest, mut at) = (byte, 0);
            while rest != 0 {
                places[byte][at] = rest.trailing_zeros();
                (rest, at) = (rest & (rest - 1), at + 1);
            }
            byte += 1;
        }
        places
    };
    let room: &mut [u32; 64] = list[*count..].first_chunk_mut().expect("room for every bit");
    let (mut filled, mut bases) = (0, [base; 8]);
    for byte in mask.to_le_bytes() {
        let places = L::add(PLACES[usize::from(byte)], bases);
        room[filled..filled + 8].copy_from_slice(&places);
        filled += u64::from(byte).count_ones() as usize;
        bases = L::add(bases, [8; 8]);
    }
    *count += filled;
}

/// Whatever every processor of this architecture has, such as SSE2 or NEON.
#[derive(Clone, Copy)]
struct Baseline([u8x16; 4]);

impl Baseline {
    #[inline(always)]
    fn mask(self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        self.0.iter().rev().fold(0, |mask, &part| mask << 16 | u64::from(test(part).to_bitmask()))
    }
}

impl Lanes for Baseline {
    #[inline(always)]
    fn load(bytes: &[u8; 64]) -> Self {
        Self(std::array::from_fn(|part| u8x16::from_array(bytes.as_chunks().0[part])))
    }

    #[inline(always)]
    fn equal_any<const N: usize>(self, bytes: [u8; N]) -> u64 {
        self.mask(|part| bytes.iter().fold(u8x16::ZERO, |any, &byte| any | equal(part, byte)))
    }

    #[inline(always)]
    fn within(self, least: u8, most: u8) -> u64 {
        self.mask(|part| within(part, least, most))
    }

    #[inline(always)]
    fn add(left: [u32; 8], right: [u32; 8]) -> [u32; 8] {
        (u32x8::from_array(left) + u32x8::from_array(right)).to_array()
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Kernel, Lanes};

    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub fn run<K: Kernel>(kernel: K) -> K::Output {
        kernel.run::<Avx2>()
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
            let [low, high] = bytemuck::cast(*bytes);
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
        fn add(left: [u32; 8], right: [u32; 8]) -> [u32; 8] {
            // SAFETY: AVX2 is present; see the type.
            bytemuck::cast(unsafe { _mm256_add_epi32(bytemuck::cast(left), bytemuck::cast(right)) })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Masks<'a>(&'a [u8]);

    impl Kernel for Masks<'_> {
        type Output = [u64; 2];

        #[inline(always)]
        fn run<L: Lanes>(self) -> [u64; 2] {
            let lanes: L = load(self.0, 0, 200);
            [lanes.equal(200), lanes.within(9, 130)]
        }
    }

    #[test]
    fn every_instruction_set_gives_the_plain_masks() {
        let text: Vec<u8> = (0..256u32).map(|index| (index * 37) as u8).collect();
        for start in 0..text.len() {
            let text = &text[start..];
            let plain = |test: fn(u8) -> bool| -> u64 {
                (0..64).map(|bit| u64::from(test(*text.get(bit).unwrap_or(&200))) << bit).sum()
            };
            let expected = [plain(|byte| byte == 200), plain(|byte| (9..=130).contains(&byte))];
            assert_eq!(run(Masks(text)), expected);
            assert_eq!(Masks(text).run::<Baseline>(), expected);
        }
    }
}
