//! `--dims`: a table becomes a grid, with some of its columns as coordinates.
//!
//! A first pass finds the distinct values of those columns. A second sorts the rows into slabs of the grid,
//! on a shelf. A slab is laid out when it is read; a cell with no row is null, and one with two is an error.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::UInt32Type;
use arrow::row::{RowConverter, SortField};
use indexmap::IndexSet;
use tabgrid_core::values::{cast_exact, concat, plain_type, to_text};
use tabgrid_core::{
    Column, Context, Dimension, Error, Group, Part, Region, Result, Scan, Source, Variable, assemble, limits,
};

use crate::{Shelf, Ticket, by_regions, drive_parts, grow_block};

/// A grid with more cells than this per row is almost surely a mistake.
const MOST_CELLS_PER_ROW: u64 = 1000;

struct Labels {
    converter: RowConverter,
    seen: IndexSet<Box<[u8]>>,
}

struct Grid {
    tree: Group,
    coordinates: Vec<ArrayRef>,
    slab: Vec<u64>,
    shelf: Shelf,
    /// By slab: for each run of rows, their places in the slab and then each data column.
    rows: HashMap<Vec<u64>, Vec<Vec<Ticket>>>,
}

pub(crate) fn from_table(source: &Arc<dyn Source>, names: &[String], context: &Context) -> Result<Arc<dyn Source>> {
    let source = super::long::long_form(&by_regions(source, context)?)?;
    let table = source.tree();
    let keys = names.iter().map(|name| table.position(name)).collect::<Result<Vec<_>>>()?;
    let data: Vec<usize> = (0..table.variables.len()).filter(|at| !keys.contains(at)).collect();
    let labels = keys.iter().map(|&key| Labels::of(source.as_ref(), key, context)).collect::<Result<Vec<_>>>()?;
    let dimensions: Vec<_> =
        names.iter().zip(&labels).map(|(name, labels)| Dimension::new(name, labels.seen.len() as u64)).collect();
    let shape: Vec<u64> = dimensions.iter().map(Dimension::extent).collect();
    let (cells, rows) = (limits::check_shape(&shape)?, table.rows().unwrap_or(0));
    if cells > (rows * MOST_CELLS_PER_ROW).max(1 << 24) {
        return Err(Error::refused(format!("{rows} rows would make a nearly empty grid of shape {shape:?}"))
            .help("give `--dims` columns whose values repeat, or leave it out to store one variable per column"));
    }
    let slab = grow_block(&vec![1; shape.len()], &shape, (cells / 4096).clamp(1 << 18, 1 << 24));
    let coordinates = labels.iter().map(Labels::values).collect::<Result<Vec<_>>>()?;
    let coordinate = |((&key, values), dimension): ((&usize, &ArrayRef), &Dimension)| Variable {
        attributes: table.variables[key].attributes.clone(),
        ..Variable::new(&dimension.name, values.data_type().clone(), vec![dimension.clone()])
    };
    let mut variables: Vec<Variable> = keys.iter().zip(&coordinates).zip(&dimensions).map(coordinate).collect();
    for &column in &data {
        let mut variable = Variable { dimensions: dimensions.clone(), ..table.variables[column].clone() };
        variable.nullable |= rows != cells;
        variable.layout.chunks = Some(slab.clone());
        variables.push(variable);
    }
    let mut tree = Group { attributes: table.attributes.clone(), ..Group::of_variables(variables) };
    tree.attributes.shift_remove(crate::fit::pandas::KEY);
    let mut grid =
        Grid { tree, coordinates, slab, shelf: Shelf::new(context, context.memory / 4), rows: HashMap::new() };
    let parts = source.scan("", &Scan::new(context, keys.iter().chain(&data).copied().map(Column::Value).collect()))?;
    let mut rows = HashMap::<_, Vec<_>>::new();
    let place =
        |part: Part| part.decode()?.map(|batch| grid.shelve(&batch?, &labels, &shape)).collect::<Result<Vec<_>>>();
    drive_parts(context, "placing rows", parts, place, |placed| {
        placed.into_iter().flatten().for_each(|(slab, tickets)| rows.entry(slab).or_default().push(tickets));
        Ok(())
    })?;
    grid.rows = rows;
    Ok(Arc::new(grid))
}

