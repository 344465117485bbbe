//! Turns what the user typed, a path, `-` or a URL, into an input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use tabgrid_core::{Blob, Content, Context, Error, Input, Result, ResultExt};

use crate::edit::lock::Glance;
use crate::edit::recover;
use crate::edit::target::Target;
use crate::read::file::Stamp;
use crate::read::folder::LocalFolder;
use crate::read::lease::Lease;
use crate::{TempFile, disk};

/// Serves some kinds of URL. Submit it with `inventory::submit!`.
pub struct Scheme {
    /// Lower case, without `://`.
    pub names: &'static [&'static str],
    pub open: fn(&str, &Context) -> Result<Content>,
    pub exists: fn(&str, &Context) -> Result<bool>,
    /// `None` where URLs can only be read.
    pub uploader: Option<Uploader>,
}

/// Writes to URLs.
#[derive(Clone, Copy)]
pub struct Uploader {
    /// Refuses, before any work is done, to replace what could not be replaced safely.
    pub check_replace: fn(&str, &Context) -> Result<()>,
    /// Copies a local file or folder to a URL, replacing what is there only if the flag is set.
    pub upload: fn(&Path, &str, bool, &Context) -> Result<()>,
}

inventory::collect!(Scheme);

fn scheme_name(location: &str) -> Option<&str> {
    let (name, _) = location.split_once("://")?;
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte));
    is_name.then_some(name)
}

pub fn is_url(location: &str) -> bool {
    scheme_name(location).is_some()
}

pub fn scheme_of(url: &str) -> Result<&'static Scheme> {
    let name = scheme_name(url).unwrap_or_default().to_lowercase();
    let all = inventory::iter::<Scheme>;
    inventory::iter::<Scheme>().find(|scheme| scheme.names.contains(&name.as_str())).ok_or_else(|| {
        let mut known: Vec<_> = all.into_iter().flat_map(|scheme| scheme.names).copied().collect();
        known.sort_unstable();
        Error::usage(format!("this build cannot open `{name}://` URLs")).help(if known.is_empty() {
            "build it with the `remote` cargo feature".to_owned()
        } else {
            format!("it knows: {}", known.join(", "))
        })
    })
}

/// The location as messages show it. A URL loses its user, password and query, where secrets travel.
pub fn display_name(location: &str) -> String {
    let Some(scheme) = scheme_name(location) else { return location.to_owned() };
    let rest = &location[scheme.len() + "://".len()..];
    let host_start = if url::Url::parse(location).is_ok() {
        rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())].rfind('@')
    } else {
        // An unescaped password may hold any of those marks.
        rest.rfind('@')
    };
    let rest = &rest[host_start.map_or(0, |at| at + 1)..];
    format!("{scheme}://{}", &rest[..rest.find(['?', '#']).unwrap_or(rest.len())])
}

pub fn exists(location: &str, context: &Context) -> Result<bool> {
    if is_url(location) {
        return scheme_of(location)
            .and_then(|scheme| (scheme.exists)(location, context))
            .in_file(display_name(location));
    }
    if location == "-" {
        return Ok(true);
    }
    Ok(disk::found(fs::metadata(location)).in_file(location)?.is_some())
}

/// Opens a file, folder, pipe or URL.
///
/// A local path is opened between edits: this waits for an editor, and undoes what a killed one left. Editors
/// in other processes wait while it is being read, but not while the handle is idle. A read that an edit has
/// overtaken fails with `ErrorKind::Io(ResourceBusy)`.
pub fn open(location: &str, context: &Context) -> Result<Input> {
    let name = display_name(location);
    let content = match location {
        "-" => spool(io::stdin().lock(), context).map(Content::File),
        url if is_url(url) => scheme_of(url).and_then(|scheme| (scheme.open)(url, context)),
        path => open_local(Path::new(path), context),
    };
    Ok(Input { content: content.in_file(&name)?, name })
}

fn open_local(path: &Path, context: &Context) -> Result<Content> {
    loop {
        let file = File::open(path).or_else(|error| {
            // A killed run may have left staging here, and in it the data that it was replacing.
            recover::clean_up(path, context).ok();
            File::open(path).map_err(|_| error)
        })?;
        let metadata = file.metadata()?;
        // `/dev/stdin` may lead to a file that has no name.
        let is_nameless = metadata.nlink() == 0 && disk::names(path, &file)?;
        if is_nameless || !(metadata.is_dir() || metadata.is_file()) {
            return spool(file, context).map(Content::File);
        }
        let file = Arc::new(file);
        let glance = Glance::take(&file, path, context)?;
        if !disk::names(path, &file)? {
            continue;
        }
        let target = Target::resolve(path, metadata.is_dir())?;
        let before = Stamp::of(&file.metadata()?);
        let past = recover::before_reading(&target, glance.is_between_edits(), context)?;
        let metadata = file.metadata()?;
        // Another thread's commit may have begun since its journal was looked for.
        if !glance.is_between_edits() && Stamp::of(&metadata) != before {
            context.check()?;
            continue;
        }
        let content = if metadata.is_dir() {
            Content::Folder(Arc::new(LocalFolder::new(target.path, &metadata, past)))
        } else {
            Content::File(past.rewind_target(Arc::clone(&file), target.path, &metadata)?)
        };
        return Ok(Lease::cover(content, &file, disk::identity(&metadata), glance));
    }
}

/// Copies a pipe to a temporary file, which can be read by position and more than once.
pub fn spool(mut pipe: impl Read, context: &Context) -> Result<Arc<dyn Blob>> {
    let copy = TempFile::create(context)?;
    let mut buffer = vec![0; disk::PIECE as usize];
    loop {
        context.check()?;
        match pipe.read(&mut buffer) {
            Ok(0) => return Ok(Arc::new(copy)),
            Ok(length) => drop(copy.append(&buffer[..length])?),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Refuses a key that would reach outside its folder.
pub fn check_key(key: &str) -> Result<()> {
    if key.starts_with('/') || key.contains('\0') || key.split('/').any(|name| name == "..") {
        return Err(Error::refused(format!("the name `{}` reaches outside its folder", key.escape_debug())));
    }
    Ok(())
}
