//! What an `http(s)://` URL stands for: a file, the prefix of a store, or a service.
//!
//! HTTP cannot say that a URL is a folder. So where the URL itself gives no file, a few names that mark a store or
//! a service are tried, all at once.

use std::io::ErrorKind::{ConnectionAborted, TimedOut, Unsupported};
use std::sync::Arc;

use tabgrid_core::{Blob, Bytes, Content, Context, Entry, Error, ErrorKind, Folder, Result};
use url::Url;

use crate::blob::{HEAD, RemoteBlob, get_whole, open_member};
use crate::object::{Body, Object, Reply, failure, found};
use crate::session::run;

/// JSON documents, one of which is at the top of every Zarr store.
const STORE_MARKS: [&str; 4] = ["zarr.json", ".zmetadata", ".zgroup", ".zarray"];

fn parse(location: &str) -> Result<Url> {
    Url::parse(location).map_err(|why| Error::usage(format!("the URL is malformed: {why}")))
}

pub fn open(location: &str, context: &Context) -> Result<Content> {
    let url = parse(location)?;
    let object = Object::Web(url.clone());
    let no_file = match object.fetch_now(Some(0..HEAD), context) {
        Ok(reply) if is_page(&reply)? => {
            Error::refused("the server sent a web page, not data").help("use the link that downloads the file itself")
        }
        Ok(reply) => return Ok(Content::File(RemoteBlob::of(object, reply, context))),
        Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Io(ConnectionAborted | TimedOut)) => {
            return Err(error);
        }
        Err(error) => error,
    };
    let folder = WebFolder { url: url.clone(), context: context.clone() };
    let mut marks = STORE_MARKS.iter().map(|name| Ok((folder.object(name)?, "{"))).collect::<Result<Vec<_>>>()?;
    let mut description = url;
    description.set_path(&format!("{}.dds", description.path()));
    description.set_query(None);
    marks.push((Object::Web(description), "dataset"));
    match first_present(marks, context)? {
        Some(index) if index < STORE_MARKS.len() => Ok(Content::Folder(Arc::new(folder))),
        Some(_) => Ok(Content::Service(location.to_owned())),
        None => Err(no_file),
    }
}

/// Whether the reply is a listing, a form or a complaint. Some servers label data as HTML too.
fn is_page(reply: &Reply) -> Result<bool> {
    let start = reply.start(1024)?;
    let start = start.trim_ascii_start();
    Ok((reply.content_type.starts_with("text/html") && start.starts_with(b"<")) || start.starts_with(b"Error {"))
}

/// The position of the first object to answer that exists and starts with its text, in any letter case.
fn first_present(marks: Vec<(Object, &'static str)>, context: &Context) -> Result<Option<usize>> {
    use futures::stream::{FuturesUnordered, StreamExt};
    let inner = context.clone();
    run(context, async move {
        let mut answers = FuturesUnordered::new();
        for (index, (object, text)) in marks.iter().enumerate() {
            let context = &inner;
            answers.push(async move {
                let start = object.fetch(Some(0..256), context).await.ok()?.start(256).ok()?;
                start.trim_ascii_start().to_ascii_lowercase().starts_with(text.as_bytes()).then_some(index)
            });
        }
        while let Some(answer) = answers.next().await {
            if answer.is_some() {
                return Ok(answer);
            }
        }
        Ok(None)
    })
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

struct WebFolder {
    url: Url,
    context: Context,
}

impl WebFolder {
    /// The query stays, since it may hold the token for the whole prefix.
    fn object(&self, key: &str) -> Result<Object> {
        tabgrid_storage::check_key(key)?;
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map_err(|()| Error::usage("the URL has no path"))?
            .pop_if_empty()
            .extend(key.split('/'));
        Ok(Object::Web(url))
    }
}

impl Folder for WebFolder {
    fn file(&self, key: &str) -> Result<Option<Arc<dyn Blob>>> {
        open_member(self.object(key)?, &self.context).map_err(|error| error.at(format!("`{key}`")))
    }

    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        get_whole(&self.object(key)?, &self.context).map_err(|error| error.at(format!("`{key}`")))
    }

    fn list(&self, _prefix: &str) -> Result<Vec<Entry>> {
        Err(failure(Unsupported, "a web server cannot list a folder"))
    }

    fn is_remote(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_a_path_below_the_prefix() {
        let url = parse("http://127.0.0.1/a.zarr/?token=1").unwrap();
        let folder = WebFolder { url, context: Context::with_memory(1 << 20) };
        let Ok(Object::Web(url)) = folder.object("a b?#/%2e%2e/..\\0") else { panic!() };
        assert_eq!(url.as_str(), "http://127.0.0.1/a.zarr/a%20b%3F%23/%252e%252e/..%5C0?token=1");
        assert!(folder.object("../other").is_err());
    }
}
