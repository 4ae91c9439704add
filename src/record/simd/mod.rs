//! Comparing 64 bytes at a time, with the best instructions that this processor turns out to have.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use wide::{u8x16, u8x32, u32x8};

use super::field::{Field, equal, within};

/// 64 bytes in vector registers. Each test gives a mask with bit `i` for byte `i`.
pub trait Lanes: Copy {
    fn load(bytes: &[u8; 64]) -> Self;
    fn equal_any<const N: usize>(self, bytes: [u8; N]) -> u64;
    fn within(self, least: u8, most: u8) -> u64;

    /// Starts `room` with `base` plus the place of each set bit of `mask`.
    fn places(mask: u64, base: u32, room: &mut [u32; 64]);

    #[inline(always)]
    fn equal(self, byte: u8) -> u64 {
        self.equal_any([byte])
    }

    /// A bit for each place at which the two have the same byte.
    #[inline(always)]
    fn same(left: [u8; 32], right: [u8; 32]) -> u32 {
        u8x32::from_array(left).simd_eq(u8x32::from_array(right)).to_bitmask()
    }

    /// Marks each bit that has an odd number of set bits at or below it.
    #[inline(always)]
    fn parity(mask: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].iter().fold(mask, |bits, step| bits ^ bits << step)
    }
}

/// A loop that is compiled once for each instruction set. Its `run` must be `#[inline(always)]`.
pub trait Kernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

pub fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_present() {
        // SAFETY: the processor has the features that this function is compiled for.
        return unsafe { avx512::run(kernel) };
    } else if avx2::is_present() {
        // SAFETY: likewise.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<Baseline>()
}

/// Runs plain code, which the compiler may turn into those instructions by itself. `work` must be
/// `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Plain<F>(F);

    impl<T, F: FnOnce() -> T> Kernel for Plain<F> {
        type Output = T;

        #[inline(always)]
        fn run<L: Lanes>(self) -> T {
            self.0()
        }
    }
    run(Plain(work))
}

/// The first 64 bytes of `text`, and a mask of those that are not past its end.
#[inline(always)]
pub fn load_start<L: Lanes>(text: Field<'_>) -> (L, u64) {
    let halves: [[u8; 32]; 2] = [text.window(), text.after(text.len().min(32)).window()];
    (L::load(&bytemuck::cast(halves)), !u64::MAX.unbounded_shl(text.len().min(64) as u32))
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

/// Marks the bits below the lowest set bit of `mask`, or all bits if none is set.
#[inline(always)]
pub fn below_lowest(mask: u64) -> u64 {
    !mask & mask.wrapping_sub(1)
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
    L::places(mask, base, list[*count..].first_chunk_mut().expect("room for every bit"));
    *count += mask.count_ones() as usize;
}

/// `Lanes::places`, by looking up each byte of the mask.
#[inline(always)]
fn places_by_table(
    mask: u64,
    base: u32,
    room: &mut [u32; 64],
    add: impl Fn([u32; 8], [u32; 8]) -> [u32; 8],
) {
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
    let (mut filled, mut bases) = (0, [base; 8]);
    for byte in mask.to_le_bytes() {
        let places = add(PLACES[usize::from(byte)], bases);
        room[filled..filled + 8].copy_from_slice(&places);
        filled += u64::from(byte).count_ones() as usize;
        bases = add(bases, [8; 8]);
    }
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
    fn places(mask: u64, base: u32, room: &mut [u32; 64]) {
        let add = |left, right| (u32x8::from_array(left) + u32x8::from_array(right)).to_array();
        places_by_table(mask, base, room, add);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Masks<'a>(&'a [u8]);

    impl Kernel for Masks<'_> {
        type Output = ([u64; 2], Vec<u32>);

        #[inline(always)]
        fn run<L: Lanes>(self) -> Self::Output {
            let lanes: L = load(self.0, 0, 200);
            let masks = [lanes.equal(200), lanes.within(9, 130)];
            let [left, right] =
                [masks[0], masks[1]].map(|mask| std::array::from_fn(|at| (mask >> at & 1) as u8));
            assert_eq!(L::same(left, right), !(masks[0] ^ masks[1]) as u32);
            assert_eq!(L::parity(masks[1]), Baseline::parity(masks[1]));
            let (mut places, mut count) = ([0; 128], 0);
            for mask in masks {
                list_places::<L>(mask, 1000, &mut places, &mut count);
            }
            (masks, places[..count].to_vec())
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
            let masks = [plain(|byte| byte == 200), plain(|byte| (9..=130).contains(&byte))];
            let places = |mask: u64| (1000..1064).filter(move |at| mask >> (at - 1000) & 1 == 1);
            let expected = (masks, masks.into_iter().flat_map(places).collect());
            #[cfg(target_arch = "x86_64")]
            if avx2::is_present() {
                // SAFETY: as just checked.
                assert_eq!(unsafe { avx2::run(Masks(text)) }, expected);
            }
            assert_eq!(run(Masks(text)), expected);
            assert_eq!(Masks(text).run::<Baseline>(), expected);
        }
    }
}
