//! Fills the slots of a [`plan`] in order. Pieces are encoded and compressed on any thread.
//!
//! R stores an array with its first dimension fastest, so pieces may arrive before their turn. They wait, compressed,
//! in a temporary file.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use flate2::Crc;
use parking_lot::Mutex;
use tabgrid_core::{
    Blob, ByteOrder, Commit, Error, Group, Output, Region, Result, ResultExt, Sink, Variable, WriteOptions,
};
use tabgrid_rvector::{Class, Encoder, Levels, Storage, writable_text};
use tabgrid_storage::{Spool, Stream};

use crate::object::code;
use crate::packing::Packer;
use crate::plan::{Slot, plan};
use crate::serialize::Serializer;
use crate::vector::{reverse_axes, stored_runs};

/// The cells in a run that is long enough to compress well on its own.
const RUN_CELLS: u64 = 1 << 14;

struct Target {
    slot: usize,
    /// With chunks that are runs in R's order.
    variable: Variable,
    encoder: Encoder,
    levels: Mutex<Levels>,
}

/// A compressed run of a variable's elements.
struct Piece {
    run: Range<u64>,
    bytes: Vec<u8>,
    crc: Crc,
}

struct RdsSink {
    slots: Vec<Slot>,
    targets: HashMap<String, Target>,
    packer: Packer,
    out: Stream,
    spool: Spool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The slot and the element that come next.
    next: (usize, u64),
    /// By slot and first element: the end of the run, its place in the spool, and its checksum.
    waiting: BTreeMap<(usize, u64), (u64, Range<u64>, Crc)>,
    crc: Crc,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let (slots, packer, mut targets) = (plan(tree, options)?, Packer::new(options)?, HashMap::new());
    let variables: HashMap<String, &Variable> = tree.all_variables().into_iter().collect();
    for (slot, content) in slots.iter().enumerate() {
        if let Slot::Values(path) = content {
            let mut variable = variables[path].clone();
            variable.layout = Default::default();
            variable.layout.chunks = (variable.dimensions.len() > 1).then(|| run_shape(&variable.shape()));
            let encoder = Encoder::new(&variable, options)?;
            targets.insert(path.clone(), Target { slot, variable, encoder, levels: Mutex::default() });
        }
    }
    let (out, spool) = (Stream::create(output)?, Spool::new(options.context.memory / 8, &options.context));
    out.write(packer.head())?;
    let sink = RdsSink { slots, targets, packer, out, spool, state: Mutex::default() };
    sink.advance(&mut sink.state.lock())?;
    Ok(Box::new(sink))
}

fn run_shape(shape: &[u64]) -> Vec<u64> {
    // R's first axis is its fastest.
    let reversed = |axes: &[u64]| axes.iter().rev().copied().collect::<Vec<_>>();
    reversed(&tabgrid_core::leading_block(&reversed(shape), RUN_CELLS))
}

impl RdsSink {
    /// The pieces for `elements`, which are text or already as R stores them.
    fn pieces(&self, target: &Target, region: &Region, elements: &ArrayRef) -> Result<Vec<Piece>> {
        let (elements, storage) = (reverse_axes(elements, &region.shape())?, target.encoder.vector.storage);
        let piece = |(run, position): (Range<u64>, usize)| {
            let elements = elements.slice(position, (run.end - run.start) as usize);
            let (bytes, crc) = if storage == Storage::Text {
                let mut texts = Serializer::default();
                texts.strings(&writable_text(&elements)?);
                self.packer.pack(&texts.0)?
            } else {
                self.packer.pack(&storage.stored(ByteOrder::Big).encode(&elements)?)?
            };
            Ok(Piece { run, bytes, crc })
        };
        stored_runs(&target.variable.shape(), region).into_iter().map(piece).collect()
    }

    fn emit(&self, state: &mut State, bytes: &[u8], crc: &Crc) -> Result<()> {
        state.crc.combine(crc);
        self.out.write(bytes)
    }

    fn commit(&self, slot: usize, pieces: Vec<Piece>) -> Result<()> {
        let state = &mut *self.state.lock();
        for Piece { run, bytes, crc } in pieces {
            if state.next == (slot, run.start) {
                self.emit(state, &bytes, &crc)?;
                state.next.1 = run.end;
                self.advance(state)?;
            } else {
                let start = self.spool.append(&bytes)?;
                state.waiting.insert((slot, run.start), (run.end, start..start + bytes.len() as u64, crc));
            }
        }
        Ok(())
    }

    /// Writes everything whose turn has come.
    fn advance(&self, state: &mut State) -> Result<()> {
        while let Some(slot) = self.slots.get(state.next.0) {
            let mut levels = Serializer::default();
            let bytes = match slot {
                Slot::Bytes(bytes) => bytes,
                Slot::Levels(path) => {
                    let names = std::mem::take(&mut *self.targets[path].levels.lock()).into_names();
                    levels.begin(code::TEXT, 0, names.len() as u64);
                    levels.strings(&names);
                    &levels.0
                }
                Slot::Values(path) => {
                    while let Some((end, place, crc)) = state.waiting.remove(&state.next) {
                        self.emit(state, &self.spool.read(place)?, &crc)?;
                        state.next.1 = end;
                    }
                    if state.next.1 < self.targets[path].variable.cells() {
                        return Ok(());
                    }
                    &levels.0
                }
            };
            if !bytes.is_empty() {
                let (packed, crc) = self.packer.pack(bytes)?;
                self.emit(state, &packed, &crc)?;
            }
            state.next = (state.next.0 + 1, 0);
        }
        Ok(())
    }
}

impl Sink for RdsSink {
    fn stored_as(&self, path: &str) -> Option<&Variable> {
        self.targets.get(path).map(|target| &target.variable).filter(|variable| variable.layout.chunks.is_some())
    }

    fn encode_region(&self, path: &str, region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let target = self.targets.get(path).ok_or_else(|| Error::unknown("variable", path, []))?;
        let (region, values, vector) = (region.clone(), values.clone(), &target.encoder.vector);
        // New levels wait for the commit, so that their order does not depend on which thread is first.
        let must_wait = vector.class == Class::Factor && !target.levels.lock().knows(&values);
        let encode = move || {
            let elements = match (&vector.class, vector.storage) {
                (Class::Factor, _) => target.levels.lock().codes(&values),
                (_, Storage::Text) => Ok(values),
                _ => target.encoder.encode(&values),
            };
            self.pieces(target, &region, &elements?)
        };
        let name = &target.variable.name;
        if must_wait {
            return Ok(Box::new(move || self.commit(target.slot, encode().in_variable(name)?)));
        }
        let pieces = encode().in_variable(name)?;
        Ok(Box::new(move || self.commit(target.slot, pieces)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let state = self.state.into_inner();
        if state.next.0 < self.slots.len() {
            return Err(Error::usage("some values were never written"));
        }
        self.out.write(&self.packer.tail(&state.crc))?;
        self.out.finish()
    }
}
