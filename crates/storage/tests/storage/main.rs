//! The crate through its public interface, on real files.

#![cfg(test)]

mod edits;
mod inputs;
mod limits;
mod outputs;
mod turns;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Content, Context, Folder, Observer};

/// Every name below a folder, with its bytes. A folder has none.
type Tree = BTreeMap<String, Option<Vec<u8>>>;

/// A folder to work in, which is also the temporary folder.
struct Place {
    folder: tempfile::TempDir,
    context: Context,
    notes: Arc<Notes>,
}

#[derive(Default)]
struct Notes(Mutex<String>);

impl Observer for Notes {
    fn note(&self, text: &str) {
        self.0.lock().push_str(text);
    }
}

impl Place {
    fn with(files: &[(&str, &[u8])]) -> Self {
        // Syncs cost nothing in memory, and these tests make thousands.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let notes = Arc::new(Notes::default());
        let context =
            Context { temp_dir: folder.path().into(), observer: Some(notes.clone()), ..Context::with_memory(64 << 10) };
        for (name, bytes) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        Self { folder, context, notes }
    }

    fn root(&self) -> &Path {
        self.folder.path()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    fn location(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    fn open(&self, name: &str) -> Content {
        tabgrid_storage::open(&self.location(name), &self.context).unwrap().content
    }

    fn file(&self, name: &str) -> Arc<dyn Blob> {
        let Content::File(file) = self.open(name) else { panic!("{name} is no file") };
        file
    }

    fn folder(&self, name: &str) -> Arc<dyn Folder> {
        let Content::Folder(folder) = self.open(name) else { panic!("{name} is no folder") };
        folder
    }

    fn tree(&self) -> Tree {
        let entries = walkdir::WalkDir::new(self.root()).min_depth(1).into_iter().map(Result::unwrap);
        let name = |path: &Path| path.strip_prefix(self.root()).unwrap().to_str().unwrap().to_owned();
        entries.map(|entry| (name(entry.path()), fs::read(entry.path()).ok())).collect()
    }

    fn names(&self) -> Vec<String> {
        self.tree().into_keys().collect()
    }
}

fn all(blob: &dyn Blob) -> Vec<u8> {
    blob.read(0..blob.size()).unwrap().to_vec()
}

/// Bytes that are never zero and differ from page to page.
fn pattern(length: usize, seed: usize) -> Vec<u8> {
    (0..length).map(|index| ((index * 7 + seed * 13) % 251 + 1) as u8).collect()
}
