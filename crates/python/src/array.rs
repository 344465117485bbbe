//! A variable that is indexed by position. Its blocks are decoded on all cores and copied straight into the result.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, UInt64Array, new_empty_array};
use arrow::compute::take;
use parking_lot::Mutex;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyIndexError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyDict, PyList, PySlice, PyTuple};
use tabgrid::core::pipeline::{self, guard};
use tabgrid::core::{Region, Source, StoredType};
use tabgrid::engine::{Axis, count_rows, read_block, read_region};
use tabgrid::{Context, Error, Query, Result, Variable};

use crate::blocks::{Block, CACHE_BYTES, CUT, Cache, cut};
use crate::numpy::{attribute_objects, dtype_of, layout_of, ndarray, objects};
use crate::running::{Running, raised};

type Object<'py> = Bound<'py, PyAny>;

/// Decoding this much is too brief to be worth another thread, or a look for Ctrl-C.
const BRIEF_BYTES: u64 = 256 << 10;

#[pyclass(frozen, module = "tabgrid._native")]
pub struct Array {
    source: Arc<dyn Source>,
    path: Arc<str>,
    variable: Variable,
    /// The path of its table, if it is read by rows.
    table: Option<String>,
    shape: OnceLock<Vec<u64>>,
    layout: Option<StoredType>,
    #[pyo3(get)]
    dtype: Py<PyAny>,
    cache: Arc<Cache>,
    running: Running,
}

/// The cells of a result. Threads fill blocks that do not overlap.
struct Output {
    start: *mut u8,
    region: Region,
    width: usize,
    /// One byte a cell, made when the first null is met.
    mask: Mutex<Option<Vec<u8>>>,
}

// SAFETY: `start` is only written through `fill`, whose callers keep to different cells.
unsafe impl Sync for Output {}

impl Output {
    /// # Safety
    /// No other thread fills the same cells meanwhile.
    unsafe fn fill(&self, block: &Block) -> Result<()> {
        if block.bytes.len() != block.region.cells() as usize * self.width {
            return Err(Error::damaged(format!("the cells {} decode to another size", block.region)));
        }
        let shared = block.region.overlap(&self.region);
        shared.for_each_run(&block.region, &self.region, |from, to, cells| {
            let run = &block.bytes[from * self.width..][..cells * self.width];
            // SAFETY: the run lies inside `region`, for all of which `start` has room, and only this thread has it.
            unsafe { self.start.add(to * self.width).copy_from_nonoverlapping(run.as_ptr(), run.len()) };
        });
        if let Some(nulls) = &block.nulls {
            let mut mask = self.mask.lock();
            let mask = mask.get_or_insert_with(|| vec![0; self.region.cells() as usize]);
            shared.for_each_run(&block.region, &self.region, |from, to, cells| {
                mask[to..to + cells].iter_mut().zip(from..).for_each(|(flag, at)| *flag = nulls.is_null(at).into());
            });
        }
        Ok(())
    }
}

/// One index, a slice, or a list of rising indices.
fn axis_of(key: &Object<'_>, size: u64) -> PyResult<Axis> {
    let outside = |index| PyIndexError::new_err(format!("index {index} is out of bounds for an axis of size {size}"));
    if let Ok(slice) = key.cast::<PySlice>() {
        let it = slice.indices(size as isize)?;
        return Ok(Axis::Steps { start: it.start.max(0) as u64, step: it.step as i64, count: it.slicelength as u64 });
    }
    if key.is_instance_of::<PyList>() {
        let indices: Vec<u64> = key.extract()?;
        let is_valid = indices.is_sorted_by(|a, b| a < b) && indices.last().is_none_or(|&last| last < size);
        return is_valid.then(|| Axis::of(indices)).ok_or_else(|| PyIndexError::new_err("indices are out of order"));
    }
    let index: i64 = key.extract()?;
    let position = if index < 0 { size.checked_add_signed(index) } else { Some(index as u64) };
    position.filter(|&it| it < size).map(Axis::Point).ok_or_else(|| outside(index))
}

impl Array {
    pub fn new(
        py: Python<'_>,
        source: &Arc<dyn Source>,
        path: &str,
        cache: &Arc<Cache>,
        running: &Running,
    ) -> PyResult<Self> {
        let (tree, variable) = (source.tree(), source.tree().variable(path).map_err(raised)?.clone());
        let group = tree.locate(path).map(|(group, _)| group);
        let table = group.filter(|group| tree.group(group).is_ok_and(|it| it.by_rows)).map(str::to_owned);
        // A record or a list may have nulls inside, for which NumPy has no mark.
        let may_hide_nulls = variable.nullable && variable.stored.is_none() && variable.data_type.is_nested();
        let layout = layout_of(&variable.data_type, variable.stored.as_ref()).filter(|_| !may_hide_nulls);
        let is_sized = variable.dimensions.iter().all(|it| it.size.is_some());
        Ok(Self {
            source: source.clone(),
            path: path.into(),
            shape: if is_sized { variable.shape().into() } else { OnceLock::new() },
            dtype: dtype_of(py, layout.as_ref())?.unbind(),
            cache: cache.clone(),
            running: running.clone(),
            variable,
            table,
            layout,
        })
    }

