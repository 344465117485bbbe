//! The four numbers by which the header states a column's type.

use arrow::datatypes::TimeUnit;
use tabgrid_core::{Error, Result};
use tabgrid_rvector::{Class, Storage, VectorType};

const FACTOR: u16 = 7;
const ORDERED_FACTOR: u16 = 4;
/// A column's `base` is its `layout` less this.
const BASE_OFFSET: u16 = 4;
const SECONDS: u16 = 4;

#[derive(Clone, Copy, Debug)]
pub struct ColumnKind {
    /// The R class.
    pub class: u16,
    /// How the column is stored.
    pub layout: u16,
    /// The unit of a time.
    pub scale: u16,
}

impl ColumnKind {
    pub fn of(vector: &VectorType, ordered: bool) -> Self {
        let (class, layout, scale) = match (&vector.class, vector.storage) {
            (Class::Factor, _) => (if ordered { ORDERED_FACTOR } else { 3 }, FACTOR, 0),
            (Class::Date, _) => (11, 9, 0),
            (Class::Instant(_), _) => (12, 9, 0),
            (Class::Span(_), _) => (13, 9, SECONDS),
            (Class::TimeOfDay(_), _) => (14, 9, SECONDS),
            (_, Storage::Text) => (2, 6, 0),
            (_, Storage::Integer) => (5, 8, 0),
            (_, Storage::Logical) => (15, 10, 0),
            (_, Storage::Integer64) => (16, 11, 0),
            _ => (10, 9, 0),
        };
        Self { class, layout, scale }
    }

    pub fn base(self) -> u16 {
        self.layout - BASE_OFFSET
    }

    pub fn is_ordered(self) -> bool {
        self.class == ORDERED_FACTOR
    }

    pub fn storage(self) -> Result<Storage> {
        Ok(match self.layout {
            6 => Storage::Text,
            FACTOR | 8 => Storage::Integer,
            9 => Storage::Double,
            10 => Storage::Logical,
            11 => Storage::Integer64,
            12 => Storage::Raw,
            other => return Err(Error::refused(format!("the column type {other} is not one that R writes"))),
        })
    }

    /// The class of the column. `zone` is asked only for a time that has one.
    pub fn class(self, zone: impl FnOnce() -> Result<String>) -> Result<Class> {
        let unknown = || Error::refused(format!("the time unit {} is not one that R writes", self.scale));
        let position = usize::from(self.scale).wrapping_sub(1);
        let seconds = || [1e-9, 1e-6, 1e-3, 1.0, 60.0, 3600.0, 86_400.0].get(position).copied().ok_or_else(unknown);
        let units = [TimeUnit::Nanosecond, TimeUnit::Microsecond, TimeUnit::Millisecond, TimeUnit::Second];
        Ok(match self.class {
            _ if self.layout == FACTOR => Class::Factor,
            6 | 12 => Class::Instant(zone()?),
            7 | 13 => Class::Span(seconds()?),
            8 | 11 => Class::Date,
            9 | 14 => Class::TimeOfDay(seconds()?),
            17 => Class::Ticks(*units.get(position).ok_or_else(unknown)?),
            _ => Class::Plain,
        })
    }
}
