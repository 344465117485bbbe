//! The first or last values of a dataset, as small tables.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use tabgrid_core::{Context, Group, Result, Scan, Source, Variable, join_path};
use tabgrid_engine::{Axis, Dataset, Query, batches_in_order, read_region, window};

/// The most columns of a matrix that are read.
const MATRIX_COLUMNS: u64 = 40;

/// The most variables that are shown one by one.
const MOST_PREVIEWS: usize = 100;

/// Which rows to show.
#[derive(Clone, Copy, Debug)]
pub enum End {
    Head(u64),
    Tail(u64),
}

/// Some rows of one table, or of one variable.
#[derive(Clone, Debug)]
pub struct Preview {
    /// The group or variable, where the dataset has several.
    pub title: Option<String>,
    /// Each column's name, and under it its type and units.
    pub headings: Vec<[String; 2]>,
    pub columns: Vec<ArrayRef>,
    /// How many rows there are in all, where that is known without reading them.
    pub rows: Option<u64>,
}

/// Decoded values from one end of the dataset. A grid takes its long form, or that of each variable in turn.
pub fn show(query: &Query, end: End, context: &Context) -> Result<Vec<Preview>> {
    query.decoding().run(context, |dataset| {
        let dataset = dataset.decoded()?;
        if dataset.table(context).is_ok() {
            return Ok(vec![preview(&dataset, None, end, context)?]);
        }
        let mut previews = Vec::new();
        for (path, group) in dataset.tree().walk() {
            let whole = Query::of(dataset.source.clone());
            if group.by_rows {
                let table = Query { group: Some(path.clone()), ..whole }.open(context)?;
                previews.push(preview(&table, Some(path), end, context)?);
                continue;
            }
            for path in group.variables.iter().map(|variable| join_path(&path, &variable.name)) {
                if previews.len() >= MOST_PREVIEWS {
                    context.note(format!(
                        "only the first {MOST_PREVIEWS} variables are shown; choose others with `--vars`"
                    ));
                    return Ok(previews);
                }
                let described = Query { vars: vec![path.clone()], ..whole.clone() }.open(context)?;
                let others = described
                    .tree()
                    .all_variables()
                    .into_iter()
                    .map(|(path, _)| path)
                    .filter(|other| *other != path)
                    .collect();
                let alone = || Query { drop: others, ..Query::of(described.source.clone()) }.open(context);
                let variable = if described.table(context).is_ok() { described.clone() } else { alone()? };
                previews.push(preview(&variable, Some(path), end, context)?);
            }
        }
        Ok(previews)
    })
}

fn heading(variable: &Variable) -> [String; 2] {
    let units = variable.text_attribute("units").map(|units| format!(" [{units}]")).unwrap_or_default();
    [variable.name.clone(), format!("{}{units}", crate::dtype(variable))]
}

impl End {
    fn of(self, size: u64, wanted: u64) -> Axis {
        let count = wanted.min(size);
        Axis::Steps { start: if matches!(self, Self::Tail(_)) { size - count } else { 0 }, step: 1, count }
    }
}

fn preview(dataset: &Dataset, title: Option<String>, end: End, context: &Context) -> Result<Preview> {
    let (End::Head(count) | End::Tail(count)) = end;
    let all = dataset.tree().all_variables();
    if let [(path, matrix)] = &all[..]
        && matrix.dimensions.len() == 2
    {
        let [rows, columns] = [0, 1].map(|axis| matrix.dimensions[axis].extent());
        let shown = end.of(rows, count).as_range().unwrap_or_default();
        let read = |column| {
            read_region(
                dataset.source.as_ref(),
                path,
                &tabgrid_core::Region(vec![shown.clone(), column..column + 1]),
                context,
            )
        };
        let headings =
            (0..columns.min(MATRIX_COLUMNS)).map(|column| [column.to_string(), crate::dtype(matrix)]).collect();
        let title = Some(format!("{path}: {rows} x {columns}"));
        return Ok(Preview {
            title,
            headings,
            columns: (0..columns.min(MATRIX_COLUMNS)).map(read).collect::<Result<_>>()?,
            rows: Some(rows),
        });
    }
    let table = dataset.table(context)?;
    let rows = table.tree().rows();
    let slice = if let End::Tail(1..) = end { format!("-{count}:") } else { format!(":{count}") };
    let shown =
        Query { slice: Some(slice), ..Query::of(dataset.with(corner(dataset, end, count)?).table(context)?.source) }
            .open(context)?;
    let batch = collect(shown.source.as_ref(), context)?;
    Ok(Preview {
        title,
        headings: shown.tree().variables.iter().map(heading).collect(),
        columns: batch.columns().to_vec(),
        rows,
    })
}

/// The corner of a grid that holds the rows to show, so that nothing else is decoded. Dimensions without
/// a coordinate are left whole at the tail, where cutting them would renumber their indices.
fn corner(dataset: &Dataset, end: End, count: u64) -> Result<Arc<dyn Source>> {
    let (tree, all): (&Group, _) = (dataset.tree(), dataset.tree().all_variables());
    let Some((_, main)) = all
        .iter()
        .max_by_key(|(_, it)| it.dimensions.len())
        .filter(|_| tree.walk().iter().all(|(_, group)| !group.by_rows))
    else {
        return Ok(dataset.source.clone());
    };
    window(&dataset.source, &|dimension| {
        let is_safe = matches!(end, End::Head(_)) || tree.coordinate("", &dimension.name).is_some();
        let inner = main
            .axis(&dimension.name)
            .filter(|&axis| is_safe && (axis == 0 || axis + 1 < main.dimensions.len()))
            .map(|axis| main.shape()[axis + 1..].iter().product::<u64>());
        Ok(inner.map_or_else(
            || Axis::all(dimension.extent()),
            |inner| end.of(dimension.extent(), count.div_ceil(inner.max(1))),
        ))
    })
}

fn collect(table: &dyn Source, context: &Context) -> Result<RecordBatch> {
    let scan = Scan::all(context, table.tree());
    let batches = batches_in_order(context, table.scan("", &scan)?)?.collect::<Result<Vec<_>>>()?;
    Ok(concat_batches(&scan.schema(table.tree()), &batches)?)
}
