//! Looks at text 64 bytes at a time, as masks with a bit for each byte, on the widest vectors that the processor has.

use std::mem::MaybeUninit;

pub const BLOCK: usize = 64;
pub type Block = [u8; BLOCK];
type Room = [MaybeUninit<u32>; BLOCK];

/// What one kind of processor does with a block.
pub trait Masks: Copy {
    fn equal(self, block: &Block, byte: u8) -> u64;

    /// The bytes below a space.
    fn controls(self, block: &Block) -> u64;

    /// Adds the positions of a mask's bits, plus `base`, to `marks`.
    #[inline(always)]
    fn list(self, mut mask: u64, base: u32, marks: &mut Vec<u32>) {
        let count = mask.count_ones() as usize;
        // Eight at a time, so that the loop's end is easy to predict.
        for group in room_in(marks).as_chunks_mut::<8>().0 {
            for slot in group {
                slot.write(base + mask.trailing_zeros());
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
        // SAFETY: one spare entry was initialised for each bit.
        unsafe { marks.set_len(marks.len() + count) };
    }
}

/// A loop over blocks, which is compiled for each kind of processor. For that, `run` must be `#[inline(always)]`.
pub trait BlockLoop {
    type Output;

    fn run(self, masks: impl Masks) -> Self::Output;
}

/// A kind of vectors that this processor has.
#[derive(Clone, Copy)]
pub struct Vectors(Kind);

#[derive(Clone, Copy)]
enum Kind {
    Words,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Vectors {
    /// The narrowest first.
    pub fn all() -> impl Iterator<Item = Self> {
        let kinds = [
            Some(Kind::Words),
            #[cfg(target_arch = "x86_64")]
            x86::has_avx2().then_some(Kind::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::has_avx512().then_some(Kind::Avx512),
        ];
        kinds.into_iter().flatten().map(Self)
    }

    pub fn widest() -> Self {
        Self::all().last().unwrap_or(Self(Kind::Words))
    }

    pub fn run<L: BlockLoop>(self, work: L) -> L::Output {
        match self.0 {
            Kind::Words => work.run(Words),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `all` hands out a kind only if the processor has its features.
            Kind::Avx2 => unsafe { x86::with_avx2(work) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: likewise.
            Kind::Avx512 => unsafe { x86::with_avx512(work) },
        }
    }
}

/// The bits from each odd set bit up to the next set one: of quotes, what they enclose and the one that opens it.
#[inline(always)]
pub fn enclosed(quotes: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ (odd << shift))
}

#[inline(always)]
fn room_in(marks: &mut Vec<u32>) -> &mut Room {
    marks.reserve(BLOCK);
    marks.spare_capacity_mut().first_chunk_mut().expect("the room was reserved")
}

#[derive(Clone, Copy)]
struct Words;

impl Words {
    /// The bytes that `change` turns into zeros.
    #[inline(always)]
    fn zeros(block: &Block, change: impl Fn(u64) -> u64) -> u64 {
        const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
        const GATHER: u64 = 0x0102_0408_1020_4080;
        block.as_chunks().0.iter().rfold(0, |mask, word| {
            let word = change(u64::from_le_bytes(*word));
            let zeros = !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
            mask << 8 | (zeros >> 7).wrapping_mul(GATHER) >> 56
        })
    }
}

impl Masks for Words {
    #[inline(always)]
    fn equal(self, block: &Block, byte: u8) -> u64 {
        Self::zeros(block, |word| word ^ u64::from_le_bytes([byte; 8]))
    }

    #[inline(always)]
    fn controls(self, block: &Block) -> u64 {
        Self::zeros(block, |word| word & u64::from_le_bytes([0xe0; 8]))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        __m256i, __m512i, _mm256_and_si256, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8,
        _mm512_add_epi32, _mm512_alignr_epi32, _mm512_castsi512_si128, _mm512_cmpeq_epi8_mask, _mm512_cmplt_epu8_mask,
        _mm512_cvtepu8_epi32, _mm512_maskz_compress_epi8, _mm512_set1_epi8, _mm512_set1_epi32, _mm512_storeu_si512,
    };
    use std::mem::transmute;

    use super::{Block, BlockLoop, Masks, room_in};

    /// Only `with_avx2` makes one.
    #[derive(Clone, Copy)]
    struct Avx2;

    /// Only `with_avx512` makes one.
    #[derive(Clone, Copy)]
    struct Avx512;

    pub fn has_avx2() -> bool {
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt")
    }

    pub fn has_avx512() -> bool {
        has_avx2() && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi2")
    }

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub fn with_avx2<L: BlockLoop>(work: L) -> L::Output {
        work.run(Avx2)
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,popcnt")]
    pub fn with_avx512<L: BlockLoop>(work: L) -> L::Output {
        work.run(Avx512)
    }

    impl Avx2 {
        /// The bytes whose `bits` are those of `byte`.
        #[inline(always)]
        fn matching(self, block: &Block, bits: u8, byte: u8) -> u64 {
            // SAFETY: `self` proves the features, and both types are 64 bytes in which any bits are valid.
            unsafe {
                let [low, high] = transmute::<Block, [__m256i; 2]>(*block);
                let (bits, byte) = (_mm256_set1_epi8(bits as i8), _mm256_set1_epi8(byte as i8));
                let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(low, bits), byte));
                let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(high, bits), byte));
                u64::from(low as u32) | u64::from(high as u32) << 32
            }
        }
    }

    impl Masks for Avx2 {
        #[inline(always)]
        fn equal(self, block: &Block, byte: u8) -> u64 {
            self.matching(block, 0xff, byte)
        }

        #[inline(always)]
        fn controls(self, block: &Block) -> u64 {
            self.matching(block, 0xe0, 0)
        }
    }

    #[inline(always)]
    fn vector(block: &Block) -> __m512i {
        // SAFETY: both are 64 bytes in which any bits are valid.
        unsafe { transmute::<Block, __m512i>(*block) }
    }

    impl Masks for Avx512 {
        #[inline(always)]
        fn equal(self, block: &Block, byte: u8) -> u64 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_cmpeq_epi8_mask(vector(block), _mm512_set1_epi8(byte as i8)) }
        }

