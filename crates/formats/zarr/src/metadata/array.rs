//! An array's document, of either version, as a variable and the way to its chunks.

use serde::Deserialize;
use serde_json::{Value, json};
use tabgrid_core::{Attribute, ByteOrder, Dimension, Error, Result, StoredType, Variable, limits, split_path};
use zarrs::array::ChunkKeyEncoding;
use zarrs::metadata::v3::{ArrayMetadataV3, MetadataV3};

use super::Version;
use super::attributes::{self, DIMENSIONS};
use super::dtype::{self, named};
use super::fill::{self, FILL, OTHER_FILL};
use super::hierarchy::Node;
use super::json::{Object, members, unmark};
use crate::chunks::Chunks;
use crate::codecs::CodecSpec;

/// The name of the variable in a store whose root is an array.
pub const ROOT_ARRAY: &str = "data";
/// A layout detail: in a store of this version, `_FillValue` was a plain attribute and not in xarray's form.
pub const PLAIN_FILL: &str = "zarr:plain_fill";

/// What the two versions say alike.
pub struct Declared {
    pub shape: Vec<u64>,
    /// The shape of the block under one key: a chunk, or a shard.
    pub block: Vec<u64>,
    pub stored: Result<StoredType>,
    /// Null for none.
    pub fill: Value,
    pub keys: ChunkKeyEncoding,
    pub codecs: Vec<CodecSpec>,
    /// The document itself, in version 3.
    pub v3: Option<ArrayMetadataV3>,
}

/// One array. If its type or a codec is not supported it is still listed, and only its values are refused.
pub struct Array {
    pub variable: Variable,
    pub chunks: Result<Chunks>,
}

#[derive(Deserialize)]
struct DocumentV2 {
    shape: Vec<u64>,
    chunks: Vec<u64>,
    dtype: Value,
    #[serde(default)]
    fill_value: Value,
    order: Order,
    filters: Option<Vec<Object>>,
    compressor: Option<Object>,
    dimension_separator: Option<String>,
}

#[derive(Deserialize, PartialEq)]
enum Order {
    C,
    F,
}

pub fn invalid(why: impl std::fmt::Display) -> Error {
    Error::damaged(format!("the metadata is not valid: {why}"))
}

fn key_encoding(encoding: &MetadataV3) -> Result<ChunkKeyEncoding> {
    ChunkKeyEncoding::from_metadata(encoding).map_err(invalid)
}

impl Declared {
    fn v2(document: Value) -> Result<Self> {
        let DocumentV2 { shape, chunks, dtype, mut fill_value, order, filters, compressor, dimension_separator } =
            serde_json::from_value(document).map_err(invalid)?;
        let mut codecs: Vec<_> = filters.into_iter().flatten().chain(compressor).map(CodecSpec::v2).collect();
        let stored = match (dtype.as_str(), codecs.first().map(|codec| codec.name.as_str())) {
            (Some("|O"), Some("vlen-utf8")) => Ok(StoredType::Text { utf8: true }),
            (Some("|O"), Some("vlen-bytes")) => Ok(StoredType::Binary),
            (Some("|O"), codec) => {
                Err(Error::refused(format!("Python objects ({}) are not read", codec.unwrap_or("with no codec"))))
            }
            _ => dtype::read_v2(&dtype),
        };
        // Older writers gave arrays of objects the fill value 0.
        if dtype == "|O" && !fill_value.is_string() {
            fill_value = Value::Null;
        }
        if order == Order::F && shape.len() > 1 {
            let reversed: Vec<usize> = (0..shape.len()).rev().collect();
            codecs.insert(0, CodecSpec::v3(&named("transpose", json!({"order": reversed}))));
        }
        let keys = named("v2", json!({"separator": dimension_separator.as_deref().unwrap_or(".")}));
        let keys = key_encoding(&serde_json::from_value(keys).map_err(invalid)?)?;
        Ok(Self { shape, block: chunks, stored, fill: fill_value, keys, codecs, v3: None })
    }

    fn v3(document: Value) -> Result<Self> {
        let typed = ArrayMetadataV3::deserialize(&document).map_err(invalid)?;
        let codecs = CodecSpec::list(&document["codecs"]);
        let unknown =
            typed.additional_fields.iter().find(|(_, field)| field.must_understand()).map(|(name, _)| &**name);
        let unknown = unknown
            .or(typed.storage_transformers.first().map(MetadataV3::name))
            .or(Some(typed.chunk_grid.name()).filter(|name| *name != "regular"));
        let (stored, block) = match unknown {
            Some(name) => (Err(Error::refused(format!("the extension `{name}` is not supported"))), Vec::new()),
            None => (
                dtype::read_v3(&document["data_type"], byte_order(&codecs)),
                Vec::deserialize(&document["chunk_grid"]["configuration"]["chunk_shape"]).map_err(invalid)?,
            ),
        };
        let (shape, keys) = (typed.shape.clone(), key_encoding(&typed.chunk_key_encoding)?);
        Ok(Self { shape, block, stored, fill: document["fill_value"].clone(), keys, codecs, v3: Some(typed) })
    }
}

