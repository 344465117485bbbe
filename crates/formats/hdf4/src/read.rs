//! The data sets of a file as the variables of one group.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use parking_lot::Mutex;
use tabgrid_chunked::Contiguous;
use tabgrid_core::{
    Blob, Context, Error, Group, Input, ReadOptions, Region, Result, Source, StoredType, Variable, unique_names,
};

use crate::array::Array;
use crate::coders::Compressed;
use crate::elements::Elements;
use crate::{calibration, catalog};

type Decoded = Arc<OnceLock<Result<Arc<dyn Blob>>>>;

struct Hdf4 {
    tree: Group,
    elements: Elements,
    /// By variable.
    arrays: Vec<(Array, StoredType)>,
    /// The latest data sets that are compressed as a whole, so that their regions share one decoding:
    /// each one's position, its bytes in memory, and its values.
    recent: Mutex<VecDeque<(usize, u64, Decoded)>>,
    context: Context,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let elements = Elements::read(input.file()?)?;
    let catalog = catalog::read(&elements)?;
    let (mut variables, arrays): (Vec<_>, Vec<_>) = catalog.sets.into_iter().unzip();
    if variables.is_empty() {
        options.context.note("the file has no scientific data sets; its images and tables are not read");
    }
    let names = unique_names(variables.iter().map(|variable| variable.name.clone()));
    variables.iter_mut().zip(names).for_each(|(variable, name)| variable.name = name);
    separate_record_counts(&mut variables);
    let types = variables.iter().map(Variable::stored_type).collect::<Result<Vec<_>>>()?;
    let arrays = arrays.into_iter().zip(types).collect();
    // The byte order is the format's, and no choice that a copy should inherit.
    variables.iter_mut().for_each(|variable| drop(variable.stored.take_if(|stored| *stored != StoredType::Char)));
    calibration::settle(&mut variables, options)?;
    let tree = Group { attributes: catalog.attributes, ..Group::of_variables(variables) };
    Ok(Arc::new(Hdf4 { tree, elements, arrays, recent: Mutex::default(), context: options.context.clone() }))
}

/// Data sets on one unlimited dimension may differ in length. The shorter ones get a dimension of their own.
fn separate_record_counts(variables: &mut [Variable]) {
    let mut longest = HashMap::new();
    for dimension in variables.iter().flat_map(|variable| &variable.dimensions) {
        let size = longest.entry(dimension.name.clone()).or_insert(0);
        *size = dimension.extent().max(*size);
    }
    for dimension in variables.iter_mut().flat_map(|variable| &mut variable.dimensions) {
        while *longest.entry(dimension.name.clone()).or_insert(dimension.extent()) != dimension.extent() {
            dimension.name = format!("{}_{}", dimension.name, dimension.extent());
        }
    }
}

impl Hdf4 {
    fn decoded(&self, position: usize, compressed: &Compressed) -> Result<Arc<dyn Blob>> {
        const MOST_KEPT: usize = 64;
        let (room, mut recent) = (self.context.memory / 4, self.recent.lock());
        let kept = recent.iter().find(|(other, ..)| *other == position).map(|(.., decoded)| decoded.clone());
        let decoded = kept.unwrap_or_else(|| {
            let held = if compressed.length > room { 0 } else { compressed.length };
            while recent.len() >= MOST_KEPT || recent.iter().map(|(_, bytes, _)| bytes).sum::<u64>() + held > room {
                recent.pop_front();
            }
            let decoded = Decoded::default();
            recent.push_back((position, held, decoded.clone()));
            decoded
        });
        drop(recent);
        decoded.get_or_init(|| compressed.decode(&self.elements, room, &self.context)).clone()
    }
}

impl Source for Hdf4 {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let position = self.tree.position(path)?;
        let (variable, cells) = (&self.tree.variables[position], region.cells() as usize);
        let (array, stored) = &self.arrays[position];
        let plain = Contiguous::new(0, &variable.shape(), stored.size().unwrap_or(1));
        let bytes = match array {
            Array::Plain(bytes) => plain.read(&**bytes, region)?,
            Array::Compressed(compressed) => {
                if compressed.length > plain.end()? {
                    return Err(Error::damaged("the compressed element is longer than the data set"));
                }
                plain.read(&*self.decoded(position, compressed)?, region)?
            }
            Array::Chunked(chunks) => chunks.read(&self.elements, region)?,
            Array::Unreadable(error) => return Err(error.clone()),
            Array::Unwritten => {
                let fill = variable.layout.fill.as_ref().ok_or_else(|| Error::damaged("it has no values"))?;
                return Ok(take(fill, &UInt32Array::from(vec![0; cells]), None)?);
            }
        };
        stored.decode(bytes, cells)
    }

    fn absent_chunks(&self, path: &str) -> Result<u64> {
        match &self.arrays[self.tree.position(path)?].0 {
            Array::Chunked(chunks) => chunks.absent(&self.elements),
            _ => Ok(0),
        }
    }
}