        #[inline(always)]
        fn controls(self, block: &Block) -> u64 {
            // SAFETY: `self` proves the features.
            unsafe { _mm512_cmplt_epu8_mask(vector(block), _mm512_set1_epi8(b' ' as i8)) }
        }

        #[inline(always)]
        fn list(self, mask: u64, base: u32, marks: &mut Vec<u32>) {
            let (positions, count) = (vector(&std::array::from_fn(|at| at as u8)), mask.count_ones() as usize);
            let length = marks.len() + count;
            // SAFETY: `self` proves the features. Each group is 64 writable bytes, the store needs no alignment,
            // and the loop initialises at least `count` spare entries.
            unsafe {
                let (mut found, base) = (_mm512_maskz_compress_epi8(mask, positions), _mm512_set1_epi32(base as i32));
                for (done, group) in room_in(marks).as_chunks_mut::<16>().0.iter_mut().enumerate() {
                    let wide = _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(found)), base);
                    _mm512_storeu_si512(group.as_mut_ptr().cast(), wide);
                    if 16 * (done + 1) >= count {
                        break;
                    }
                    found = _mm512_alignr_epi32::<4>(found, found);
                }
                marks.set_len(length);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    struct Find(Block, u8);

    impl BlockLoop for Find {
        type Output = Vec<u32>;

        #[inline(always)]
        fn run(self, masks: impl Masks) -> Vec<u32> {
            let mut marks = vec![7];
            masks.list(masks.equal(&self.0, self.1) | masks.controls(&self.0), 100, &mut marks);
            marks
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_vectors_find_what_bytes_find(bytes: [u8; BLOCK], shift in 0..4u8, sought in 0..BLOCK) {
            let block = bytes.map(|byte| byte >> shift);
            let found = (100..).zip(block).filter(|(_, byte)| *byte == block[sought] || *byte < b' ');
            let expected: Vec<u32> = std::iter::once(7).chain(found.map(|(at, _)| at)).collect();
            for vectors in Vectors::all() {
                prop_assert_eq!(&vectors.run(Find(block, block[sought])), &expected);
            }
        }
    }
}
