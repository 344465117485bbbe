//! A prefix on a web server or in a bucket, as a folder.

use std::collections::HashMap;
use std::io::ErrorKind::Unsupported;
use std::sync::Arc;

use parking_lot::Mutex;
use tabgrid_core::{Blob, Bytes, Context, Entry, Error, Folder, Result, limits};

use crate::blob::{HEAD, RemoteBlob};
use crate::object::{Object, failure, found};
use crate::store;

/// Recognising a store and reading it ask for the same few names at the top, so this many are kept.
const KEPT: usize = 8;
/// A file further down is mostly a shard, which is read from its end.
const MEMBER_HEAD: u64 = 4096;

pub struct RemoteFolder {
    prefix: Object,
    top: Mutex<HashMap<String, Option<Arc<dyn Blob>>>>,
    context: Context,
}

impl RemoteFolder {
    pub fn new(prefix: Object, context: &Context) -> Self {
        Self { prefix, top: Mutex::default(), context: context.clone() }
    }

    /// Notes what a name at the top was found to be.
    pub fn keep(&self, name: &str, file: Option<Arc<dyn Blob>>) {
        let mut top = self.top.lock();
        if top.len() < KEPT {
            top.insert(name.to_owned(), file);
        }
    }

    fn kept(&self, key: &str) -> Option<Option<Arc<dyn Blob>>> {
        self.top.lock().get(key).cloned()
    }

    fn fetch(&self, key: &str, head: Option<u64>) -> Result<Option<Arc<dyn Blob>>> {
        let object = self.prefix.below(key)?;
        let reply = found(object.fetch_now(head.map(|head| 0..head), &self.context)).map_err(|error| at(error, key))?;
        Ok(reply.map(|reply| RemoteBlob::of(object, reply, &self.context)))
    }
}

fn at(error: Error, key: &str) -> Error {
    error.at(format!("`{key}`"))
}

impl Folder for RemoteFolder {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        match self.kept(key) {
            Some(file) => Ok(file),
            None if key.contains('/') => self.fetch(key, Some(MEMBER_HEAD)),
            None => self.fetch(key, Some(HEAD)).inspect(|file| self.keep(key, file.clone())),
        }
    }

    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(file) = self.kept(key).map_or_else(|| self.fetch(key, None), Ok)? else { return Ok(None) };
        limits::check("an object", file.size(), limits::CHUNK_BYTES)?;
        file.read(0..file.size()).map(Some).map_err(|error| at(error, key))
    }

    fn list(&self, prefix: &str) -> Result<Vec<Entry>> {
        match self.prefix.below(prefix)? {
            Object::Web(_) => Err(failure(Unsupported, "a web server cannot list a folder")),
            Object::Stored(bucket, path) => store::list(bucket, path, &self.context),
        }
    }

    fn is_remote(&self) -> bool {
        true
    }
}
