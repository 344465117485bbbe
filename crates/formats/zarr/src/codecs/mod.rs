//! A chunk's cells to its stored bytes and back.
//!
//! The usual codecs run on the calling thread's own contexts and buffers, and decode straight into the caller's
//! memory. The rest, and any arrangement other than a plain list, go through zarrs.
//! Invariant: decoding succeeds only if it gives exactly one whole chunk.

mod library;
mod numcodecs;
pub mod shard;
mod step;
mod vlen;

use std::borrow::Cow;

pub use library::WholeChain;
use serde_json::Value;
use step::Step;
use tabgrid_chunked::{Chain, codec};
use tabgrid_core::{Codec, Error, Result, StoredType, limits};
pub use vlen::{HANDLE_BYTES, Heap};

/// One codec as a document names it, without any `numcodecs.` in front.
#[derive(Clone, Debug)]
pub struct CodecSpec {
    pub name: String,
    pub settings: Value,
    pub is_numcodecs: bool,
}

/// The codecs of one array, in the order in which they are applied when writing.
pub struct Codecs {
    /// For values of any length: the steps on their handles, before they are laid end to end.
    on_handles: Option<Steps>,
    on_bytes: Steps,
    /// The bytes of one value, or 0 where that is not fixed or not known.
    width: usize,
}

enum Steps {
    Filters(Chain),
    Mixed(Vec<Step>),
}

impl Codecs {
    /// The codecs for chunks of this `shape`; an error names one that is not supported.
    pub fn new(specs: &[CodecSpec], shape: &[u64], stored: &StoredType) -> Result<Self> {
        let (mut on_handles, mut steps, mut shape) = (None, Vec::new(), shape.to_vec());
        for spec in specs {
            match spec.name.as_str() {
                "vlen-utf8" | "vlen-bytes" if stored.size().is_none() && on_handles.is_none() => {
                    on_handles = Some(Steps::Mixed(std::mem::take(&mut steps)));
                }
                "bytes" | "endian" if spec.settings["endian"] == "big" && steps.iter().any(Step::reads_numbers) => {
                    return Err(Error::refused("numeric filters on big-endian values are not supported"));
                }
                "bytes" | "endian" => {}
                _ => steps.push(Step::new(spec, &mut shape, stored.size().unwrap_or(1))?),
            }
        }
        if stored.size().is_none() && on_handles.is_none() {
            return Err(Error::damaged("values of any length have no codec that lays them out"));
        }
        let filters = steps.iter().map(|step| step.as_filter().cloned()).collect::<Option<_>>();
        let on_bytes = filters.map_or(Steps::Mixed(steps), |filters| Steps::Filters(Chain(filters)));
        Ok(Self { on_handles, on_bytes, width: stored.size().unwrap_or(0) })
    }

    pub fn whole(chain: WholeChain) -> Self {
        Self { on_handles: None, on_bytes: Steps::Mixed(vec![Step::Whole(chain)]), width: 0 }
    }

    /// Whether every step means the same in other formats, so that a stored chunk can be copied to or from them.
    pub fn is_portable(&self) -> bool {
        self.on_handles.is_none() && matches!(self.on_bytes, Steps::Filters(_))
    }

    pub fn can_encode(&self) -> bool {
        !matches!(&self.on_bytes, Steps::Mixed(steps) if !steps.iter().all(Step::can_encode))
    }

    /// Their names in a layout.
    pub fn names(&self, width: usize) -> Vec<Codec> {
        match &self.on_bytes {
            Steps::Filters(chain) => chain.codecs(width),
            Steps::Mixed(steps) => steps.iter().map(|step| step.name(width)).collect(),
        }
    }

