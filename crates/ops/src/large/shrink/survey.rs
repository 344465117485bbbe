//! The pass that finds each variable's range, whether float32 holds it, and its distinct texts.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use tabgrid_core::values::{array_bytes, cast_exact};
use tabgrid_core::{
    Context, Group, Kind, Part, Result, ResultExt, Scan, Source, StoredType, Variable, join_path, pipeline,
};
use tabgrid_engine::{Dataset, drive_parts, read_block};

use super::Narrowed;
use super::allowed::Allowed;
use super::look::{Seen, Watch, look_at, look_at_batch};
use super::narrow::{Met, Narrowing};
use crate::large::columns::{bytes_in, unnamed};
use crate::large::flow::Block;
use crate::large::table::KeyTable;

/// Attributes whose meaning depends on the variable's type.
const TIED_TO_TYPE: [&str; 8] =
    ["scale_factor", "add_offset", "_Unsigned", "valid_min", "valid_max", "valid_range", "flag_values", "flag_masks"];
/// A dictionary may have this many values, or one for every so many rows. Others cost readers more than they save.
const FEW_CATEGORIES: u64 = 1 << 16;
const ROWS_PER_CATEGORY: u64 = 8;
/// The offsets of a dictionary's texts have 32 bits.
const MOST_TEXT_BYTES: u64 = 1 << 30;

/// What all values of one variable so far have shown.
#[derive(Default)]
struct Tally {
    range: Option<(i128, i128)>,
    /// Each with the order in which it was met, by which held rows refer to it.
    texts: KeyTable,
    /// Those that were met until they proved too many.
    given_up: Option<Met>,
    cells: u64,
    bytes: u64,
}

pub(super) struct Survey {
    pub report: Vec<Narrowed>,
    /// By path, for every variable.
    pub narrowings: HashMap<String, Narrowing>,
    /// The rows of a dataset that is one table, if they were wanted and fit.
    pub held: Option<Vec<Block>>,
    allowed: Allowed,
}

impl Survey {
    pub fn of(dataset: &Dataset, allowed: Allowed, holds_rows: bool, context: &Context) -> Result<Self> {
        let (source, groups) = (dataset.source.as_ref(), dataset.tree().walk());
        let held = (holds_rows && groups.len() == 1 && dataset.tree().by_rows).then(Vec::new);
        let mut survey = Self { report: Vec::new(), narrowings: HashMap::new(), held, allowed };
        for (path, group) in groups {
            let mut grid = group.variables.iter().map(|it| (join_path(&path, &it.name), it));
            match group.by_rows {
                true => survey.table(source, &path, group, context),
                false => grid.try_for_each(|(path, variable)| survey.array(source, &path, variable, context)),
            }
            .in_file(&dataset.name)?;
        }
        Ok(survey)
    }

    fn table(&mut self, source: &dyn Source, path: &str, table: &Group, context: &Context) -> Result<()> {
        let (watches, mut tallies): (Vec<_>, Vec<_>) = table.variables.iter().map(|it| self.begin(it, true)).unzip();
        let holds_rows = AtomicBool::new(self.held.is_some());
        let look = |part: Part| {
            let share = part.share;
            let looked =
                part.decode()?.map(|batch| look_at_batch(&batch?, &watches, holds_rows.load(Ordering::Relaxed)));
            Ok((share, looked.collect::<Result<Vec<_>>>()?))
        };
        let text_room =
            context.memory / 8 / table.variables.iter().filter(|it| it.data_type.is_string()).count().max(1) as u64;
        let (mut rows, mut done, mut held_bytes) = (0, 0.0, 0);
        let scan = Scan { part_bytes: context.part_bytes().min(32 << 20), ..Scan::all(context, table) };
        drive_parts(context, "measuring", source.scan(path, &scan)?, look, |(share, looked)| {
            let mut block = Block { start: rows, batches: Vec::new(), share };
            done += share;
            let ahead = looked.iter().map(|(batch, _)| batch.num_rows() as u64).sum::<u64>();
            // An estimate errs on the side of going on.
            let all_rows = table.rows().unwrap_or((2.0 * (rows + ahead) as f64 / done) as u64);
            for (batch, seen) in looked {
                let mut columns = batch.columns().to_vec();
                for (at, ((tally, watch), (seen, bytes))) in tallies.iter_mut().zip(&watches).zip(seen).enumerate() {
                    let numbers = tally.add(seen, batch.num_rows() as u64, bytes, watch)?;
                    if let (Some(column), Some(numbers)) = (columns.get_mut(at), numbers) {
                        *column = numbers;
                    }
                    let texts = &tally.texts;
                    if !is_few(texts.count(), all_rows)
                        || (texts.count() > 64 && texts.exceeds(text_room))
                        || texts.exceeds(MOST_TEXT_BYTES)
                    {
                        watch.close();
                        let texts = std::mem::take(&mut tally.texts);
                        tally.given_up = self.held.is_some().then(|| Met::new(texts)).transpose()?;
                    }
                }
                block.batches.push(unnamed(columns, batch.num_rows())?);
            }
            (rows, held_bytes) = (rows + ahead, held_bytes + bytes_in(&block.batches));
            self.held.take_if(|_| held_bytes > context.memory / 3);
            holds_rows.store(self.held.is_some(), Ordering::Relaxed);
            if let Some(held) = &mut self.held {
                held.push(block);
            }
            Ok(())
        })?;
        let mut each = table.variables.iter().zip(watches).zip(tallies);
        each.try_for_each(|((variable, watch), tally)| {
            self.decide(join_path(path, &variable.name), variable, watch, tally)
        })
    }