    fn sizes(&self, py: Python<'_>) -> PyResult<&[u64]> {
        if let Some(shape) = self.shape.get() {
            return Ok(shape);
        }
        let group = self.table.as_deref().unwrap_or_default();
        let rows = self.running.run(py, |context| count_rows(self.source.as_ref(), group, context))?;
        Ok(self.shape.get_or_init(|| vec![rows]))
    }

    /// The chosen values as one Arrow array.
    fn values(&self, axes: &[Axis], context: &Context) -> Result<ArrayRef> {
        if axes.iter().any(|axis| axis.count() == 0) {
            return Ok(new_empty_array(&self.variable.data_type));
        }
        let (Some(group), [rows]) = (&self.table, axes) else {
            let chosen = cut(&self.source, &self.path, axes)?;
            return read_region(chosen.as_ref(), CUT, &chosen.tree().variable(CUT)?.region(), context);
        };
        let ends = [rows.at(0), rows.at(rows.count() - 1)];
        let (first, end) = (ends[0].min(ends[1]), ends[0].max(ends[1]) + 1);
        let around = Query {
            group: (!self.source.tree().groups.is_empty()).then(|| format!("/{group}")),
            slice: (self.shape.get() != Some(&vec![end - first])).then(|| format!("{first}:{end}")),
            ..Query::of(self.source.clone())
        };
        let values = tabgrid::read_all(around.open(context)?.source.as_ref(), &self.variable.name, context)?;
        if rows.as_range().is_some() {
            return Ok(values);
        }
        Ok(take(&values, &UInt64Array::from_iter_values((0..rows.count()).map(|n| rows.at(n) - first)), None)?)
    }

    /// Fills `output` on all cores, in tiles of this `shape`, with the `block` that covers each.
    fn fill(
        &self,
        output: &Output,
        shape: &[u64],
        context: &Context,
        block: impl Fn(Region) -> Result<Arc<Block>> + Sync,
    ) -> Result<()> {
        let bytes = |region: &Region| region.cells() * output.width as u64;
        let work = |tile: Region| {
            let weight = bytes(&tile);
            // SAFETY: tiles do not overlap, and a block covers no other tile than its own.
            unsafe { output.fill(&*block(tile)?) }.map(|()| context.advance(weight))
        };
        let tiles = output.region.tiles(shape).map(Ok);
        context.pass("reading", Some(bytes(&output.region)), || pipeline::run(context, tiles, work, Ok))
    }

    /// Reads neighbouring cells. The chunks of which a small read wants only a part are kept for the next.
    fn read_box(&self, py: Python<'_>, output: &Output, layout: &StoredType) -> PyResult<()> {
        let decode = |region: Region| {
            let values = self.source.read(&self.path, &region)?;
            Block::new(region, values, layout).map(Arc::new)
        };
        let wanted = output.region.cells() * output.width as u64;
        let chunks = self.variable.layout.chunks.as_ref().filter(|_| !self.variable.layout.codecs.is_empty());
        let chunk_bytes = chunks.map_or(0, |it| it.iter().product::<u64>().saturating_mul(output.width as u64));
        let touched = chunks.map_or(wanted, |it| output.region.blocks(it).cells().saturating_mul(chunk_bytes));
        let Some(chunks) = chunks.filter(|_| touched <= CACHE_BYTES / 2 && wanted <= touched / 2) else {
            if touched > BRIEF_BYTES {
                return self
                    .running
                    .run(py, |context| self.fill(output, &read_block(&self.variable, context), context, decode));
            }
            // SAFETY: no other thread has `output`.
            return py.detach(|| guard(|| unsafe { output.fill(&*decode(output.region.clone())?) })).map_err(raised);
        };
        let whole = self.variable.region();
        let around = |tile: &Region| Region::block(&tile.blocks(chunks).start(), chunks).overlap(&whole);
        let is_absent = |tile: &Region| self.cache.get(&self.path, &around(tile)).is_none();
        let absent = output.region.tiles(chunks).filter(is_absent).count() as u64;
        let chunk = |tile: Region| {
            let region = around(&tile);
            let kept = self.cache.get(&self.path, &region);
            kept.map_or_else(|| decode(region).inspect(|block| self.cache.keep(&self.path, block)), Ok)
        };
        if absent > 1 && absent * chunk_bytes > BRIEF_BYTES {
            return self.running.run(py, |context| self.fill(output, chunks, context, chunk));
        }
        // SAFETY: no other thread has `output`.
        let each = |tile| unsafe { output.fill(&*chunk(tile)?) };
        py.detach(|| guard(|| output.region.tiles(chunks).try_for_each(each))).map_err(raised)
    }

