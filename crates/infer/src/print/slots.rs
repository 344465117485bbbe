//! Prints a column's values into slots of one size, so that rows can then be put together without regard to type.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::NullBuffer;
use arrow::util::bit_chunk_iterator::BitChunks;

use super::digits::{self, LANES};
use super::{Printer, ROOM, Values};

/// Room for one short value.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Slot {
    pub(crate) bytes: [u8; ROOM],
    pub(crate) length: Option<u8>,
}

impl Slot {
    /// Holds nothing: its value is for the caller to print.
    pub const VACANT: Self = Self { bytes: [0; ROOM], length: None };
    /// The most rows that [`Printer::fill`] takes.
    pub const ROWS: usize = LANES;

    #[inline(always)]
    pub fn vacate(&mut self) {
        self.length = None;
    }

    /// Whether it holds text of up to twelve bytes, which is not empty and has only `allowed` bytes.
    /// What lies after the text in those twelve counts too, so that nothing branches on its length.
    #[inline(always)]
    pub fn is_all_of(&self, allowed: &[bool; 256]) -> bool {
        let bytes = self.bytes[..12].iter();
        bytes.fold(matches!(self.length, Some(1..=12)), |all, byte| all & allowed[usize::from(*byte)])
    }

    #[inline(always)]
    pub fn text(&self) -> Option<&[u8]> {
        self.bytes.get(..self.length?.into())
    }
}

impl Printer {
    /// Prints up to [`Slot::ROWS`] rows into every `stride`-th slot. Long values leave theirs vacant.
    /// A null leaves its slot empty if `null_is_empty`, and else vacant.
    pub fn fill(&self, rows: Range<usize>, slots: &mut [Slot], stride: usize, null_is_empty: bool) {
        let (all, null) = ((1u64 << rows.len()) - 1, null_is_empty.then_some(0));
        let word = |nulls: &NullBuffer| {
            BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len()).remainder_bits()
        };
        let mut valid = self.nulls.as_ref().map_or(all, word);
        if valid.count_ones() as usize <= LANES / 8 {
            slots.iter_mut().step_by(stride).take(rows.len()).for_each(|slot| slot.length = null);
            while valid != 0 {
                let lane = valid.trailing_zeros() as usize;
                let slot = &mut slots[lane * stride];
                slot.length = self.print_short(rows.start + lane, &mut slot.bytes).map(|length| length as u8);
                valid &= valid - 1;
            }
            return;
        }
        let shorts = match &self.values {
            Values::Signed(values) => Some(digits::short_integers(&values[rows.clone()])),
            Values::Double(values) => Some(digits::short_doubles(&values[rows.clone()])),
            _ => None,
        };
        let cells = rows.zip(slots.iter_mut().step_by(stride));
        match shorts {
            Some(shorts) => {
                for (lane, (_, slot)) in (0..LANES).zip(cells) {
                    let length = shorts.get(lane).write(&mut slot.bytes).map(|it| it as u8);
                    slot.length = select_unpredictable(valid >> lane & 1 == 1, length, null);
                }
            }
            None => {
                for (row, slot) in cells {
                    slot.length = if self.is_null(row) {
                        null
                    } else {
                        self.print_short(row, &mut slot.bytes).map(|it| it as u8)
                    };
                }
            }
        }
    }
}