impl Labels {
    /// In rising order, unless they are numbers that first appear in falling order, as latitudes often do.
    fn of(source: &dyn Source, column: usize, context: &Context) -> Result<Self> {
        let variable = &source.tree().variables[column];
        let converter = RowConverter::new(vec![SortField::new(plain_type(&variable.data_type).clone())])?;
        let distinct = |part: Part| {
            let mut seen = IndexSet::<Box<[u8]>>::new();
            for batch in part.decode()? {
                let values = cast_exact(batch?.column(0), plain_type(&variable.data_type))?;
                if values.null_count() > 0 {
                    let help = format!("drop those rows with `--where \"{} IS NOT NULL\"`", variable.name);
                    return Err(Error::refused("a missing value has no place in a grid")
                        .in_variable(&variable.name)
                        .help(help));
                }
                for row in &converter.convert_columns(&[values])? {
                    if !seen.contains(row.data()) {
                        seen.insert(row.data().into());
                    }
                }
            }
            Ok(seen)
        };
        let mut seen = IndexSet::new();
        drive_parts(
            context,
            "finding coordinates",
            source.scan("", &Scan::new(context, vec![Column::Value(column)]))?,
            distinct,
            |more| {
                seen.extend(more);
                Ok(())
            },
        )?;
        if !(variable.data_type.is_numeric() && seen.iter().rev().is_sorted()) {
            seen.sort_unstable();
        }
        Ok(Self { converter, seen })
    }

    fn values(&self) -> Result<ArrayRef> {
        let parser = self.converter.parser();
        Ok(self.converter.convert_rows(self.seen.iter().map(|bytes| parser.parse(bytes)))?.remove(0))
    }

    fn indices(&self, values: &ArrayRef) -> Result<Vec<u64>> {
        let rows = self.converter.convert_columns(&[cast_exact(values, plain_type(values.data_type()))?])?;
        Ok(rows.iter().map(|row| self.seen.get_index_of(row.data()).unwrap_or(0) as u64).collect())
    }
}

impl Grid {
    fn shelve(&self, batch: &RecordBatch, labels: &[Labels], shape: &[u64]) -> Result<Vec<(Vec<u64>, Vec<Ticket>)>> {
        let indices = labels
            .iter()
            .zip(batch.columns())
            .map(|(labels, values)| labels.indices(values))
            .collect::<Result<Vec<_>>>()?;
        let slabs = Region::whole(shape).blocks(&self.slab);
        let mut sorted: HashMap<u64, (Vec<u32>, Vec<u32>)> = HashMap::new();
        for row in 0..batch.num_rows() {
            let (slab, place) = indices.iter().enumerate().fold((0, 0), |(slab, place), (axis, along)| {
                let (index, step) = (along[row], self.slab[axis]);
                (slab * slabs[axis].end + index / step, place * step + index % step)
            });
            let (rows, places) = sorted.entry(slab).or_default();
            rows.push(row as u32);
            places.push(place as u32);
        }
        let each = sorted.into_iter().map(|(slab, (rows, places))| {
            let rows = UInt32Array::from(rows);
            let data =
                batch.columns()[labels.len()..].iter().map(|column| self.shelf.put_array(take(column, &rows, None)?));
            let places = self.shelf.put_array(Arc::new(UInt32Array::from(places)));
            Ok((slabs.index_at(slab), std::iter::once(places).chain(data).collect::<Result<_>>()?))
        });
        each.collect()
    }

    /// The whole slab at `index` of the data column at `column`, counted from 1.
    fn lay_out(&self, index: &[u64], column: usize, variable: &Variable) -> Result<(Region, ArrayRef)> {
        let region = Region::block(index, &self.slab);
        let (mut arrays, mut rows, mut next) =
            (vec![new_null_array(&variable.data_type, 1)], vec![0u32; region.cells() as usize], 1);
        for tickets in self.rows.get(index).into_iter().flatten() {
            for &place in self.shelf.get_array(&tickets[0])?.as_primitive::<UInt32Type>().values() {
                if std::mem::replace(&mut rows[place as usize], next) != 0 {
                    let at = region.index_at(place.into()).into_iter().zip(&self.coordinates).zip(&variable.dimensions);
                    let at: Vec<_> = at
                        .map(|((index, values), dimension)| {
                            format!("{}={}", dimension.name, to_text(values, index as usize))
                        })
                        .collect();
                    return Err(Error::refused(format!("two rows have {}", at.join(", ")))
                        .help("add a column to `--dims`, or run `tabgrid dedup` first"));
                }
                next += 1;
            }
            arrays.push(self.shelf.get_array(&tickets[column])?);
        }
        let values = concat(&arrays)?;
        Ok((region, take(&values, &UInt32Array::from(rows), None)?))
    }
}

impl Source for Grid {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let position = self.tree.position(path)?;
        if let Some(values) = self.coordinates.get(position) {
            return Ok(values.slice(region[0].start as usize, region.cells() as usize));
        }
        let slabs = region.blocks(&self.slab).indices();
        let slabs = slabs
            .map(|index| self.lay_out(&index, position - self.coordinates.len() + 1, &self.tree.variables[position]));
        assemble(region, &slabs.collect::<Result<Vec<_>>>()?)
    }
}