fn byte_order(codecs: &[CodecSpec]) -> ByteOrder {
    let is_big = |codec: &CodecSpec| match codec.name.as_str() {
        "sharding_indexed" => byte_order(&CodecSpec::list(&codec.settings["codecs"])) == ByteOrder::Big,
        name => matches!(name, "bytes" | "endian") && codec.settings["endian"] == "big",
    };
    if codecs.iter().any(is_big) { ByteOrder::Big } else { ByteOrder::Little }
}

impl Array {
    /// The path of the variable that the array at `node` is.
    pub fn path_of(node: &Node) -> &str {
        if node.path.is_empty() { ROOT_ARRAY } else { &node.path }
    }

    pub fn open(node: &Node, version: Version) -> Result<Self> {
        let mut document = Value::from(node.document.clone());
        unmark(&mut document);
        let mut stored_attributes = node.attributes.clone();
        let listed = stored_attributes.shift_remove(DIMENSIONS);
        let names = listed.iter().chain(document.get("dimension_names")).rfind(|names| names.is_array()).cloned();
        let mut declared = if version == Version::V2 { Declared::v2(document) } else { Declared::v3(document) }?;
        limits::check_shape(&declared.shape)?;
        declared.stored = declared.stored.and_then(|stored| {
            limits::check("one value", stored.size().unwrap_or(0) as u64, limits::FIELD_BYTES).map(|_| stored)
        });

        let names = names.filter(|names| names.as_array().is_some_and(|names| names.len() == declared.shape.len()));
        let dimension = |(axis, &size): (usize, &u64)| match names.as_ref().and_then(|names| names[axis].as_str()) {
            None | Some("") => Dimension::anonymous(size),
            Some(name) => Dimension::new(name, size),
        };
        let dimensions = declared.shape.iter().enumerate().map(dimension).collect();
        let stored = declared.stored.clone().unwrap_or(StoredType::Binary);
        let mut variable = Variable::of_stored(split_path(Self::path_of(node)).1, stored.clone(), dimensions);

        if declared.stored.is_ok() && !declared.fill.is_null() {
            variable.layout.fill = Some(fill::read(&declared.fill, &stored)?);
        } else if stored.is_nullable() {
            // As in zarr-python, a time that was never written is NaT, not 1970.
            variable.layout.fill = Some(fill::read(&"NaT".into(), &stored)?);
        }
        let spelled = stored_attributes.shift_remove(OTHER_FILL).or_else(|| stored_attributes.get(FILL).cloned());
        variable.attributes = attributes::read(&stored_attributes);
        let mut missing = spelled.as_ref().and_then(|value| fill::read(value, &stored).ok());
        if spelled.is_some_and(|value| version == Version::V2 || value.is_number()) {
            variable.layout.details.set(PLAIN_FILL, version as u8);
        }
        if version == Version::V2 && listed.is_some() {
            missing = variable.layout.fill.clone().filter(|fill| fill.null_count() == 0).or(missing);
        }
        if let Some(missing) = missing {
            variable.attributes.insert(FILL.into(), Attribute::scalar(missing));
        }

        let chunks = Chunks::new(&node.path, declared, variable.layout.fill.as_ref());
        if let Ok(chunks) = &chunks {
            chunks.describe(&mut variable.layout);
        }
        Ok(Self { variable, chunks })
    }

    pub fn chunks(&self) -> Result<&Chunks> {
        self.chunks.as_ref().map_err(Error::clone)
    }
}

impl CodecSpec {
    fn v2(settings: Object) -> Self {
        let name = settings.get("id").and_then(Value::as_str).unwrap_or_default().to_owned();
        Self { name, settings: settings.into(), is_numcodecs: true }
    }

    fn v3(codec: &Value) -> Self {
        let name = codec.as_str().or(codec["name"].as_str()).unwrap_or_default();
        let settings = members(codec["configuration"].clone()).into();
        let bare = name.strip_prefix("numcodecs.");
        Self { name: bare.unwrap_or(name).into(), settings, is_numcodecs: bare.is_some() }
    }

    /// The codecs in a version 3 list.
    pub fn list(codecs: &Value) -> Vec<Self> {
        codecs.as_array().into_iter().flatten().map(Self::v3).collect()
    }
}
