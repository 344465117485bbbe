//! Finding the store in an input.

use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Confidence, Content, Context, Entry, Error, Folder, Input, Probe, Result, join_path};
use tabgrid_storage::zip_folder;

use crate::metadata::hierarchy::MARKERS;

pub fn sniff(probe: &Probe<'_>) -> Confidence {
    let found = match &probe.input.content {
        Content::Folder(folder) => is_store(&**folder),
        Content::File(file) if probe.head.starts_with(b"PK\x03\x04") => {
            let names_a_marker =
                |bytes: &[u8]| MARKERS.iter().any(|name| memchr::memmem::find(bytes, name.as_bytes()).is_some());
            // An archive names its first members at its start, and its last ones at its end.
            let tail = || file.read(file.size().saturating_sub(1 << 16)..file.size());
            let is_named_so = probe.input.name.to_lowercase().ends_with(".zarr.zip");
            let looks_so = is_named_so || names_a_marker(probe.head) || tail().is_ok_and(|tail| names_a_marker(&tail));
            return match probe.extension {
                _ if looks_so => Confidence::Likely,
                "zip" => Confidence::Maybe,
                _ => Confidence::No,
            };
        }
        _ => false,
    };
    if found { Confidence::Certain } else { Confidence::No }
}

fn is_store(folder: &dyn Folder) -> bool {
    MARKERS.iter().any(|name| matches!(folder.file(name), Ok(Some(_))))
}

pub fn open(input: &Input, context: &Context) -> Result<Arc<dyn Folder>> {
    match &input.content {
        Content::Folder(folder) => Ok(folder.clone()),
        Content::File(file) => {
            let archive = zip_folder(file.clone(), context)?;
            if is_store(&*archive) {
                return Ok(archive);
            }
            // Zipping a store's folder puts everything under that folder's name.
            let inside = |entry: Entry| Inside { archive: archive.clone(), name: entry.name };
            let mut stores = archive.list("")?.into_iter().map(inside).filter(|inside| is_store(inside));
            match (stores.next(), stores.next()) {
                (Some(only), None) => Ok(Arc::new(only)),
                _ => Err(Error::refused("the archive does not hold exactly one Zarr store").help("unpack it first")),
            }
        }
        Content::Service(_) => Err(Error::usage("a Zarr store is a folder or a zip archive")),
    }
}

/// One folder of an archive.
struct Inside {
    archive: Arc<dyn Folder>,
    name: String,
}

impl Folder for Inside {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        self.archive.file(&join_path(&self.name, key))
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        self.archive.list(&join_path(&self.name, prefix))
    }

    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.archive.get(&join_path(&self.name, key))
    }

    fn is_remote(&self) -> bool {
        self.archive.is_remote()
    }
}
