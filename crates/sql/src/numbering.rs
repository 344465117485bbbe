//! Numbers the groups of a `GROUP BY` whose keys are dictionaries or integers of a narrow range.
//!
//! Such keys give each row a cell in a small table, with no hashing. Only the first row of each cell goes to
//! DataFusion's own hash table, which still owns the groups and their numbers.
//! Invariant: the cells are forgotten whenever a dictionary or a range changes, or the groups are emitted.

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, AsArray, PrimitiveArray, UInt32Array};
use datafusion::arrow::compute::{cast, take_arrays};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Int32Type, Int64Type};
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
            match values.as_primitive_opt::<Int32Type>() {
                Some(values) => add_axis(values, axis, &mut cells),
                None => add_axis(values.as_primitive::<Int64Type>(), axis, &mut cells),
            }
        }
        if self.look_up(&cells, numbers) {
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
        self.look_up(&cells, numbers);
        Ok(())
    }

    /// Sets `numbers` to the group of each cell, and says whether all have one.
    fn look_up(&self, cells: &[u32], numbers: &mut Vec<usize>) -> bool {
        let (groups, mut all) = (&self.cells[..], 0);
        numbers.resize(cells.len(), 0);
        for (number, cell) in numbers.iter_mut().zip(cells) {
            let group = groups[*cell as usize];
            (*number, all) = (group as usize, all | group);
        }
        all != UNSEEN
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
fn as_integers(key: &ArrayRef) -> Result<(ArrayRef, Axis)> {
    let dictionary = key.as_any_dictionary_opt();
    let integers = dictionary.map_or(key.as_ref(), |it| it.keys());
    let is_narrow = integers.data_type().primitive_width() < Some(8) && *integers.data_type() != DataType::UInt32;
    let integers = cast(integers, if is_narrow { &DataType::Int32 } else { &DataType::Int64 })?;
    let (least, most) = match integers.as_primitive_opt::<Int32Type>() {
        Some(values) => range_of(values.values()),
        None => range_of(integers.as_primitive::<Int64Type>().values()),
    };
    Ok((integers, Axis { least, most, labels: dictionary.map(|it| it.values().to_data()) }))
}

fn range_of<T: Copy + Ord + Into<i64>>(values: &[T]) -> (i64, i64) {
    tabgrid_engine::extremes(values).map_or((0, 0), |(least, most)| (least.into(), most.into()))
}

/// Moves each row's cell along one more axis.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn add_axis<T: ArrowPrimitiveType<Native: Into<i64>>>(values: &PrimitiveArray<T>, axis: &Axis, cells: &mut [u32]) {
    let (least, span) = (axis.least, axis.span() as u32);
    for (cell, value) in cells.iter_mut().zip(&values.values()[..]) {
        *cell = *cell * span + ((*value).into() - least) as u32;
    }
    for row in values.nulls().map(|nulls| !nulls.inner()).iter().flat_map(|nulls| nulls.set_indices()) {
        cells[row] += span - 1 - (values.values()[row].into() - least) as u32;
    }
}
