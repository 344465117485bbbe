//! Blocks of one variable: cutting it by position, and keeping decoded chunks for the next small read.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use parking_lot::Mutex;
use tabgrid::core::values::plain_type;
use tabgrid::core::{Bytes, Region, Source, StoredType};
use tabgrid::engine::{Axis, window};
use tabgrid::{Dimension, Group, Result, Variable};

/// The name of the one variable of a [`cut`].
pub const CUT: &str = "values";
/// The most bytes of decoded chunks that a dataset keeps.
pub const CACHE_BYTES: u64 = 32 << 20;

/// One variable, with its dimensions named by position.
struct Alone {
    tree: Group,
    inner: Arc<dyn Source>,
    path: String,
}

impl Source for Alone {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, _path: &str, region: &Region) -> Result<ArrayRef> {
        self.inner.read(&self.path, region)
    }

    fn stored_chunk(&self, _path: &str, region: &Region, like: &Variable) -> Result<Option<Bytes>> {
        self.inner.stored_chunk(&self.path, region, like)
    }
}

/// The variable at `path` with only these indices, one choice per dimension.
pub fn cut(source: &Arc<dyn Source>, path: &str, axes: &[Axis]) -> Result<Arc<dyn Source>> {
    let whole = source.tree().variable(path)?;
    let named = whole.shape().into_iter().enumerate().map(|(axis, size)| Dimension::new(axis.to_string(), size));
    let variable = Variable { name: CUT.into(), dimensions: named.collect(), ..whole.clone() };
    let tree = Group::of_variables(vec![variable.clone()]);
    let alone: Arc<dyn Source> = Arc::new(Alone { tree, inner: source.clone(), path: path.into() });
    window(&alone, &|dimension| Ok(axes[variable.axis(&dimension.name).unwrap_or_default()].clone()))
}

/// The values of a region in NumPy's layout, with their nulls apart.
pub struct Block {
    pub region: Region,
    pub bytes: Buffer,
    pub nulls: Option<NullBuffer>,
}

impl Block {
    pub fn new(region: Region, mut values: ArrayRef, layout: &StoredType) -> Result<Self> {
        let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > 0 && !layout.is_nullable());
        if nulls.is_some() {
            let plain = cast(&values, plain_type(values.data_type()))?;
            values = make_array(plain.to_data().into_builder().nulls(None).build()?);
        }
        Ok(Self { region, bytes: layout.encode(&values)?, nulls })
    }
}

/// Decoded chunks by variable and region, and their bytes in all. It is emptied when it is full.
#[derive(Default)]
pub struct Cache(Mutex<(Chunks, u64)>);

type Chunks = HashMap<(Arc<str>, Region), Arc<Block>>;

// The lock is only ever tried, since a fork may have caught it taken.
impl Cache {
    pub fn get(&self, path: &Arc<str>, region: &Region) -> Option<Arc<Block>> {
        self.0.try_lock()?.0.get(&(path.clone(), region.clone())).cloned()
    }

    pub fn keep(&self, path: &Arc<str>, block: &Arc<Block>) {
        const UPKEEP_BYTES: u64 = 256;
        let (Some(mut kept), bytes) = (self.0.try_lock(), block.bytes.len() as u64 + UPKEEP_BYTES) else { return };
        if kept.1 + bytes > CACHE_BYTES {
            *kept = Default::default();
        }
        kept.0.insert((path.clone(), block.region.clone()), block.clone());
        kept.1 += bytes;
    }
}
