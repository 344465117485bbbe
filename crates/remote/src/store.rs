//! Reading from an object store, where a folder is a prefix that some key has.

use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::client::HttpError;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStoreExt};
use tabgrid_core::{Bytes, Content, Context, Entry, ErrorKind, Result, limits};

use crate::blob::{HEAD, RemoteBlob};
use crate::bucket::Bucket;
use crate::folder::RemoteFolder;
use crate::object::{Body, Object, Reply, Version, failure, found};
use crate::session::run;

pub async fn get(bucket: &Bucket, path: &Path, range: Option<Range<u64>>) -> Result<Reply> {
    let store = bucket.store().await?;
    let options = GetOptions { range: range.clone().map(Into::into), ..Default::default() };
    let (meta, bytes) = match store.get_opts(path, options).await {
        Ok(result) => {
            limits::check("an object", result.range.end - result.range.start, limits::CHUNK_BYTES)?;
            (result.meta.clone(), result.bytes().await.map_err(|error| bucket.explain(error))?)
        }
        // A range that starts past the end, as any of an empty object does, has no error of its own.
        Err(error @ object_store::Error::Generic { .. }) if !is_in_transport(&error) => {
            let is_past = |size| range.as_ref().is_some_and(|range| size <= range.start);
            let meta = store.head(path).await.ok().filter(|meta| is_past(meta.size));
            (meta.ok_or_else(|| bucket.explain(error))?, Bytes::new())
        }
        Err(error) => return Err(bucket.explain(error)),
    };
    let tag = meta.e_tag.unwrap_or_else(|| meta.last_modified.to_string());
    Ok(Reply { version: Version { size: meta.size, tag }, body: Body::Range(bytes), content_type: String::new() })
}

fn is_in_transport(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |link| link.source()).any(|link| link.is::<HttpError>())
}

pub fn has_keys_below(bucket: &Bucket, path: &Path, context: &Context) -> Result<bool> {
    let (bucket, path) = (bucket.clone(), path.clone());
    let first = run(context, async move {
        bucket.store().await?.list(Some(&path)).try_next().await.map_err(|error| bucket.explain(error))
    });
    Ok(found(first)?.flatten().is_some())
}

pub fn has_object(bucket: &Bucket, path: &Path, context: &Context) -> Result<bool> {
    let (bucket, path) = (bucket.clone(), path.clone());
    let head = async move { bucket.store().await?.head(&path).await.map_err(|error| bucket.explain(error)) };
    Ok(found(run(context, head))?.is_some())
}

/// Turns a refusal into "no". A key may be allowed to write where it may not look.
pub fn as_far_as_allowed(answer: Result<bool>) -> Result<bool> {
    answer.or_else(|error| if error.kind() == ErrorKind::Io(PermissionDenied) { Ok(false) } else { Err(error) })
}

pub fn exists(url: &str, context: &Context) -> Result<bool> {
    let (bucket, path) = Bucket::locate(url)?;
    let is_object = !path.is_root() && as_far_as_allowed(has_object(&bucket, &path, context))?;
    Ok(is_object || as_far_as_allowed(has_keys_below(&bucket, &path, context))?)
}

pub fn open(url: &str, context: &Context) -> Result<Content> {
    let (bucket, path) = Bucket::locate(url)?;
    let object = Object::Stored(bucket.clone(), path.clone());
    let folder = Content::Folder(Arc::new(RemoteFolder::new(object.clone(), context)));
    if url.ends_with('/') || path.is_root() {
        return Ok(folder);
    }
    match found(object.fetch_now(Some(0..HEAD), context))? {
        Some(reply) if reply.version.size > 0 => Ok(Content::File(RemoteBlob::of(object, reply, context))),
        // Some stores show a folder as an empty object.
        _ if as_far_as_allowed(has_keys_below(&bucket, &path, context))? => Ok(folder),
        Some(_) => Ok(Content::File(Arc::new(Bytes::new()))),
        None => Err(failure(NotFound, "there is no such object, and no key below it")),
    }
}

/// What is directly below `path`, over however many pages.
pub fn list(bucket: Bucket, path: Path, context: &Context) -> Result<Vec<Entry>> {
    run(context, async move {
        let listed = bucket.store().await?.list_with_delimiter(Some(&path)).await;
        let listed = listed.map_err(|error| bucket.explain(error))?;
        let folders = listed.common_prefixes.iter().map(|folder| (folder, true));
        let files = listed.objects.iter().map(|object| (&object.location, false));
        // A console marks a folder with an empty object of the folder's own name.
        let inside = folders.chain(files).filter(|(key, _)| **key != path);
        Ok(inside.filter_map(|(key, is_folder)| Some(Entry { name: key.filename()?.to_owned(), is_folder })).collect())
    })
}
