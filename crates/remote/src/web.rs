//! What an `http(s)://` URL stands for: a file, the prefix of a store, or a service.
//!
//! HTTP cannot say that a URL is a folder. So where the URL itself gives no file, a few names that mark a store or
//! a service are tried, all at once.

use std::io;
use std::io::ErrorKind::{ConnectionAborted, Other, TimedOut};
use std::sync::Arc;

use futures::stream::{FuturesUnordered, StreamExt};
use tabgrid_core::{Blob, Content, Context, Error, ErrorKind, Result};
use url::Url;

use crate::blob::{HEAD, RemoteBlob};
use crate::folder::RemoteFolder;
use crate::http;
use crate::object::{Body, Object, Reply, found};
use crate::session::{RETRIES, run};

/// JSON documents, one of which is at the top of every Zarr store.
const STORE_MARKS: [&str; 4] = ["zarr.json", ".zmetadata", ".zgroup", ".zarray"];

fn parse(location: &str) -> Result<Url> {
    Url::parse(location).map_err(|why| Error::usage(format!("the URL is malformed: {why}")))
}

pub fn open(location: &str, context: &Context) -> Result<Content> {
    let url = parse(location)?;
    let ask = |retries| {
        let (asked, inner) = (url.clone(), context.clone());
        let reply = run(context, async move { http::get(&asked, Some(0..HEAD), retries, &inner).await })?;
        if is_page(&reply)? {
            return Err(
                Error::refused("the server sent a web page, not data").help("use the link that downloads the file")
            );
        }
        Ok(Content::File(RemoteBlob::of(Object::Web(url.clone()), reply, context)))
    };
    let has = |result: &Result<Content>, kinds: &[io::ErrorKind]| {
        result.as_ref().is_err_and(|error| kinds.iter().any(|&kind| error.kind() == ErrorKind::Io(kind)))
    };
    // Asking the likelier first saves a round trip.
    if [".zarr", ".zarr/"].iter().any(|ending| url.path().ends_with(ending))
        && let Some(store) = store_or_service(&url, context)?
    {
        return Ok(store);
    }
    // Some services answer their bare URL with status 500, which is not worth waiting out.
    let mut file = ask(0);
    if has(&file, &[ConnectionAborted, TimedOut]) {
        file = ask(RETRIES);
    }
    if file.is_ok() || has(&file, &[ConnectionAborted, TimedOut]) {
        return file;
    }
    match store_or_service(&url, context)? {
        Some(content) => Ok(content),
        None if has(&file, &[Other]) => ask(RETRIES),
        None => file,
    }
}

fn store_or_service(url: &Url, context: &Context) -> Result<Option<Content>> {
    let prefix = Object::Web(url.clone());
    let mut marks =
        STORE_MARKS.iter().map(|name| Ok((Some(*name), prefix.below(name)?))).collect::<Result<Vec<_>>>()?;
    let mut description = url.clone();
    description.set_path(&format!("{}.dds", url.path()));
    description.set_query(None);
    marks.push((None, Object::Web(description)));

    let (folder, service, inner) = (RemoteFolder::new(prefix, context), url.to_string(), context.clone());
    run(context, async move {
        let mut answers = FuturesUnordered::new();
        for (name, object) in marks {
            let context = inner.clone();
            answers.push(async move { (name, found(object.fetch(Some(0..HEAD), &context).await), object) });
        }
        while let Some(answer) = answers.next().await {
            match answer {
                (Some(name), Ok(None), _) => folder.keep(name, None),
                (Some(name), Ok(Some(reply)), object) if starts_with(&reply, "{")? => {
                    folder.keep(name, Some(RemoteBlob::of(object, reply, &inner)));
                    return Ok(Some(Content::Folder(Arc::new(folder))));
                }
                (None, Ok(Some(reply)), _) if starts_with(&reply, "dataset")? => {
                    return Ok(Some(Content::Service(service)));
                }
                _ => {}
            }
        }
        Ok(None)
    })
}

/// Whether the body starts with `text`, but for spaces and letter case.
fn starts_with(reply: &Reply, text: &str) -> Result<bool> {
    Ok(reply.start(1024)?.trim_ascii_start().to_ascii_lowercase().starts_with(text.as_bytes()))
}

/// Whether the reply is a listing, a form or a complaint. Some servers label data as HTML too.
fn is_page(reply: &Reply) -> Result<bool> {
    Ok((reply.content_type.starts_with("text/html") && starts_with(reply, "<")?) || starts_with(reply, "error {")?)
}

/// Opens `dap2://` as a service over https, and `dap2+http://` as one over http.
pub fn open_service(location: &str, _: &Context) -> Result<Content> {
    let (scheme, rest) = location.split_once("://").unwrap_or_default();
    Ok(Content::Service(format!("{}://{rest}", scheme.split_once('+').map_or("https", |(_, carrier)| carrier))))
}

pub fn exists(location: &str, context: &Context) -> Result<bool> {
    Ok(found(open(location, context))?.is_some())
}

/// The whole answer to a GET, in memory or in a temporary file.
pub fn download(url: &Url, context: &Context) -> Result<Arc<dyn Blob>> {
    Ok(match Object::Web(url.clone()).fetch_now(None, context)?.body {
        Body::Whole(whole) => whole,
        Body::Range(bytes) => Arc::new(bytes),
    })
}
