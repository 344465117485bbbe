//! The array that the options describe. Invariant: it accounts for every byte after the offset.

use std::sync::Arc;

use tabgrid_chunked::Contiguous;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::values::parse_type;
use tabgrid_core::{
    Blob, Dimension, Error, Group, Input, Options, ReadOptions, Region, Result, Source, StoredType, Variable, limits,
};
use tabgrid_storage::Packing;

/// Layout details, for edits.
pub const OFFSET: &str = "raw:offset";
pub const FORTRAN: &str = "raw:fortran";

struct Flat {
    tree: Group,
    file: Arc<dyn Blob>,
    stored: StoredType,
    values: Contiguous,
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let mut file = input.file()?.clone();
    // Bare values can start like anything, so only the name tells that they are packed.
    if Packing::of_name(&input.name).is_some() {
        file = tabgrid_storage::unpacked_blob(file, &options.context)?;
    }
    let (stored, values) = describe(&options.options, file.size())?;
    let mut variable =
        Variable::of_stored("data", stored.clone(), values.shape.iter().copied().map(Dimension::anonymous).collect());
    variable.layout.stored_bytes = Some(file.size() - values.offset);
    variable.layout.details.set(OFFSET, values.offset);
    variable.layout.details.set(FORTRAN, values.fortran);
    Ok(Arc::new(Flat { tree: Group::of_variables(vec![variable]), file, stored, values }))
}

/// The `dtype` option: a NumPy type string, or the name of a type.
pub fn dtype(options: &Options) -> Result<Option<StoredType>> {
    let parse = |text: &str| {
        let named = || StoredType::of(&parse_type(text).ok()?).ok();
        let stored = StoredType::from_numpy(text).or_else(|error| named().ok_or(error))?;
        stored
            .size()
            .filter(|size| *size > 0)
            .ok_or_else(|| Error::usage(format!("`dtype={text}` has no fixed size")))?;
        Ok(stored)
    };
    options.get("dtype").map(parse).transpose()
}

fn describe(options: &Options, file_bytes: u64) -> Result<(StoredType, Contiguous)> {
    let stored = dtype(options)?.ok_or_else(|| {
        Error::usage("flat binary does not record its type, and no `dtype` is given")
            .help("pass it as `--in-opt 'dtype=<f8'`, with `--in-opt shape=10x20` for more than one dimension; for the target of an edit, as `--out-opt`")
    })?;
    let (width, offset) = (stored.size().unwrap_or(1), options.parse("offset")?.unwrap_or(0));
    let text = options.get("shape").unwrap_or("-1");
    let size = |size: &str| if size.trim() == "-1" { Ok(None) } else { size.trim().parse::<u64>().map(Some) };
    let sizes = text.split(['x', ',']).map(size).collect::<Result<Vec<_>, _>>().ok();
    let sizes = sizes.filter(|sizes| sizes.iter().filter(|size| size.is_none()).count() <= 1);
    let sizes = sizes
        .ok_or_else(|| Error::usage(format!("`shape={text}` is no shape")).help("write it as `10x20` or `-1x20`"))?;
    let given = limits::check_shape(&sizes.iter().flatten().copied().collect::<Vec<_>>())?;
    let rest = file_bytes.saturating_sub(offset) / width as u64 / given.max(1);
    let shape: Vec<u64> = sizes.iter().map(|size| size.unwrap_or(rest)).collect();
    let fortran = match options.get("order") {
        None | Some("C") => false,
        Some("F") => shape.len() > 1,
        Some(other) => return Err(Error::usage(format!("`order={other}` is neither C nor F"))),
    };
    let values = Contiguous { fortran, ..Contiguous::new(offset, &shape, width) };
    match values.end()? {
        end if end == file_bytes => Ok((stored, values)),
        end => Err(Error::damaged(format!(
            "the file has {file_bytes} bytes, but {shape:?} values of {width} bytes after an offset of {offset} take {end}"
        ))
        .help("check `dtype`, `shape` and `offset`; if they are right, the file is cut short or has more in it")),
    }
}

impl Source for Flat {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, _path: &str, region: &Region) -> Result<ArrayRef> {
        self.stored.decode(self.values.read(&*self.file, region)?, region.cells() as usize)
    }

    fn flavour(&self) -> Options {
        self.stored.to_numpy().map(|descr| ("dtype", descr)).into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(options: &[(&str, &str)], file_bytes: u64) -> Result<Vec<u64>> {
        describe(&options.iter().copied().collect(), file_bytes).map(|(_, values)| values.shape)
    }

    #[test]
    fn the_file_gives_the_size_that_is_left_open() {
        assert_eq!(shape(&[("dtype", "float32")], 24).unwrap(), [6]);
        assert_eq!(shape(&[("dtype", ">i2"), ("shape", "-1x5"), ("offset", "4")], 24).unwrap(), [2, 5]);
    }

    #[test]
    fn options_that_do_not_account_for_the_file_are_refused() {
        assert!(shape(&[], 8).unwrap_err().cause().contains("`dtype`"));
        for (sizes, file_bytes) in [("-1", 9), ("2x2", 24), ("2x2", 40)] {
            let error = shape(&[("dtype", "<f8"), ("shape", sizes)], file_bytes).unwrap_err();
            assert!(error.cause().starts_with(&format!("the file has {file_bytes} bytes")), "{error}");
        }
    }
}