    fn array(&mut self, source: &dyn Source, path: &str, variable: &Variable, context: &Context) -> Result<()> {
        let (watch, mut tally) = self.begin(variable, false);
        let tiles = variable.region().tiles(&read_block(variable, context));
        let tiles = tiles.take_while(|_| variable.cells() > 0 && watch.is_open()).map(Ok);
        let look = |tile| {
            source.read(path, &tile).and_then(|values| Ok((look_at(&values, &watch, false)?.0, array_bytes(&values))))
        };
        let bytes = variable.cells() * variable.value_bytes();
        context.pass("measuring", Some(bytes), || {
            pipeline::run(context, tiles, look, |(seen, bytes)| {
                tally.add(seen, 0, 0, &watch)?;
                context.advance(bytes);
                Ok(())
            })
        })?;
        self.decide(path.into(), variable, watch, Tally { cells: variable.cells(), bytes, ..tally })
    }

    /// Fill values count as values, since they have the variable's type.
    fn begin(&self, variable: &Variable, is_column: bool) -> (Watch, Tally) {
        let is_open = match &variable.data_type {
            _ if matches!(variable.stored, Some(StoredType::Enum { .. } | StoredType::Reference)) => false,
            _ if TIED_TO_TYPE.iter().any(|name| variable.attributes.contains_key(*name)) => false,
            DataType::Float64 => self.allowed.types.has(Kind::Float32),
            text if text.is_string() => is_column && self.allowed.types.has(Kind::Dictionary),
            other => other.is_integer(),
        };
        let (watch, mut tally) = (Watch::new(is_open), Tally::default());
        let fills = ["_FillValue", "missing_value"].into_iter().filter_map(|name| variable.attributes.get(name));
        for fill in
            fills.filter(|it| variable.data_type.is_numeric() && it.as_text().is_none()).filter_map(|it| it.values())
        {
            let seen = cast_exact(fill, &variable.data_type).and_then(|fill| look_at(&fill, &watch, false));
            if seen.and_then(|(seen, _)| tally.add(seen, 0, 0, &watch)).is_err() {
                watch.close();
            }
        }
        (watch, tally)
    }

    fn decide(&mut self, path: String, variable: &Variable, watch: Watch, tally: Tally) -> Result<()> {
        let (before, Tally { range, mut texts, given_up, cells, bytes }) = (variable.data_type.clone(), tally);
        let width = |data_type: &DataType| data_type.primitive_width().unwrap_or(0) as u64;
        let narrower = |to: DataType| (bytes.saturating_sub(cells * (width(&before) - width(&to))), Narrowing::to(to));
        let chosen = match &before {
            _ if !watch.is_open() || cells == 0 => None,
            DataType::Float64 => Some(narrower(DataType::Float32)),
            text if text.is_string() => {
                let codes =
                    [DataType::Int8, DataType::Int16].into_iter().find(|it| texts.count() < 1 << (8 * width(it) - 1));
                let codes = codes.unwrap_or(DataType::Int32);
                let after = cells * width(&codes) + texts.keys().map(|text| 4 + text.len() as u64).sum::<u64>();
                let saves = texts.count() > 0 && is_few(texts.count(), cells) && 2 * after <= bytes;
                let dictionary = || Narrowing::to_dictionary(Met::new(std::mem::take(&mut texts))?, codes);
                saves.then(dictionary).transpose()?.map(|narrowing| (after, narrowing))
            }
            _ => self.allowed.integer(range.unwrap_or_default(), width(&before) as usize).map(narrower),
        };
        let (bytes_after, narrowing) = match chosen {
            None if before.is_string() && self.held.is_some() => {
                let met = match given_up {
                    Some(met) => met,
                    None => Met::new(texts)?,
                };
                (bytes, Narrowing::back_to_text(met, before.clone()))
            }
            chosen => chosen.unwrap_or_else(|| (bytes, Narrowing::to(before.clone()))),
        };
        let after = narrowing.data_type.clone();
        self.narrowings.insert(path.clone(), narrowing);
        self.report.push(Narrowed { path, before, after, bytes_before: bytes, bytes_after });
        Ok(())
    }
}

fn is_few(categories: usize, rows: u64) -> bool {
    categories as u64 <= FEW_CATEGORIES.max(rows / ROWS_PER_CATEGORY)
}

impl Tally {
    /// For texts, it returns the order in which each was met.
    fn add(&mut self, seen: Seen, cells: u64, bytes: u64, watch: &Watch) -> Result<Option<ArrayRef>> {
        (self.cells, self.bytes) = (self.cells + cells, self.bytes + bytes);
        match seen {
            Seen::Range(low, high) => {
                self.range = Some(self.range.map_or((low, high), |(a, b)| (a.min(low), b.max(high))))
            }
            Seen::NeedsDoubles => watch.close(),
            Seen::Texts(texts, places) if watch.is_open() => {
                let (mut next, mut numbers) = (self.texts.count() as u32, vec![0; texts.hashes.len()]);
                self.texts.update(&texts, &texts.present(), |row, met| {
                    numbers[row] = met.map_or(next, |met| met as u32);
                    next += u32::from(met.is_none());
                    numbers[row].into()
                });
                let numbers = UInt32Array::new(numbers.into(), texts.keys.array().nulls().cloned());
                return Ok(Some(match places {
                    Some(places) => take(&numbers, &places, None)?,
                    None => Arc::new(numbers),
                }));
            }
            Seen::Texts(..) | Seen::Nothing => {}
        }
        Ok(None)
    }
}
