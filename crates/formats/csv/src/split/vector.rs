//! Splits regular text 64 bytes at a time.
//!
//! Each block becomes bit masks of its delimiters, line ends and quotes. A running XOR over the quotes marks what
//! is inside them, and the positions of the remaining separators are the grid. That is only right where quotes
//! stand at the edges of fields and all rows are alike, so both are checked; otherwise it declines.

use std::mem::MaybeUninit;

use tabgrid_infer::lines::Grid;

use super::{Fields, Syntax};

const BLOCK: usize = 64;
type Block = [u8; BLOCK];
type Room = [MaybeUninit<u32>; BLOCK];

/// A way to list the separators of a text. It returns the number of line-end bytes, or declines.
pub(super) type Scanner = fn(Syntax, &[u8], &mut Vec<u32>) -> Option<usize>;

/// The scanners that this processor runs, the fastest first.
pub(super) fn scanners() -> impl Iterator<Item = Scanner> {
    let portable: Scanner = |syntax, text, marks| scan(syntax, text, marks, equal_in_words, list_bits);
    #[cfg(target_arch = "x86_64")]
    return x86::scanners().chain([portable]);
    #[cfg(not(target_arch = "x86_64"))]
    std::iter::once(portable)
}

/// Returns the bytes taken, which are at least one record.
pub(super) fn split(fields: &Fields, text: &[u8], grid: &mut Grid) -> Option<usize> {
    split_with(scanners().next()?, fields, text, grid)
}

pub(super) fn split_with(scanner: Scanner, fields: &Fields, text: &[u8], grid: &mut Grid) -> Option<usize> {
    if fields.syntax.padded {
        return None;
    }
    let (marks, columns) = (grid.start_separators(), fields.columns);
    let line_ends = scanner(fields.syntax, text, marks)?;
    let line_end: &[u8] = match text.get(*marks.get(columns)? as usize..)? {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        _ => b"\n",
    };
    // Both bytes of CRLF are separators, which leaves an unused empty field between them.
    let (rows, stride) = (line_ends / line_end.len(), columns + line_end.len() - 1);
    let ends_row = |row: &[u32]| {
        let at = row[columns - 1] as usize;
        text.get(at) == line_end.first() && text.get(at + line_end.len() - 1) == line_end.last()
    };
    // With every line end accounted for at the end of a row, none lies inside one.
    let is_regular = rows > 0
        && rows * line_end.len() == line_ends
        && marks.get(1..=rows * stride)?.chunks_exact(stride).all(ends_row);
    let taken = *marks.get(rows * stride)? as usize;
    is_regular.then(|| {
        grid.end_separators(rows, columns, stride);
        taken + 1
    })
}

/// `equal` gives the mask of a byte in a block. `list` must write the positions of a mask's bits, plus a base, to
/// the start of its room.
#[inline(always)]
fn scan(
    syntax: Syntax,
    text: &[u8],
    marks: &mut Vec<u32>,
    equal: impl Fn(&Block, u8) -> u64,
    list: impl Fn(u64, u32, &mut Room),
) -> Option<usize> {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut last = [syntax.delimiter; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    let (mut line_ends, mut misplaced) = (0, 0);
    let (mut was_inside, mut was_edge, mut was_closing) = (0u64, 1, 0);
    for index in 0..=blocks.len() {
        let block = blocks.get(index).unwrap_or(&last);
        let ends = equal(block, b'\n') | equal(block, b'\r');
        let separators = ends | equal(block, syntax.delimiter);
        let quotes = match syntax.quote {
            Some(quote) => equal(block, quote),
            None => 0,
        };
        let (edges, mut inside) = (separators | quotes, was_inside);
        if quotes | was_closing != 0 {
            inside ^= [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ (odd << shift));
            let (opening, closing) = (quotes & inside, quotes & !inside);
            misplaced |= (opening & !(edges << 1 | was_edge)) | ((closing << 1 | was_closing) & !edges);
            (was_inside, was_closing) = ((inside as i64 >> 63) as u64, closing >> 63);
        }
        was_edge = edges >> 63;
        line_ends += (ends & !inside).count_ones() as usize;
        let found = separators & !inside;
        marks.reserve(BLOCK);
        list(found, (index * BLOCK) as u32, marks.spare_capacity_mut().first_chunk_mut()?);
        // SAFETY: `list` initialised one spare entry for each bit of `found`.
        unsafe { marks.set_len(marks.len() + found.count_ones() as usize) };
    }
    (misplaced == 0).then_some(line_ends)
}

#[inline(always)]
fn equal_in_words(block: &Block, byte: u8) -> u64 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    const GATHER: u64 = 0x0102_0408_1020_4080;
    block.as_chunks().0.iter().rfold(0, |mask, word| {
        let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
        let zeros = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        mask << 8 | (zeros >> 7).wrapping_mul(GATHER) >> 56
    })
}

