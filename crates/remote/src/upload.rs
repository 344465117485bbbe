//! Moves a finished output to an object store.
//!
//! One object appears whole or not at all. Many cannot, so a folder goes only where nothing is, its metadata goes
//! last, and a failure takes back what was sent.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStoreExt, PutMode, PutPayload};
use tabgrid_core::{Context, Error, Result};
use tabgrid_storage::already_exists;

use crate::bucket::{Bucket, key_path};
use crate::session::{REQUESTS, run};
use crate::store::{as_far_as_allowed, exists, has_keys_below, has_object};

/// A larger file goes in parts. S3 wants at least 5 MiB in each, and at most `MOST_PARTS` of them.
const PART: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;

fn not_in_one_step() -> Error {
    Error::refused("an object store cannot replace a folder, or make one in an object's place, in one step")
        .help("write to a new prefix, or delete what is there first")
}

pub fn check_replace(url: &str, context: &Context) -> Result<()> {
    let (bucket, key) = Bucket::locate(url)?;
    if as_far_as_allowed(has_keys_below(&bucket, &key, context))? { Err(not_in_one_step()) } else { Ok(()) }
}

pub fn upload(staged: &Path, url: &str, replace: bool, context: &Context) -> Result<()> {
    let (bucket, key) = Bucket::locate(url)?;
    let sender = Sender { bucket, context: context.clone() };
    if !staged.is_dir() {
        if key.is_root() {
            return Err(Error::usage("the URL names a bucket, and no key in it"));
        }
        let item = Item { file: staged.to_owned(), size: staged.metadata()?.len(), key };
        return context.pass("uploading", Some(item.size), || sender.send(vec![item], replace));
    }
    if exists(url, context)? {
        return Err(if replace { not_in_one_step() } else { already_exists() });
    }
    let waves = waves(staged, &key)?;
    let total = waves.iter().flatten().map(|item| item.size).sum();
    context.pass("uploading", Some(total), || sender.send_folder(waves))
}

#[derive(Clone)]
struct Item {
    file: PathBuf,
    size: u64,
    key: Key,
}

/// A folder's files in the order of sending: data, then metadata from the deepest up.
fn waves(folder: &Path, prefix: &Key) -> Result<Vec<Vec<Item>>> {
    let mut waves = BTreeMap::<usize, Vec<Item>>::new();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry.map_err(std::io::Error::from)?;
        if entry.file_type().is_file() {
            let name = entry.file_name().to_string_lossy();
            let is_metadata = name.starts_with(['.', '_']) || name.ends_with(".json");
            let inside = key_path(&entry.path().strip_prefix(folder).unwrap_or(folder).to_string_lossy())?;
            let key = prefix.parts().chain(inside.parts()).collect();
            let item = Item { file: entry.path().to_owned(), size: entry.path().metadata()?.len(), key };
            waves.entry(if is_metadata { entry.depth() } else { usize::MAX }).or_default().push(item);
        }
    }
    Ok(waves.into_values().rev().collect())
}

fn read(file: &Path, offset: u64, length: u64) -> Result<PutPayload> {
    let mut bytes = vec![0; length as usize];
    File::open(file)?.read_exact_at(&mut bytes, offset)?;
    Ok(bytes.into())
}

#[derive(Clone)]
struct Sender {
    bucket: Bucket,
    context: Context,
}

impl Sender {
    /// How many requests of `size` bytes the memory budget lets run at once.
    fn at_once(&self, size: u64) -> usize {
        (self.context.memory / 4).min(16 * PART).div_ceil(size.max(1)).clamp(1, REQUESTS as u64) as usize
    }

    /// For what must be seen through after the user has asked to stop.
    fn unstoppable(&self) -> Context {
        Context { stop: Arc::default(), ..self.context.clone() }
    }

