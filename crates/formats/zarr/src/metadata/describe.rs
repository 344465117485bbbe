//! The document of a new array, as xarray would write it.

use serde_json::{Value, json};
use tabgrid_chunked::Filter;
use tabgrid_chunked::codec::Blosc;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::values::{cast_exact, to_json};
use tabgrid_core::{Attribute, ByteOrder, Codec, Error, Options, Result, StoredType, Variable};

use super::Version;
use super::array::PLAIN_FILL;
use super::attributes::{self, DIMENSIONS};
use super::dtype::{self, named};
use super::fill::{self, FILL};
use super::hierarchy::Node;
use super::json::{Object, members};

pub fn describe(path: &str, variable: &Variable, version: Version, options: &Options) -> Result<Node> {
    let data_type = dtype::write(&variable.stored_type()?, version)?;
    let is_big = variable.stored_type()?.to_numpy().is_some_and(|descr| descr.starts_with('>'));
    let stored = match variable.stored_type()? {
        StoredType::Reference => StoredType::Text { utf8: true },
        stored if stored.size().is_none() => stored,
        _ if version == Version::V2 => dtype::read_v2(&data_type)?,
        _ => dtype::read_v3(&data_type, if is_big { ByteOrder::Big } else { ByteOrder::Little })?,
    };
    let shape = variable.shape();
    let chunk: Vec<u64> = variable.layout.chunks.as_ref().unwrap_or(&shape).iter().map(|&size| size.max(1)).collect();
    // xarray opens no array that lacks names, so anonymous dimensions are written under those that they were given.
    let names: Vec<&str> = variable.dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
    let missing = variable.attributes.get(FILL).and_then(|attribute| missing_value(attribute, &stored));
    let unwritten = variable.layout.fill.as_ref().and_then(|fill| cast_exact(fill, &stored.data_type()).ok());
    let serialiser = match stored {
        StoredType::Text { .. } => "vlen-utf8",
        StoredType::Binary => "vlen-bytes",
        _ => "bytes",
    };

    let mut attributes = attributes::write(&variable.attributes);
    let is_plain = variable.layout.details.parse(PLAIN_FILL)? == Some(version as u8);
    if let Some(missing) = missing.as_ref().filter(|_| !is_plain) {
        set_missing(&mut attributes, missing, &stored, version)?;
    }
    let document = if version == Version::V2 {
        if options.get("shards").is_some() {
            return Err(Error::usage("Zarr 2 has no shards").help("drop `version=2` or `shards`"));
        }
        attributes.insert(DIMENSIONS.into(), json!(names));
        // Any other fill value would make real values missing for xarray.
        let fill = missing.or(unwritten.filter(|fill| stored.data_type().is_floating() && to_json(fill, 0) == "NaN"));
        let (mut filters, compressor) = codecs_v2(variable, &stored);
        filters.extend((serialiser != "bytes").then(|| json!({"id": serialiser})));
        json!({
            "zarr_format": 2, "shape": shape, "chunks": chunk, "dtype": data_type, "order": "C",
            "fill_value": fill.map(|fill| fill::write(Some(&fill), &stored)).transpose()?,
            "filters": Some(filters).filter(|filters| !filters.is_empty()), "compressor": compressor,
            "dimension_separator": ".",
        })
    } else {
        let endian = json!({"endian": if is_big { "big" } else { "little" }});
        let first = named(serialiser, if serialiser == "bytes" { endian } else { json!({}) });
        let mut codecs: Vec<Value> = [first].into_iter().chain(codecs_v3(variable, &stored)).collect();
        let shard = shard_shape(variable, &chunk, options)?;
        if shard.is_some() {
            let index = json!([named("bytes", json!({"endian": "little"})), {"name": "crc32c"}]);
            let settings =
                json!({"chunk_shape": chunk, "codecs": codecs, "index_codecs": index, "index_location": "end"});
            codecs = vec![named("sharding_indexed", settings)];
        }
        json!({
            "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": data_type,
            "chunk_grid": named("regular", json!({"chunk_shape": shard.unwrap_or(chunk)})),
            "chunk_key_encoding": named("default", json!({"separator": "/"})),
            "fill_value": fill::write(missing.or(unwritten).as_ref(), &stored)?,
            "codecs": codecs, "dimension_names": names,
        })
    };
    Ok(Node { path: path.into(), is_array: true, document: members(document), attributes, consolidates: false })
}

/// A `_FillValue` as one value of the array's type, if it is one.
pub fn missing_value(attribute: &Attribute, stored: &StoredType) -> Option<ArrayRef> {
    let value = attribute.values().filter(|values| values.len() == 1 && values.null_count() == 0)?;
    cast_exact(value, &stored.data_type()).ok()
}

/// Puts `_FillValue` among an array's attributes as xarray does: in version 2, not at all.
pub fn set_missing(attributes: &mut Object, missing: &ArrayRef, stored: &StoredType, version: Version) -> Result<()> {
    let (name, value) = fill::write_attribute(missing, stored)?;
    if version == Version::V2 || name != FILL {
        attributes.shift_remove(FILL);
    }
    if version == Version::V3 {
        attributes.insert(name.into(), value);
    }
    Ok(())
}

