//! Prints a column's values into slots of one size, so that rows can then be put together without regard to type.

use std::ops::Range;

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

    #[inline(always)]
    pub fn text(&self) -> Option<&[u8]> {
        self.bytes.get(..self.length?.into())
    }
}

impl Printer {
    /// Prints up to [`Slot::ROWS`] rows into every `stride`-th slot. Nulls and long values leave theirs vacant.
    pub fn fill(&self, rows: Range<usize>, slots: &mut [Slot], stride: usize) {
        let shorts = match &self.values {
            Values::Signed(values) => Some(digits::short_integers(&values[rows.clone()])),
            Values::Double(values) => Some(digits::short_doubles(&values[rows.clone()])),
            _ => None,
        };
        let cells = rows.zip(slots.iter_mut().step_by(stride));
        match shorts {
            Some(shorts) => {
                for (lane, (row, slot)) in (0..LANES).zip(cells) {
                    let is_valid = !self.is_null(row);
                    slot.length = shorts.get(lane).write(&mut slot.bytes).filter(|_| is_valid).map(|it| it as u8);
                }
            }
            None => {
                for (row, slot) in cells {
                    let length = if self.is_null(row) { None } else { self.print_short(row, &mut slot.bytes) };
                    slot.length = length.map(|length| length as u8);
                }
            }
        }
    }
}