/// Writes eight at a time, so that the loop's end is easy to predict.
#[inline(always)]
fn list_bits(mut mask: u64, base: u32, room: &mut Room) {
    for group in room.as_chunks_mut::<8>().0 {
        for slot in group {
            slot.write(base + mask.trailing_zeros());
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        __m256i, __m512i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8, _mm512_add_epi32,
        _mm512_alignr_epi32, _mm512_castsi512_si128, _mm512_cmpeq_epi8_mask, _mm512_cvtepu8_epi32,
        _mm512_maskz_compress_epi8, _mm512_set1_epi8, _mm512_set1_epi32, _mm512_storeu_si512,
    };

    use bytemuck::cast;

    use super::{Block, Room, Scanner, Syntax, list_bits, scan};

    pub(super) fn scanners() -> impl Iterator<Item = Scanner> {
        let has_avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt");
        let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vbmi2");
        // SAFETY: it is handed out only if the processor has its features.
        let wide: Scanner = |syntax, text, marks| unsafe { avx512(syntax, text, marks) };
        // SAFETY: likewise.
        let narrow: Scanner = |syntax, text, marks| unsafe { avx2(syntax, text, marks) };
        has_avx512.then_some(wide).into_iter().chain(has_avx2.then_some(narrow))
    }

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn avx2(syntax: Syntax, text: &[u8], marks: &mut Vec<u32>) -> Option<usize> {
        let equal = |block: &Block, byte: u8| {
            let [low, high]: [__m256i; 2] = cast(*block);
            let mask =
                |half| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8))) as u32);
            mask(low) | mask(high) << 32
        };
        scan(syntax, text, marks, equal, list_bits)
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,popcnt")]
    fn avx512(syntax: Syntax, text: &[u8], marks: &mut Vec<u32>) -> Option<usize> {
        let vector = |block: Block| -> __m512i {
            // SAFETY: both are 64 bytes in which any bits are valid.
            unsafe { std::mem::transmute(block) }
        };
        let positions = vector(std::array::from_fn(|at| at as u8));
        let equal = |block: &Block, byte: u8| _mm512_cmpeq_epi8_mask(vector(*block), _mm512_set1_epi8(byte as i8));
        let list = |mask: u64, base: u32, room: &mut Room| {
            let mut found = _mm512_maskz_compress_epi8(mask, positions);
            for (done, group) in room.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let wide = _mm512_add_epi32(
                    _mm512_cvtepu8_epi32(_mm512_castsi512_si128(found)),
                    _mm512_set1_epi32(base as i32),
                );
                // SAFETY: the group is 64 writable bytes, and the store needs no alignment.
                unsafe { _mm512_storeu_si512(group.as_mut_ptr().cast(), wide) };
                if 16 * (done + 1) >= mask.count_ones() as usize {
                    break;
                }
                found = _mm512_alignr_epi32::<4>(found, found);
            }
        };
        scan(syntax, text, marks, equal, list)
    }
}