    fn send_folder(&self, waves: Vec<Vec<Item>>) -> Result<()> {
        let sent = Arc::new(parking_lot::Mutex::new(Vec::new()));
        let result = waves.into_iter().try_for_each(|wave| self.send_noting(wave, false, &sent));
        if result.is_err() {
            let (bucket, keys) = (self.bucket.clone(), std::mem::take(&mut *sent.lock()));
            let take_back = async move {
                let deleted = bucket.store().await?.delete_stream(stream::iter(keys).map(Ok).boxed());
                deleted.map_ok(drop).try_collect::<()>().await.map_err(|error| bucket.explain(error))
            };
            if run(&self.unstoppable(), take_back).is_err() {
                self.context.note("some objects of the unfinished upload could not be deleted");
            }
        }
        result
    }

    fn send(&self, items: Vec<Item>, replace: bool) -> Result<()> {
        self.send_noting(items, replace, &Arc::default())
    }

    /// Adds the key of each object that arrives to `sent`.
    fn send_noting(&self, items: Vec<Item>, replace: bool, sent: &Arc<parking_lot::Mutex<Vec<Key>>>) -> Result<()> {
        let (small, large): (Vec<_>, Vec<_>) = items.into_iter().partition(|item| item.size <= PART);
        let at_once = self.at_once(small.iter().map(|item| item.size).max().unwrap_or(0));
        let (sender, noted) = (self.clone(), Arc::clone(sent));
        // A request that was abandoned might still land, so those under way are awaited after a failure.
        run(&self.unstoppable(), async move {
            let failure = std::sync::OnceLock::new();
            let put = |item: Item| {
                let (sender, noted, failure) = (&sender, &noted, &failure);
                async move {
                    if failure.get().is_none() {
                        match sender.put(&item, replace).await {
                            Ok(()) => noted.lock().push(item.key),
                            Err(error) => drop(failure.set(error)),
                        }
                    }
                }
            };
            stream::iter(small).for_each_concurrent(at_once, put).await;
            failure.into_inner().map_or(Ok(()), Err)
        })?;
        large.into_iter().try_for_each(|item| self.put_in_parts(&item, replace).map(|()| sent.lock().push(item.key)))
    }

    async fn put(&self, item: &Item, replace: bool) -> Result<()> {
        self.context.check()?;
        let mode = if replace { PutMode::Overwrite } else { PutMode::Create };
        let (store, bytes) = (self.bucket.store().await?, read(&item.file, 0, item.size)?);
        store.put_opts(&item.key, bytes, mode.into()).await.map_err(|error| self.bucket.explain(error))?;
        self.context.advance(item.size);
        Ok(())
    }

    fn put_in_parts(&self, item: &Item, replace: bool) -> Result<()> {
        let (sender, owned) = (self.clone(), item.clone());
        let (mut upload, sent) = run(&self.unstoppable(), async move {
            let store = sender.bucket.store().await?;
            let mut upload = store.put_multipart(&owned.key).await.map_err(|error| sender.bucket.explain(error))?;
            let sent = sender.put_parts(&owned, &mut *upload).await;
            Ok((upload, sent))
        })?;
        // Completing cannot be made conditional, so this is the last look.
        let ready = sent.and_then(|()| {
            match !replace && as_far_as_allowed(has_object(&self.bucket, &item.key, &self.context))? {
                true => Err(already_exists()),
                false => Ok(()),
            }
        });
        let bucket = self.bucket.clone();
        run(&self.unstoppable(), async move {
            let done = match ready {
                Ok(()) => upload.complete().await.map(drop).map_err(|error| bucket.explain(error)),
                failed => failed,
            };
            if done.is_err() {
                upload.abort().await.ok();
            }
            done
        })
    }

    async fn put_parts(&self, item: &Item, upload: &mut dyn MultipartUpload) -> Result<()> {
        let part = PART.max(item.size.div_ceil(MOST_PARTS));
        let mut running = stream::FuturesUnordered::new();
        for offset in (0..item.size).step_by(part as usize) {
            self.context.check()?;
            if running.len() >= self.at_once(part) {
                running.try_next().await.map_err(|error| self.bucket.explain(error))?;
            }
            let length = part.min(item.size - offset);
            running.push(upload.put_part(read(&item.file, offset, length)?));
            self.context.advance(length);
        }
        running.try_collect().await.map_err(|error| self.bucket.explain(error))
    }
}
