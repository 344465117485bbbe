//! One HTTP GET, with ranges (RFC 9110, section 14) and retries.

use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, ETAG, LAST_MODIFIED, RANGE, RETRY_AFTER};
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode};
use tabgrid_core::{Blob, Bytes, Context, Error, Result};
use tabgrid_storage::Spool;
use url::Url;

use crate::object::{Body, Reply, Version, failure, root_cause};
use crate::session::{CONNECT_TIMEOUT, FIRST_PAUSE, SILENCE_TIMEOUT, session};

const REDIRECTS: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A failed try, and whether another could go better.
enum Failed {
    Finally(Error),
    /// With the pause that the server asked for, or none.
    ForNow(Error, Duration),
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self::Finally(error)
    }
}

impl From<reqwest::Error> for Failed {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_timeout() { ErrorKind::TimedOut } else { ErrorKind::ConnectionAborted };
        let is_final = error.is_redirect() || error.is_builder();
        let error = failure(kind, format!("the request failed: {}", root_cause(&error.without_url())));
        if is_final { Self::Finally(error) } else { Self::ForNow(error, Duration::ZERO) }
    }
}

fn new_client() -> Result<Client> {
    let redirects = Policy::custom(|attempt| {
        if attempt.previous().len() > REDIRECTS {
            attempt.error("too many redirects")
        } else if attempt.url().scheme() != "https" && attempt.previous().iter().any(|url| url.scheme() == "https") {
            attempt.error("a redirect leads from https to an unencrypted URL")
        } else {
            attempt.follow()
        }
    });
    Client::builder()
        .user_agent(concat!("tabgrid/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .redirect(redirects)
        // It would pass a signed URL on to the next host.
        .referer(false)
        // Several connections carry more than the streams of one.
        .http1_only()
        .build()
        .map_err(|error| failure(ErrorKind::Other, format!("cannot set up HTTP: {}", root_cause(&error))))
}

pub async fn get(url: &Url, range: Option<Range<u64>>, most_retries: u32, context: &Context) -> Result<Reply> {
    let client = session()?.web_client.get_or_init(new_client).as_ref().map_err(Clone::clone)?;
    let mut retries = 0;
    loop {
        match try_get(client, url, range.as_ref(), context).await {
            Ok(reply) => return Ok(reply),
            Err(Failed::ForNow(_, asked)) if retries < most_retries => {
                // Clients that failed together should not come back together.
                let jitter = 0.5 + (RandomState::new().hash_one(retries) % 1000) as f64 / 1000.0;
                tokio::time::sleep((FIRST_PAUSE * 2u32.pow(retries)).mul_f64(jitter).max(asked.min(LONGEST_PAUSE)))
                    .await;
                retries += 1;
            }
            Err(Failed::ForNow(error, _) | Failed::Finally(error)) => return Err(error),
        }
    }
}

fn header(response: &Response, name: reqwest::header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

async fn try_get(client: &Client, url: &Url, range: Option<&Range<u64>>, context: &Context) -> Result<Reply, Failed> {
    let mut request = client.get(url.clone()).header(ACCEPT_ENCODING, "identity");
    if let Some(range) = range {
        request = request.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
    }
    let response = request.send().await?;
    let tag = header(&response, ETAG).or(header(&response, LAST_MODIFIED)).unwrap_or_default();
    let tag = tag.trim_start_matches("W/").to_owned();
    let content_type = header(&response, CONTENT_TYPE).unwrap_or_default().to_lowercase();
    let content_range = header(&response, CONTENT_RANGE).and_then(|text| text.strip_prefix("bytes ")?.split_once('/'));
    let (span, size) = content_range.map_or((None, None), |(span, size)| (parse_span(span), size.parse().ok()));
    let (size, body) = match (response.status(), range, size) {
        (StatusCode::OK, ..) => {
            let whole = read_whole(response, context).await?;
            (whole.size(), Body::Whole(whole))
        }
        (StatusCode::PARTIAL_CONTENT, Some(range), Some(size)) => {
            let span = span.filter(|span| span.start == range.start && span.end <= range.end.min(size));
            let span = span.ok_or_else(|| Error::damaged("the server sent other bytes than were asked for"))?;
            (size, Body::Range(read_exactly(response, (span.end - span.start) as usize).await?))
        }
        (StatusCode::RANGE_NOT_SATISFIABLE, Some(range), Some(size)) if size <= range.start => {
            (size, Body::Range(Bytes::new()))
        }
        // Ranges are of no use without the size.
        (StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE, Some(_), _) => {
            return Box::pin(try_get(client, url, None, context)).await;
        }
        _ => return Err(refusal(&response)),
    };
    Ok(Reply { version: Version { size, tag }, body, content_type })
}

fn parse_span(text: &str) -> Option<Range<u64>> {
    let (first, last) = text.split_once('-')?;
    Some(first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?).filter(|span| !span.is_empty())
}

async fn read_whole(mut response: Response, context: &Context) -> Result<Arc<dyn Blob>, Failed> {
    let whole = Spool::new(context.part_bytes(), context);
    while let Some(chunk) = response.chunk().await? {
        whole.append(&chunk)?;
    }
    Ok(Arc::new(whole))
}

async fn read_exactly(mut response: Response, length: usize) -> Result<Bytes, Failed> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() <= length
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    if bytes.len() != length {
        let error = failure(ErrorKind::ConnectionAborted, "the server's answer has the wrong length");
        return Err(Failed::ForNow(error, Duration::ZERO));
    }
    Ok(bytes.into())
}

fn refusal(response: &Response) -> Failed {
    let status = response.status();
    let error = |kind| failure(kind, format!("the server answered {status}"));
    let asked = Duration::from_secs(header(response, RETRY_AFTER).and_then(|text| text.parse().ok()).unwrap_or(0));
    match status.as_u16() {
        404 | 410 => Failed::Finally(error(ErrorKind::NotFound)),
        401 | 403 => Failed::Finally(error(ErrorKind::PermissionDenied)),
        408 | 429 | 502..=504 => Failed::ForNow(error(ErrorKind::ConnectionAborted), asked),
        500 => Failed::ForNow(error(ErrorKind::Other), asked),
        _ => Failed::Finally(error(ErrorKind::Other)),
    }
}
