//! Gives each variable the narrowest type that changes none of its values.
//!
//! One pass finds the types. It keeps a table's batches, each already as narrow as its own values allow, for as
//! long as they fit in memory; otherwise the input is read again. Invariant: every value counts, never a sample.

mod allowed;
mod look;
mod narrow;
mod survey;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tabgrid_core::values::type_name;
use tabgrid_core::{Context, Error, Part, Parts, Result, ResultExt, Source, batch_of};
use tabgrid_engine::{Dataset, Query, Step, Target, View, Written, cf, with_settled_types};

use self::allowed::Allowed;
use self::narrow::Narrowing;
use self::survey::Survey;
use super::Destination;
use super::flow::{Block, computed, with_rows};
use super::rewrite::Rewrite;

/// One variable's type and size in memory, before and after.
#[derive(Clone, Debug)]
pub struct Narrowed {
    pub path: String,
    pub before: DataType,
    pub after: DataType,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// What [`shrink`] found and wrote.
#[derive(Clone, Debug)]
pub struct Shrunk {
    pub variables: Vec<Narrowed>,
    pub written: Vec<Written>,
}

impl Shrunk {
    /// The memory that all variables take, before and after.
    pub fn bytes(&self) -> (u64, u64) {
        self.variables.iter().fold((0, 0), |(before, after), it| (before + it.bytes_before, after + it.bytes_after))
    }

    /// The document that `shrink --json` prints.
    pub fn to_json(&self) -> Value {
        let variable = |it: &Narrowed| {
            let state = |data_type, bytes| json!({"dtype": type_name(data_type), "bytes": bytes});
            json!({"name": it.path, "before": state(&it.before, it.bytes_before), "after": state(&it.after, it.bytes_after)})
        };
        let ((before, after), variables) = (self.bytes(), self.variables.iter().map(variable).collect::<Vec<_>>());
        json!({"variables": variables, "bytes_before": before, "bytes_after": after})
    }
}

/// Narrows integers, takes float32 where no value changes, and makes a dictionary of text where that at least
/// halves it. Only types that the output's format has are chosen. With no destination, it only reports.
pub fn shrink(query: &Query, to: Option<&Destination>, context: &Context) -> Result<Shrunk> {
    let Some(to) = to else {
        let survey = query.run(context, |dataset| Survey::of(dataset, Allowed::ANY, false, context))?;
        return Ok(Shrunk { variables: survey.report, written: Vec::new() });
    };
    let report = Mutex::default();
    let operate = |settled, target: &Target| {
        let dataset = query.open_as(settled, context)?;
        let (target, dataset) = match to {
            Destination::InPlace(_) => (target.in_place_of(&dataset)?, dataset),
            Destination::New(_) if holds_only_tables(target, &dataset)? => (target.clone(), dataset.table(context)?),
            Destination::New(_) => (target.clone(), dataset),
        };
        let survey = Survey::of(&dataset, allowed_by(&target, &dataset)?, true, context)?;
        *report.lock() = survey.report;
        let source = narrowed(&dataset.source, &survey.narrowings).in_file(&dataset.name)?;
        Ok(dataset
            .with(survey.held.map_or(source.clone(), |held| from_memory(source.as_ref(), held, survey.narrowings))))
    };
    let written =
        to.write(query, context, operate, |files| shrink_files(files, context).map(|it| *report.lock() = it))?;
    Ok(Shrunk { variables: report.into_inner(), written })
}

fn holds_only_tables(target: &Target, dataset: &Dataset) -> Result<bool> {
    Ok(target.format(dataset.format)?.writer_with(&target.options)?.1.holds_only_tables()
        && !dataset.tree().walk().iter().any(|(_, it)| it.by_rows))
}

fn allowed_by(target: &Target, dataset: &Dataset) -> Result<Allowed> {
    let format = target.format(dataset.format)?;
    let (_, holds) = format.writer_with(&target.options)?;
    if !holds.typed {
        return Err(Error::refused(format!("{} records no types, so it cannot be shrunk", format.name))
            .in_file(tabgrid_storage::display_name(&target.path))
            .help("write a format that does, such as Parquet"));
    }
    Ok(Allowed { types: holds.types, spares_default_fills: format.name == "netcdf" })
}

fn narrowed(source: &Arc<dyn Source>, narrowings: &HashMap<String, Narrowing>) -> Result<Arc<dyn Source>> {
    View::map(source, &mut |path, variable| {
        let Some(narrowing) = narrowings.get(path).filter(|it| it.data_type != variable.data_type) else {
            return Ok(Step::Keep);
        };
        let (data_type, narrowing) = (narrowing.data_type.clone(), narrowing.clone());
        let step = Step::convert(move |values| narrowing.apply(values));
        if data_type.is_numeric() {
            cf::retype_fills(variable, &step, &data_type)?;
        }
        variable.retype(data_type);
        Ok(step)
    })
}

/// The narrowed table, from the batches that the survey kept.
fn from_memory(table: &dyn Source, held: Vec<Block>, narrowings: HashMap<String, Narrowing>) -> Arc<dyn Source> {
    let mut tree = with_rows(table.tree(), Some(held.last().map_or(0, Block::end)));
    tree.variables.iter_mut().for_each(|column| column.as_typed = None);
    let (table, held) = (tree.clone(), Mutex::new(Some(held)));
    computed(tree, false, move |_, scan| {
        let held = held.lock().take().ok_or_else(|| Error::usage("the shrunk table can be read only once"))?;
        let column = |at: usize| (at, narrowings[&table.variables[at].name].clone());
        let columns: Arc<[_]> = scan.columns.iter().filter_map(|it| it.position().map(column)).collect();
        let (schema, row_bytes) = (scan.schema(&table), table.variables.iter().map(|it| it.value_bytes()).sum::<u64>());
        Ok(Box::new(held.into_iter().map(move |block| -> Result<Part> {
            let (columns, schema, rows) = (columns.clone(), schema.clone(), block.end() - block.start);
            let mut part = block.into_part(move |batch, _| {
                let each = columns.iter().map(|(at, narrowing)| narrowing.apply(batch.column(*at)));
                batch_of(&schema, each.collect::<Result<_>>()?, batch.num_rows())
            });
            part.bytes = part.bytes.max(rows * row_bytes / 2);
            Ok(part.with_rows(rows))
        })) as Parts)
    })
}

/// Finds one set of types for all files, so that they still read as one.
fn shrink_files(files: &mut Rewrite<'_>, context: &Context) -> Result<Vec<Narrowed>> {
    let open = |files: &Rewrite<'_>, path: &String| files.query_of(std::slice::from_ref(path)).open(context);
    let mut allowed = Allowed::ANY;
    for path in &files.files {
        let file = open(files, path)?;
        allowed = allowed.and(allowed_by(&files.target_for(&file)?, &file)?);
        if !file.tree().by_rows {
            return Err(Error::refused("grids are shrunk in place one at a time").in_file(path).help("name one file"));
        }
    }
    let survey = with_settled_types(|settled| Survey::of(&files.open_all(settled)?, allowed, false, context))?;
    let changes = |path: &String| survey.report.iter().any(|it| it.path == *path && it.before != it.after);
    let narrowings = survey.narrowings.iter().filter(|(path, _)| changes(path));
    let narrowings = narrowings.map(|(path, narrowing)| (path.clone(), narrowing.clone())).collect();
    for path in files.files.clone() {
        let file = open(files, &path)?;
        files.replace(&file.with(narrowed(&file.source, &narrowings).in_file(&path)?))?;
    }
    Ok(survey.report)
}
