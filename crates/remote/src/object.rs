//! One remote file, on a web server or in a bucket, and what one request for it brings.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use object_store::path::Path;
use tabgrid_core::{Blob, Bytes, Context, Error, ErrorKind, Result};
use url::Url;

use crate::bucket::Bucket;
use crate::session::{run, session};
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
    /// Asks for `range`, which may pass the end, or for everything.
    pub async fn fetch(&self, range: Option<Range<u64>>, context: &Context) -> Result<Reply> {
        let _turn = session()?.requests.acquire().await;
        match self {
            Self::Web(url) => http::get(url, range, context).await,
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