    fn read_into(&self, py: Python<'_>, start: *mut u8, axes: &[Axis], layout: &StoredType) -> PyResult<Output> {
        let ranges: Option<Region> = axes.iter().map(Axis::as_range).collect();
        let ranges = ranges.filter(|_| self.table.is_none());
        let is_box = ranges.is_some();
        let region = ranges.unwrap_or_else(|| Region::whole(&kept_shape(axes)));
        let output = Output { start, region, width: layout.size().unwrap_or(0), mask: Mutex::default() };
        if is_box {
            self.read_box(py, &output, layout)?;
        } else {
            self.running.run(py, |context| {
                if self.table.is_some() {
                    let block = Block::new(output.region.clone(), self.values(axes, context)?, layout)?;
                    // SAFETY: no other thread has `output`.
                    return unsafe { output.fill(&block) };
                }
                let chosen = cut(&self.source, &self.path, axes)?;
                self.fill(&output, &read_block(chosen.tree().variable(CUT)?, context), context, |tile| {
                    let values = chosen.read(CUT, &tile)?;
                    Block::new(tile, values, layout).map(Arc::new)
                })
            })?;
        }
        Ok(output)
    }
}

fn kept_shape(axes: &[Axis]) -> Vec<u64> {
    axes.iter().filter(|axis| !matches!(axis, Axis::Point(_))).map(Axis::count).collect()
}

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.sizes(py)?)
    }

    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (Variable { name, dimensions, attributes, layout, stored, nullable, .. }, facts) =
            (&self.variable, PyDict::new(py));
        let members = match stored {
            Some(StoredType::Enum { name, members, .. }) => Some((name, members)),
            _ => None,
        };
        facts.set_item("name", name)?;
        facts.set_item("type", tabgrid::dtype(&self.variable))?;
        facts.set_item("dimensions", dimensions.iter().map(|it| (&it.name, it.size)).collect::<Vec<_>>())?;
        facts.set_item("attrs", attribute_objects(py, attributes)?)?;
        facts.set_item("chunks", &layout.chunks)?;
        facts.set_item("codecs", layout.codecs.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        facts.set_item("nullable", nullable)?;
        facts.set_item("enum", members)?;
        Ok(facts)
    }

    /// The values at one choice for each of the first dimensions, and the mask of their nulls if there are any.
    fn read<'py>(&self, key: &Bound<'py, PyTuple>) -> PyResult<(Object<'py>, Option<Object<'py>>)> {
        static EMPTY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static FROM_ITER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, mut keys) = (key.py(), key.iter());
        let (sizes, dtype) = (self.sizes(py)?, self.dtype.bind(py));
        if key.len() > sizes.len() {
            return Err(PyIndexError::new_err(format!(
                "too many indices: the variable has {} dimensions",
                sizes.len()
            )));
        }
        let axes = sizes.iter().map(|&size| keys.next().map_or(Ok(Axis::all(size)), |key| axis_of(&key, size)));
        let axes = axes.collect::<PyResult<Vec<_>>>()?;
        let shape = kept_shape(&axes);
        let Some(layout) = &self.layout else {
            let values = objects(py, &self.running.run(py, |context| self.values(&axes, context))?)?;
            let flat = FROM_ITER.import(py, "numpy", "fromiter")?.call1((&values, dtype, values.len()))?;
            return Ok((flat.call_method1("reshape", (shape,))?, None));
        };
        let bytes = shape.iter().try_fold(layout.size().unwrap_or(0) as u64, |all, &size| all.checked_mul(size));
        let bytes = bytes.ok_or_else(|| PyMemoryError::new_err("the selection is too large for one array"))?;
        let memory = EMPTY.import(py, "numpy", "empty")?.call1((bytes, pyo3::intern!(py, "B")))?;
        let buffer = PyBuffer::<u8>::get(&memory)?;
        let output = (bytes > 0).then(|| self.read_into(py, buffer.buf_ptr().cast(), &axes, layout)).transpose()?;
        let mask = output
            .and_then(|it| it.mask.into_inner())
            .map(|mask| ndarray(&shape, &dtype_of(py, Some(&StoredType::Bool))?, &PyByteArray::new(py, &mask)));
        Ok((ndarray(&shape, dtype, &memory)?, mask.transpose()?))
    }
}