    /// Fills `cells`. Values of any length go to `heap`, and their handles to `cells`.
    pub fn decode(&self, stored: &[u8], cells: &mut [u8], heap: &Heap) -> Result<()> {
        let Some(on_handles) = &self.on_handles else { return self.on_bytes.decode(stored, cells) };
        let packed = match &self.on_bytes {
            Steps::Filters(chain) => undo(chain.0.iter().cloned().map(Step::Filter).rev(), stored, None)?,
            Steps::Mixed(steps) => undo(steps.iter().rev(), stored, None)?,
        };
        on_handles.decode(&heap.unpack(&packed, cells.len() / HANDLE_BYTES)?, cells)
    }

    pub fn encode(&self, cells: &[u8], heap: &Heap) -> Result<Vec<u8>> {
        match &self.on_handles {
            Some(on_handles) => self.on_bytes.encode(&heap.pack(&on_handles.encode(cells, 0)?)?, 0),
            None => self.on_bytes.encode(cells, self.width),
        }
    }
}

impl Steps {
    fn decode(&self, stored: &[u8], out: &mut [u8]) -> Result<()> {
        match self {
            Self::Filters(chain) => chain.decode(stored, 0, out),
            Self::Mixed(steps) => {
                let cells = undo(steps.iter().rev(), stored, Some(room(steps, out.len())))?;
                codec::expect_size(codec::copy(&cells, out)?, out.len())
            }
        }
    }

    fn encode(&self, cells: &[u8], width: usize) -> Result<Vec<u8>> {
        match self {
            Self::Filters(chain) => chain.encode_numbers(cells, width),
            Self::Mixed(steps) => {
                let encoded = steps.iter().try_fold(Cow::from(cells), |bytes, step| step.encode(&bytes).map(Cow::from));
                Ok(encoded?.into_owned())
            }
        }
    }
}

/// The most that any of the `steps` gives on the way to a sound chunk of `bytes`.
fn room(steps: &[Step], bytes: usize) -> usize {
    // A numeric filter may store each byte-sized value in eight.
    let widest = if steps.iter().any(Step::reads_numbers) { 8 * bytes } else { bytes };
    let widest = widest.min(limits::CHUNK_BYTES as usize);
    widest + widest / 8 + 1024
}

/// Decodes through `steps`, none of which may give more than `room` bytes.
fn undo(
    mut steps: impl Iterator<Item = impl std::borrow::Borrow<Step>>,
    stored: &[u8],
    room: Option<usize>,
) -> Result<Cow<'_, [u8]>> {
    steps.try_fold(Cow::from(stored), |bytes, step| step.borrow().decode(&bytes, room).map(Cow::from))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn step(name: &str, settings: Value) -> Step {
        Step::new(&CodecSpec { name: name.into(), settings, is_numcodecs: true }, &mut vec![1], 1).unwrap()
    }

    fn astype(stored: &str, decoded: &str) -> Step {
        step("astype", json!({"encode_dtype": stored, "decode_dtype": decoded}))
    }

    #[test]
    fn numeric_filters_get_eight_times_the_chunk_up_to_the_limit() {
        assert_eq!(room(&[step("zstd", json!({}))], 800), 900 + 1024);
        assert_eq!(room(&[astype("<i8", "|i1")], 800), 7200 + 1024);
        assert_eq!(room(&[astype("<i8", "|i1")], 4 << 30), (9 << 29) + 1024);

        let mut cells = [0; 2000];
        Steps::Mixed(vec![astype("<i8", "|i1")]).decode(&7i64.to_le_bytes().repeat(2000), &mut cells).unwrap();
        assert_eq!(cells, [7; 2000]);
    }

    #[test]
    fn filters_that_each_widen_the_last_ones_bytes_are_stopped() {
        for widening in [|| astype("|u1", "<u8"), || step("packbits", json!({}))] {
            let steps = Steps::Mixed(std::iter::repeat_with(widening).take(30).collect());
            let error = steps.decode(&[0; 8], &mut [0; 8]).unwrap_err();
            assert!(error.to_string().contains("a filter's output takes"), "{error}");
        }
    }
}
