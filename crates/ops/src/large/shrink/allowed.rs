//! The types that a variable may be narrowed to.

use arrow::datatypes::DataType;
use tabgrid_core::values::integer_type;
use tabgrid_core::{Kind, Types};

#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub types: Types,
    /// NetCDF takes one value at the edge of each integer type but the bytes for missing.
    pub spares_default_fills: bool,
}

impl Allowed {
    pub const ANY: Self = Self { types: Types::ALL, spares_default_fills: false };

    pub fn and(self, other: Self) -> Self {
        let both: Vec<Kind> = self.types.kinds().filter(|kind| other.types.has(*kind)).collect();
        Self { types: Types::of(&both), spares_default_fills: self.spares_default_fills || other.spares_default_fills }
    }

    /// The narrowest type for `low..=high`, if it has fewer than `bytes`. Signed comes first, as it subtracts.
    pub fn integer(self, (low, high): (i128, i128), bytes: usize) -> Option<DataType> {
        let candidates = [1, 2, 4].into_iter().filter(|it| *it < bytes).flat_map(|it| [(it, true), (it, false)]);
        let holds = |&(bytes, is_signed): &(usize, bool)| {
            let (count, margin) = (1i128 << (8 * bytes), if self.spares_default_fills && bytes > 1 { 2 } else { 0 });
            let range = if is_signed { margin - count / 2..count / 2 } else { 0..count - margin / 2 };
            range.start <= low && high < range.end
        };
        candidates
            .filter(holds)
            .map(|(bytes, signed)| integer_type(bytes, signed))
            .find(|it| self.types.has(Kind::of(it, None)))
    }
}
