//! One variable as plain numbers, with its labels.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, TimeUnit};
use tabgrid_core::values::{plain_type, ticks_of, type_name, unit_name};
use tabgrid_core::{Column, Context, Error, Part, Region, Result, Scan, Source, Variable, pipeline};
use tabgrid_engine::cf::{Calendar, Clock};
use tabgrid_engine::{drive_parts, read_block};

use crate::scale::{Scale, Unit};

/// Parts this small are reduced while they are still in the cache.
const PART_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub path: String,
    pub variable: &'a Variable,
    /// For times that decoding left as counts, because no timestamp can hold their calendar.
    clock: Option<Clock>,
}

impl<'a> Field<'a> {
    pub fn new(source: &'a dyn Source, path: &str) -> Result<Self> {
        let variable = source.tree().variable(path)?;
        let data_type = plain_type(&variable.data_type);
        let is_time = data_type.is_temporal() && !matches!(data_type, DataType::Interval(_));
        if !(data_type.is_numeric() || is_time || *data_type == DataType::Boolean) {
            return Err(Error::usage(format!("{} cannot be plotted", type_name(data_type)))
                .in_variable(path)
                .help("choose numbers or times with `--vars`, or convert it with `--types`"));
        }
        Ok(Self { path: path.into(), variable, clock: Clock::of(variable) })
    }

    pub fn unit(&self) -> Unit {
        match (self.clock, plain_type(&self.variable.data_type)) {
            (Some(clock), _) => Unit::Time(clock.calendar),
            (_, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64) => {
                Unit::Time(Calendar::ProlepticGregorian)
            }
            (_, whole) if whole.is_integer() || *whole == DataType::Boolean => Unit::Whole,
            _ => Unit::Real,
        }
    }

    pub fn title(&self) -> String {
        self.variable.text_attribute("long_name").unwrap_or(&self.path).into()
    }

    pub fn units(&self) -> Option<&str> {
        match plain_type(&self.variable.data_type) {
            _ if self.clock.is_some() => self.variable.text_attribute("calendar"),
            DataType::Timestamp(_, Some(_)) => Some("UTC"),
            DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => Some(unit_name(*unit)),
            _ => self.variable.text_attribute("units").filter(|units| !units.is_empty()),
        }
    }

    pub fn label(&self) -> String {
        let name = &self.variable.name;
        self.units().map_or_else(|| name.clone(), |units| format!("{name} [{units}]"))
    }

    pub fn scale(&self, ends: (f64, f64)) -> Scale {
        Scale::new(self.label(), ends, self.unit())
    }

    /// The values in the field's [`unit`](Self::unit), with NaN for those that are missing.
    pub fn numbers(&self, values: &ArrayRef) -> Result<Vec<f64>> {
        let plain = cast(values, plain_type(values.data_type()))?;
        let values = self.clock.map_or(Ok(plain.clone()), |clock| clock.instants(&plain))?;
        let seconds = match values.data_type() {
            DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => 1e-3,
            DataType::Timestamp(TimeUnit::Microsecond, _) => 1e-6,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 1e-9,
            DataType::Date32 => 86_400.0,
            _ => 1.0,
        };
        let counts = if values.data_type().is_temporal() { ticks_of(&values)? } else { values };
        let floats = cast(&counts, &DataType::Float64)?;
        let mut numbers: Vec<f64> =
            floats.as_primitive::<Float64Type>().values().iter().map(|it| it * seconds).collect();
        if let Some(nulls) = floats.nulls() {
            (!nulls.inner()).set_indices().for_each(|at| numbers[at] = f64::NAN);
        }
        Ok(numbers)
    }

    pub fn has_no_values(&self) -> Error {
        Error::refused("it has no values to plot").in_variable(&self.path)
    }
}

/// Gives `take` each piece of the fields, which have the same cells, with its region in the first of them.
/// Pieces are decoded on all cores and arrive in order.
pub(super) fn stream(
    source: &dyn Source,
    fields: &[Field<'_>],
    context: &Context,
    mut take: impl FnMut(&Region, &[Vec<f64>]) + Send,
) -> Result<()> {
    let (tree, main) = (source.tree(), fields[0].variable);
    let (group, _) = tree.locate(&fields[0].path).unwrap_or_default();
    if tree.group(group)?.by_rows {
        let position = |field: &Field<'_>| tree.group(group)?.position(&field.variable.name).map(Column::Value);
        let mut scan = Scan::new(context, fields.iter().map(position).collect::<Result<_>>()?);
        scan.part_bytes = scan.part_bytes.min(PART_BYTES);
        let decode = |part: Part| -> Result<Vec<Vec<Vec<f64>>>> {
            let batches = part.decode()?;
            batches
                .map(|batch| fields.iter().zip(batch?.columns()).map(|(field, it)| field.numbers(it)).collect())
                .collect()
        };
        let mut rows = 0..0;
        return drive_parts(context, "reading", source.scan(group, &scan)?, decode, |batches| {
            for columns in batches {
                rows = rows.end..rows.end + columns[0].len() as u64;
                take(&Region::rows(rows.clone()), &columns);
            }
            Ok(())
        });
    }
    let read = |tile: Region| {
        let own = |field: &Field<'_>| {
            if field.variable.dimensions == main.dimensions {
                return tile.clone();
            }
            let range = |name: &str| main.axis(name).map_or(0..1, |axis| tile[axis].clone());
            field.variable.dimensions.iter().map(|dimension| range(&dimension.name)).collect()
        };
        let columns = fields.iter().map(|field| field.numbers(&source.read(&field.path, &own(field))?));
        Ok((columns.collect::<Result<Vec<_>>>()?, tile))
    };
    context.pass("reading", Some(main.cells().saturating_mul(main.value_bytes())), || {
        pipeline::run(context, main.region().tiles(&read_block(main, context)).map(Ok), read, |(columns, tile)| {
            context.advance(tile.cells() * main.value_bytes());
            take(&tile, &columns);
            Ok(())
        })
    })
}
