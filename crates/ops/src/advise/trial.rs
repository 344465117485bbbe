//! One trial: write a sample, read it back, and scale what that took to the whole input.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tabgrid_core::values::{array_bytes, batch_bytes};
use tabgrid_core::{
    Codec, Column, Context, Error, ErrorKind, Observer, Output, Result, Scan, Source, Structure, join_path, pipeline,
};
use tabgrid_engine::{Dataset, Query, Target, grow_block, read_block, read_region};
use tabgrid_storage::TempDir;

use super::access::{Access, Probe, ROWS};
use super::candidates::Recipe;
use super::sample::Sample;
use super::stopwatch::{quickest, timed};
use super::{Candidate, Entry, Measures};

/// A chunk that the sample cuts short is widened to this size, so that it compresses as the real one would.
const SMALLEST_CUT_CHUNK_BYTES: u64 = 128 << 10;

pub(super) struct Bench<'a> {
    pub probe: &'a Probe,
    pub context: &'a Context,
}

/// Collects what the engine says that it leaves out.
#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

impl Observer for Notes {
    fn note(&self, text: &str) {
        self.0.lock().push(text.into());
    }
}

impl Bench<'_> {
    /// Fails as interrupted if the `deadline` passes first.
    pub fn run(&self, recipe: &Recipe, sample: &Sample, deadline: Option<Instant>) -> Result<Entry> {
        let start = Instant::now();
        let is_over = || self.context.check().is_err() || deadline.is_some_and(|deadline| Instant::now() > deadline);
        if is_over() {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        // A sample has too few parts to keep several cores busy, so only the times of one core scale.
        let context = Context { threads: 1, stop: Arc::default(), ..self.context.clone() };
        let candidate = std::thread::scope(|scope| {
            let ((_running, ended), stop) = (channel::<()>(), &context.stop);
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                    stop.store(is_over(), Ordering::Relaxed);
                }
            });
            pipeline::guard(|| self.measure(recipe, sample, &context))
        })?;
        Ok(Entry { recipe: recipe.clone(), candidate, sample_bytes: sample.bytes(), took: start.elapsed() })
    }

    fn measure(&self, recipe: &Recipe, sample: &Sample, context: &Context) -> Result<Candidate> {
        let (Recipe { format, holds, .. }, folder, notes) =
            (recipe, TempDir::create(context)?, Arc::new(Notes::default()));
        let name = format!("trial.{}", format.extensions.first().unwrap_or(&format.name));
        let path = folder.path().join(&name);
        let target = Target {
            compression: recipe.compression.map(Codec::parse_choice).transpose()?,
            chunks: recipe.chunks.as_ref().map(|chunks| self.chunks_within(sample, chunks)).transpose()?,
            row_group_rows: recipe.row_group_rows,
            ..Target::default()
        };
        let (output, noting) =
            (Output { name, staged: Some(path.clone()) }, Context { observer: Some(notes.clone()), ..context.clone() });
        let dataset = Dataset::new("the sample", sample.source());
        let (written, write_seconds) = timed(|| target.write_to(&dataset, format, &output, &noting))?;

        let query = Query { from: Some(format.name.into()), ..Query::new([path.display().to_string()]) };
        let (copy, open_seconds) = timed(|| query.open(context)).map_err(|error| match error.kind() {
            ErrorKind::Usage => Error::refused(format!("the file alone cannot be read back: {}", error.cause())),
            _ => error,
        })?;
        // Without partial reads, opening may already be most of the reading.
        let open_seconds = open_seconds * if holds.partial_reads { 1.0 } else { sample.scale() };
        let (memory_bytes, read_seconds) = quickest(|| read_columns(copy.source.as_ref(), 1, context))?;
        let read_seconds = read_seconds * sample.scale();
        let access_seconds = self.access_seconds(recipe, sample, &copy, context)?.unwrap_or(read_seconds);
        let measures = Measures {
            disk_bytes: (written.bytes.unwrap_or(0) as f64 * sample.scale()) as u64,
            memory_bytes: (memory_bytes as f64 * sample.scale()) as u64,
            write_seconds: write_seconds * sample.scale(),
            read_seconds: open_seconds + read_seconds,
            access_seconds: open_seconds + access_seconds,
        };
        let losses = [&recipe.losses[..], &notes.0.lock()].concat();
        Ok(Candidate {
            format: format.name,
            compression: recipe.compression,
            chunks: recipe.chunks.as_ref().map(|chunks| self.probe.spelled(chunks)),
            row_group_rows: recipe.row_group_rows,
            holds: *holds,
            measures,
            cost: 1.0,
            sampled: 1.0 / sample.scale(),
            losses,
            caveats: recipe.caveats.clone(),
            command: None,
        })
    }

    /// The `--chunks` that stand for `chunks` in the sample.
    fn chunks_within(&self, sample: &Sample, chunks: &[u64]) -> Result<String> {
        let source = sample.source();
        let main = source.tree().variable(self.probe.main.as_ref().map_or("", |(path, _)| path))?;
        let cells = chunks.iter().product::<u64>().min(SMALLEST_CUT_CHUNK_BYTES / main.value_bytes());
        Ok(self.probe.spelled(&grow_block(chunks, &main.shape(), cells)))
    }

    /// What the named read would take in the whole file; `None` if it takes as long as reading everything.
    fn access_seconds(
        &self,
        recipe: &Recipe,
        sample: &Sample,
        copy: &Dataset,
        context: &Context,
    ) -> Result<Option<f64>> {
        let (Some(access), source, holds) = (self.probe.access, copy.source.as_ref(), &recipe.holds) else {
            return Ok(None);
        };
        let Some((path, whole)) = &self.probe.main else {
            return if access == Access::Rows {
                rows_seconds(recipe, sample, copy, context)
            } else {
                Ok(Some(quickest(|| read_columns(source, 4, context))?.1 * sample.scale()))
            };
        };
        let all = source.tree().all_variables();
        let found = all.iter().find(|(other, _)| other == path || holds.structure == Structure::Array);
        let Some((path, main)) =
            found.filter(|(_, it)| holds.partial_reads && it.dimensions.len() == whole.dimensions.len())
        else {
            return Ok(None);
        };
        let (shape, cell) = (main.shape(), vec![1; main.dimensions.len()]);
        let (_, seconds) = quickest(|| read_region(source, path, &self.probe.region(&shape), context))?;
        let is_packed_whole = recipe.compression.is_some_and(|codec| codec != "none") && main.layout.chunks.is_none();
        if is_packed_whole {
            return Ok(Some(seconds * sample.scale()));
        }
        let chunks = main.layout.chunks.as_ref().unwrap_or(&cell);
        let real_chunks = recipe.chunks.as_ref().or(whole.layout.chunks.as_ref().filter(|_| holds.chunked));
        let real = self.probe.decoded_cells(&whole.shape(), real_chunks.unwrap_or(chunks));
        Ok(Some(seconds * real / self.probe.decoded_cells(&shape, chunks)))
    }
}

