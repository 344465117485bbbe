//! An archive's arrays, in its own order.

use std::sync::Arc;

use tabgrid_core::{
    Confidence, ErrorKind, Folder, Input, Options, Probe, ReadOptions, Result, Source, UNREAD, join_path,
};
use tabgrid_npy::{Arrays, Header};
use tabgrid_storage::zip_folder;

use crate::{DEFLATE, SUFFIX};

/// Looks at the name of the archive's first member.
pub fn sniff(probe: &Probe<'_>) -> Confidence {
    let name = probe.head.split_first_chunk::<30>().and_then(|(header, rest)| {
        let length = u16::from_le_bytes([header[26], header[27]]);
        rest.get(..length.into()).filter(|_| header.starts_with(b"PK\x03\x04"))
    });
    if name.is_some_and(|name| name.ends_with(SUFFIX.as_bytes())) { Confidence::Certain } else { Confidence::No }
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let archive = zip_folder(input.file()?.clone(), &options.context)?;
    let (mut arrays, mut flavour) = (Vec::new(), Options::default());
    // The first member's method stands for all.
    flavour.set(DEFLATE, input.file()?.read(8..10)? != [0, 0][..]);
    for key in keys(&*archive, "")? {
        let Some((name, file)) = key.strip_suffix(SUFFIX).zip(archive.file(&key)?) else {
            options.context.note(format!("the member `{key}` is not an array, and is left out"));
            flavour.set(UNREAD, "members that are not arrays");
            continue;
        };
        match Header::read(&*file, 0) {
            // A pickle does not stand in the way of the other arrays.
            Err(error) if error.kind() != ErrorKind::Refused => return Err(error.in_variable(name)),
            header => arrays.push((name.to_owned(), file, header)),
        }
    }
    let mut arrays = Arrays::new(arrays);
    arrays.flavour = flavour;
    Ok(Arc::new(arrays))
}

fn keys(archive: &dyn Folder, prefix: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in archive.list(prefix)? {
        let key = join_path(prefix, &entry.name);
        found.extend(if entry.is_folder { keys(archive, &key)? } else { vec![key] });
    }
    Ok(found)
}
