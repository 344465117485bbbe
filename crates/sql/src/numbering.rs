//! Numbers the groups of a `GROUP BY` whose keys are dictionaries or integers of a narrow range.
//!
//! Such keys give each row a cell in a small table, with no hashing. Only the first row of each cell goes to
//! DataFusion's own hash table, which still owns the groups and their numbers.
//! Invariant: the cells are forgotten whenever a dictionary or a range changes, or the groups are emitted.

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, Int64Array, UInt32Array};
use datafusion::arrow::compute::{cast, take_arrays};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::GroupValues;
use multiversion::multiversion;

const MOST_CELLS: u64 = 1 << 16;
const UNSEEN: u32 = u32::MAX;

pub(crate) fn can_be_numbered(key: &DataType) -> bool {
    use DataType as T;
    matches!(key, T::Dictionary(..) | T::Boolean | T::Date32) || (key.is_integer() && *key != T::UInt64)
}

/// What one key may be while the cells hold. A null comes after its greatest value.
struct Axis {
    least: i64,
    most: i64,
    labels: Option<ArrayData>,
}

impl Axis {
    fn span(&self) -> u64 {
        self.most.abs_diff(self.least).saturating_add(2)
    }

    fn has_labels_of(&self, other: &Self) -> bool {
        self.labels.as_ref().zip(other.labels.as_ref()).is_none_or(|(own, other)| own.ptr_eq(other))
    }
}

fn cells_of(axes: &[Axis]) -> u64 {
    axes.iter().fold(1, |cells, axis| cells.saturating_mul(axis.span()))
}

pub(crate) struct Numbering {
    groups: Box<dyn GroupValues>,
    axes: Vec<Axis>,
    /// The group of each cell.
    cells: Vec<u32>,
}

impl Numbering {
    pub fn new(groups: Box<dyn GroupValues>) -> Self {
        Self { groups, axes: Vec::new(), cells: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.groups.len()
    }

    pub fn bytes(&self) -> usize {
        self.groups.size()
    }

    /// The keys of all groups, after which there are none.
    pub fn emit(&mut self) -> Result<Vec<ArrayRef>> {
        self.axes.clear();
        let keys = self.groups.emit(EmitTo::All);
        self.groups.clear_shrink(0);
        keys
    }

    /// Sets `numbers` to the group of each of at least one row.
    pub fn number(&mut self, keys: &[ArrayRef], numbers: &mut Vec<usize>) -> Result<()> {
        let (integers, axes): (Vec<_>, Vec<_>) = keys.iter().map(as_integers).collect::<Result<_>>()?;
        if cells_of(&axes) > MOST_CELLS {
            return self.groups.intern(keys, numbers);
        }
        self.cover(axes);
        let mut cells = vec![0; integers[0].len()];
        for (values, axis) in integers.iter().zip(&self.axes) {
            add_axis(values, axis.least, axis.span() as u32, &mut cells);
        }
        numbers.clear();
        numbers.extend(cells.iter().map(|cell| self.cells[*cell as usize] as usize));
        if !numbers.contains(&(UNSEEN as usize)) {
            return Ok(());
        }
        let mut firsts = Vec::new();
        for (row, cell) in (0..).zip(&cells) {
            if self.cells[*cell as usize] == UNSEEN {
                self.cells[*cell as usize] = 0;
                firsts.push(row);
            }
        }
        let firsts = UInt32Array::from(firsts);
        self.groups.intern(&take_arrays(keys, &firsts, None)?, numbers)?;
        for (row, group) in firsts.values().iter().zip(numbers.drain(..)) {
            self.cells[cells[*row as usize] as usize] = group as u32;
        }
        numbers.extend(cells.iter().map(|cell| self.cells[*cell as usize] as usize));
        Ok(())
    }

    /// Makes the cells cover `axes`, and what they covered before if that fits too.
    fn cover(&mut self, axes: Vec<Axis>) {
        let widened = |(new, old): (&Axis, &Axis)| Axis {
            least: new.least.min(old.least),
            most: new.most.max(old.most),
            labels: new.labels.clone(),
        };
        let both: Vec<Axis> = axes.iter().zip(&self.axes).map(widened).collect();
        let is_known = |(both, old): (&Axis, &Axis)| both.span() == old.span() && both.has_labels_of(old);
        if both.is_empty() || !both.iter().zip(&self.axes).all(is_known) {
            self.axes = if both.is_empty() || cells_of(&both) > MOST_CELLS { axes } else { both };
            self.cells = vec![UNSEEN; cells_of(&self.axes) as usize];
        }
    }
}

/// The range takes in whatever lies under a null.
fn as_integers(key: &ArrayRef) -> Result<(Int64Array, Axis)> {
    let dictionary = key.as_any_dictionary_opt();
    let integers = cast(dictionary.map_or(key.as_ref(), |it| it.keys()), &DataType::Int64)?;
    let integers = integers.as_primitive::<Int64Type>().clone();
    let (least, most) = range_of(integers.values());
    Ok((integers, Axis { least, most, labels: dictionary.map(|it| it.values().to_data()) }))
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn range_of(values: &[i64]) -> (i64, i64) {
    let (mut least, mut most) = (i64::MAX, i64::MIN);
    for value in values {
        (least, most) = (least.min(*value), most.max(*value));
    }
    (least, most)
}

/// Moves each row's cell along one more axis.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_axis(values: &Int64Array, least: i64, span: u32, cells: &mut [u32]) {
    for (cell, value) in cells.iter_mut().zip(&values.values()[..]) {
        *cell = *cell * span + (value - least) as u32;
    }
    for row in values.nulls().map(|nulls| !nulls.inner()).iter().flat_map(|nulls| nulls.set_indices()) {
        cells[row] += span - 1 - (values.values()[row] - least) as u32;
    }
}
