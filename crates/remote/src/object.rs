//! One remote file, on a web server or in a bucket, and what one request for it brings.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use object_store::path::Path;
use tabgrid_core::{Blob, Bytes, Context, Error, ErrorKind, Result};
use url::Url;

use crate::bucket::{Bucket, key_path};
use crate::session::{RETRIES, run, session};
use crate::{http, store};

#[derive(Clone)]
pub enum Object {
    Web(Url),
    Stored(Bucket, Path),
}

/// What tells one state of an object from the next.
#[derive(Clone, PartialEq, Eq)]
pub struct Version {
    pub size: u64,
    /// Its entity tag, or else the time of its last change, or else nothing.
    pub tag: String,
}

pub struct Reply {
    pub version: Version,
    pub body: Body,
    pub content_type: String,
}

pub enum Body {
    /// The range that was asked for, or a start of it that is not empty.
    Range(Bytes),
    Whole(Arc<dyn Blob>),
}

impl Reply {
    /// Up to `length` bytes from the start of the body.
    pub fn start(&self, length: u64) -> Result<Bytes> {
        let body: &dyn Blob = match &self.body {
            Body::Range(bytes) => bytes,
            Body::Whole(whole) => &**whole,
        };
        body.read(0..length.min(body.size()))
    }
}

impl Object {
    /// The object at `key` below this prefix. A URL's query stays, since it may hold the token for all of them.
    pub fn below(&self, key: &str) -> Result<Self> {
        tabgrid_storage::check_key(key)?;
        Ok(match self.clone() {
            Self::Web(mut url) => {
                let segments = url.path_segments_mut().map_err(|()| Error::usage("the URL has no path"));
                segments?.pop_if_empty().extend(key.split('/'));
                Self::Web(url)
            }
            Self::Stored(bucket, path) => Self::Stored(bucket, path.parts().chain(key_path(key)?.parts()).collect()),
        })
    }

    /// Asks for `range`, which may pass the end, or for everything.
    pub async fn fetch(&self, range: Option<Range<u64>>, context: &Context) -> Result<Reply> {
        let _turn = session()?.requests.acquire().await;
        match self {
            Self::Web(url) => http::get(url, range, RETRIES, context).await,
            Self::Stored(bucket, path) => store::get(bucket, path, range).await,
        }
    }

    pub fn fetch_now(&self, range: Option<Range<u64>>, context: &Context) -> Result<Reply> {
        let (object, inner) = (self.clone(), context.clone());
        run(context, async move { object.fetch(range, &inner).await })
    }
}

pub fn failure(kind: io::ErrorKind, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io(kind), cause)
}

/// Turns "there is no such object", and no other failure, into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

/// The innermost cause of a client's error. The outer ones quote the URL, with any secret in it.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let text = std::iter::successors(Some(error), |link| link.source()).last().unwrap_or(error).to_string();
    let word = |word: &str| match word.find("http").filter(|_| word.contains("://")) {
        Some(start) => tabgrid_storage::display_name(&word[start..]),
        None => word.to_owned(),
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_a_path_below_the_prefix() {
        let prefix = Object::Web("http://127.0.0.1/a.zarr/?token=1".parse().unwrap());
        let Ok(Object::Web(url)) = prefix.below("a b?#/%2e%2e/..\\0") else { panic!() };
        assert_eq!(url.as_str(), "http://127.0.0.1/a.zarr/a%20b%3F%23/%252e%252e/..%5C0?token=1");
        assert!(prefix.below("../other").is_err());
    }
}