/// The filters and the compressor. Zlib after a shuffle is kept as it is, so that HDF5's chunks can be copied.
fn codecs_v2(variable: &Variable, stored: &StoredType) -> (Vec<Value>, Option<Value>) {
    let compression = variable.layout.compression();
    let compressor = compression.map(|codec| match codec {
        Codec::Gzip(level) => json!({"id": "gzip", "level": level.unwrap_or(Filter::DEFLATE_LEVEL)}),
        Codec::Zlib(level) => json!({"id": "zlib", "level": level.unwrap_or(Filter::DEFLATE_LEVEL)}),
        Codec::Lz4 => json!({"id": "lz4", "acceleration": 1}),
        Codec::Blosc { compressor, level } => {
            let level = level.unwrap_or(Blosc::DEFAULT_LEVEL);
            json!({"id": "blosc", "cname": compressor, "clevel": level, "shuffle": 1, "blocksize": 0})
        }
        _ => json!({"id": "zstd", "level": codec.level().unwrap_or(0)}),
    });
    let shuffled = stored.size().filter(|_| variable.layout.codecs.contains(&Codec::Shuffle));
    (shuffled.map(|width| json!({"id": "shuffle", "elementsize": width})).into_iter().collect(), compressor)
}

/// The nearest of the specification's own codecs, which every reader has.
fn codecs_v3(variable: &Variable, stored: &StoredType) -> impl Iterator<Item = Value> {
    let blosc = |compressor: &str, level: Option<i32>| {
        let (level, width) = (level.unwrap_or(Blosc::DEFAULT_LEVEL), stored.size().unwrap_or(1));
        named(
            "blosc",
            json!({"cname": compressor, "clevel": level, "shuffle": "shuffle", "typesize": width, "blocksize": 0}),
        )
    };
    let compressor = variable.layout.compression().map(|codec| match codec {
        Codec::Gzip(level) | Codec::Zlib(level) => {
            named("gzip", json!({"level": level.unwrap_or(Filter::DEFLATE_LEVEL)}))
        }
        Codec::Lz4 => blosc("lz4", None),
        Codec::Blosc { compressor, level } => blosc(compressor, *level),
        _ => named("zstd", json!({"level": codec.level().unwrap_or(0), "checksum": false})),
    });
    let is_checksum = |codec: &Codec| ["fletcher32", "crc32c", "crc32", "adler32"].contains(&codec.name().as_str());
    compressor.into_iter().chain(variable.layout.codecs.iter().any(is_checksum).then(|| json!({"name": "crc32c"})))
}

/// The shard that the `shards` option or else the layout asks for, rounded up to whole chunks.
fn shard_shape(variable: &Variable, chunk: &[u64], options: &Options) -> Result<Option<Vec<u64>>> {
    let wanted = match options.get("shards") {
        Some(text) => parse_shards(text, variable, chunk)?,
        None => variable.layout.shards.clone(),
    };
    let whole_chunks = |(&size, &chunk): (&u64, &u64)| size.max(1).checked_next_multiple_of(chunk).unwrap_or(chunk);
    let fits = |wanted: &Vec<u64>| !chunk.is_empty() && wanted.len() == chunk.len();
    Ok(wanted.filter(fits).map(|wanted| wanted.iter().zip(chunk).map(whole_chunks).collect()))
}

/// Reads `time=10,lat=100`, `10,100`, `10x100`, a size such as `256MB`, or `none`.
fn parse_shards(text: &str, variable: &Variable, chunk: &[u64]) -> Result<Option<Vec<u64>>> {
    let wrong =
        || Error::usage(format!("`shards={text}` is no shape")).help("write `time=10,lat=100`, `10,100` or `256MB`");
    let number = |text: &str| text.trim().parse::<u64>().ok().filter(|size| *size > 0).ok_or_else(wrong);
    let mut shard = chunk.to_vec();
    if text == "none" {
        return Ok(None);
    } else if text.contains('=') {
        let mut applies = false;
        for pair in text.split(',') {
            let (name, size) = pair.split_once('=').ok_or_else(wrong)?;
            if let Some(axis) = variable.axis(name.trim()) {
                (shard[axis], applies) = (number(size)?, true);
            }
        }
        return Ok(applies.then_some(shard));
    } else if !text.ends_with(['B', 'b']) {
        return text.split([',', 'x']).map(number).collect::<Result<_>>().map(Some);
    }
    let mut chunks = tabgrid_core::parse_size(text)? / (chunk.iter().product::<u64>() * variable.value_bytes());
    for (size, extent) in shard.iter_mut().zip(variable.shape()).rev() {
        let across = extent.div_ceil(*size).min(chunks).max(1);
        (*size, chunks) = (*size * across, chunks / across);
    }
    Ok(Some(shard))
}
