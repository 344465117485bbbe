//! The codecs that zarrs runs.

use std::num::NonZeroU64;
use std::sync::Arc;

use serde_json::json;
use tabgrid_core::pipeline::guard;
use tabgrid_core::{Error, Result};
use zarrs::array::{
    ArrayBytes, ArrayToBytesCodecTraits, BytesRepresentation, BytesToBytesCodecTraits, Codec, CodecChain, CodecOptions,
    DataType, FillValue,
};
use zarrs::metadata::v3::{ArrayMetadataV3, MetadataV3};

use super::CodecSpec;
use crate::metadata::array::invalid;
use crate::metadata::dtype::named;

/// Chunks already run side by side, so zarrs is given one thread.
fn options() -> CodecOptions {
    CodecOptions::default().with_concurrent_target(1)
}

/// `crc32c` or `adler32`.
pub struct Checksum {
    pub name: String,
    codec: Arc<dyn BytesToBytesCodecTraits>,
}

impl Checksum {
    pub fn new(spec: &CodecSpec) -> Result<Self> {
        let document = match spec.name.as_str() {
            "adler32" => {
                named("numcodecs.adler32", json!({"location": spec.settings["location"].as_str().unwrap_or("start")}))
            }
            name => json!({"name": name}),
        };
        match Codec::from_metadata(&serde_json::from_value::<MetadataV3>(document).map_err(invalid)?)
            .map_err(invalid)?
        {
            Codec::BytesToBytes(codec) => Ok(Self { name: spec.name.clone(), codec }),
            _ => Err(invalid(format!("`{}` is not a checksum", spec.name))),
        }
    }

    pub fn strip(&self, input: &[u8]) -> Result<Vec<u8>> {
        let data = self.codec.decode(input.into(), &BytesRepresentation::UnboundedSize, &options());
        Ok(data
            .map_err(|_| Error::damaged(format!("the {} checksum does not match the data", self.name)))?
            .into_owned())
    }

    pub fn add(&self, input: &[u8]) -> Result<Vec<u8>> {
        Ok(self.codec.encode(input.into(), &options()).map_err(Error::refused)?.into_owned())
    }
}

/// All the codecs of a version 3 array, for such as shards inside shards. Cells are in the machine's byte order.
pub struct WholeChain {
    pub name: String,
    chain: CodecChain,
    shape: Vec<NonZeroU64>,
    data_type: DataType,
    fill: FillValue,
}

impl WholeChain {
    /// `None` if zarrs does not know them all either.
    pub fn new(document: &ArrayMetadataV3, shape: &[u64]) -> Option<Self> {
        let data_type = DataType::from_metadata(&document.data_type).ok()?;
        Some(Self {
            name: document.codecs.iter().map(MetadataV3::name).collect::<Vec<_>>().join("+"),
            chain: CodecChain::from_metadata(&document.codecs).ok()?,
            shape: shape.iter().map(|&size| NonZeroU64::new(size)).collect::<Option<_>>()?,
            fill: data_type.fill_value_v3(&document.fill_value).ok()?,
            data_type,
        })
    }

    pub fn decode(&self, input: &[u8]) -> Result<Vec<u8>> {
        guard(|| {
            let cells = self.chain.decode(input.into(), &self.shape, &self.data_type, &self.fill, &options());
            Ok(cells.map_err(Error::damaged)?.into_fixed().map_err(Error::damaged)?.into_owned())
        })
    }

    pub fn encode(&self, cells: &[u8]) -> Result<Vec<u8>> {
        let stored = self.chain.encode(ArrayBytes::from(cells), &self.shape, &self.data_type, &self.fill, &options());
        Ok(stored.map_err(Error::refused)?.into_owned())
    }
}
