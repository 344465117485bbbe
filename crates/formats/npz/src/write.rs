//! A new archive, one member after another.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use parking_lot::Mutex;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Codec, Commit, Error, Group, Output, Region, Result, ResultExt, Sink, WriteOptions};
use tabgrid_npy::Header;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{DEFLATE, SUFFIX};

struct Member {
    name: String,
    header: Header,
    header_bytes: Vec<u8>,
}

struct Writer {
    members: Vec<Member>,
    positions: HashMap<String, usize>,
    options: SimpleFileOptions,
    /// Along with the number of members begun.
    archive: Mutex<(ZipWriter<BufWriter<File>>, usize)>,
}

pub fn create(output: &Output, tree: &Group, options: &WriteOptions) -> Result<Box<dyn Sink>> {
    let mut members = Vec::new();
    for variable in &tree.variables {
        let name = &variable.name;
        if name.contains(['\\', '\0'])
            || (name.contains('/') && name.split('/').any(|part| ["", ".", ".."].contains(&part)))
        {
            return Err(Error::refused(format!("`{name}` cannot be a name in an archive"))
                .help("give it another with `--rename`"));
        }
        let (header, header_bytes) = Header::of(variable).in_variable(name)?;
        members.push(Member { name: name.clone(), header, header_bytes });
    }
    let by_option = (options.options.parse(DEFLATE)? == Some(true)).then_some(Codec::Gzip(None));
    let options = match options.compression.clone().unwrap_or(by_option).as_ref().map(Codec::level) {
        None | Some(Some(0)) => SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        Some(level) => SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(level.map(i64::from)),
    };
    let positions = members.iter().map(|member| member.name.clone()).zip(0..).collect();
    let archive = Mutex::new((ZipWriter::new(BufWriter::new(File::create_new(output.path()?)?)), 0));
    Ok(Box::new(Writer { members, positions, options, archive }))
}

impl Writer {
    /// Begins members until `count` are begun, since an empty array is given no region, and adds `bytes` to the last.
    fn write(&self, count: usize, bytes: &[u8]) -> Result<()> {
        let (archive, begun) = &mut *self.archive.lock();
        for Member { name, header, header_bytes } in self.members.iter().take(count).skip(*begun) {
            // Deflate may add a little, so zip64 starts well before it must.
            let options = self.options.large_file(header.values.end()? > i32::MAX as u64);
            archive.start_file(format!("{name}{SUFFIX}"), options).map_err(|error| Error::from_library(&error))?;
            archive.write_all(header_bytes)?;
            *begun += 1;
        }
        Ok(archive.write_all(bytes)?)
    }
}

impl Sink for Writer {
    fn encode_region(&self, path: &str, _region: &Region, values: &ArrayRef) -> Result<Commit<'_>> {
        let known = || self.positions.keys().map(String::as_str);
        let position = *self.positions.get(path).ok_or_else(|| Error::unknown("variable", path, known()))?;
        let bytes = self.members[position].header.stored.encode(values).in_variable(path)?;
        Ok(Box::new(move || self.write(position + 1, &bytes)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.write(self.members.len(), &[])?;
        Ok(self.archive.into_inner().0.finish().map_err(|error| Error::from_library(&error))?.flush()?)
    }
}