/// What reading some rows from the middle would take in the whole file.
fn rows_seconds(recipe: &Recipe, sample: &Sample, copy: &Dataset, context: &Context) -> Result<Option<f64>> {
    let (Some(rows), true) = (sample.source().tree().rows(), copy.tree().row_dimension().is_some()) else {
        return Ok(None);
    };
    let first = rows.saturating_sub(ROWS) / 2;
    let query = Query { slice: Some(format!("{first}:{}", first + ROWS)), ..Query::of(copy.source.clone()) };
    let (_, seconds) = quickest(|| read_columns(query.open(context)?.source.as_ref(), 1, context))?;
    let scale = match recipe.holds {
        holds if !holds.partial_reads => sample.scale(),
        holds if holds.row_groups => {
            let real = recipe.row_group_rows.unwrap_or(sample.row_group_rows());
            (real as f64 / rows as f64).clamp(1.0, sample.scale())
        }
        _ => 1.0,
    };
    Ok(Some(seconds * scale))
}

/// Reads one in every `step` variables, and returns the bytes that they decode to.
fn read_columns(source: &dyn Source, step: usize, context: &Context) -> Result<u64> {
    let mut bytes = 0;
    for (path, group) in source.tree().walk() {
        let chosen = (0..group.variables.len()).rev().step_by(step).rev();
        if group.by_rows {
            for part in source.scan(&path, &Scan::new(context, chosen.map(Column::Value).collect()))? {
                context.check()?;
                bytes += part?.decode()?.map(|batch| Ok(batch_bytes(&batch?))).sum::<Result<u64>>()?;
            }
            continue;
        }
        for variable in chosen.map(|position| &group.variables[position]) {
            for tile in variable.region().tiles(&read_block(variable, context)) {
                context.check()?;
                bytes += array_bytes(&source.read(&join_path(&path, &variable.name), &tile)?);
            }
        }
    }
    Ok(bytes)
}
