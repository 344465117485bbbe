//! Which format an input is in: by its bytes first, then by its extension.

use std::io::Read;

use tabgrid_core::{Confidence, Content, Error, Input, Probe, Registration, Result, format_named, formats, inventory};
use tabgrid_storage::{Packing, unpacked};

const HEAD_BYTES: u64 = 8192;

/// A format that this build was made without. Submit it with `inventory::submit!`.
pub struct LeftOut {
    /// The cargo feature that brings it in.
    pub feature: &'static str,
    /// Its names and extensions.
    pub names: &'static [&'static str],
    pub magic: &'static [&'static [u8]],
}

inventory::collect!(LeftOut);

fn left_out(matches: impl Fn(&LeftOut) -> bool) -> Option<Error> {
    let missing = inventory::iter::<LeftOut>().filter(|format| matches(format)).min_by_key(|format| format.feature)?;
    let error = Error::refused(format!("this build of tabgrid has no {} support", missing.feature));
    Some(error.help(format!("build it with the cargo feature `{}`", missing.feature)))
}

/// The format that `--from` or `--to` names.
pub fn named_format(name: &str) -> Result<&'static Registration> {
    format_named(name)
        .map_err(|error| left_out(|format| format.names.contains(&name.to_lowercase().as_str())).unwrap_or(error))
}

fn extension(name: &str) -> String {
    let path = if tabgrid_storage::is_url(name) { name.split(['?', '#']).next().unwrap_or(name) } else { name };
    let file = path.trim_end_matches('/').rsplit('/').next().unwrap_or(path).to_lowercase();
    let mut endings = file.split('.').skip(1).collect::<Vec<_>>();
    if Packing::of_name(&file).is_some() {
        endings.pop();
    }
    endings.pop().unwrap_or_default().to_owned()
}

/// The format that the extension of a path stands for, if any.
pub fn format_of_name(name: &str) -> Result<Option<&'static Registration>> {
    let extension = extension(name);
    match formats().iter().find(|format| format.extensions.contains(&extension.as_str())) {
        Some(format) => Ok(Some(format)),
        None => left_out(|format| format.names.contains(&extension.as_str())).map_or(Ok(None), Err),
    }
}

fn head_of(input: &Input) -> Result<Vec<u8>> {
    let Content::File(blob) = &input.content else { return Ok(Vec::new()) };
    let mut head = blob.read(0..blob.size().min(HEAD_BYTES))?.to_vec();
    if Packing::of_bytes(&head).is_some() {
        head.clear();
        unpacked(blob.clone())?.take(HEAD_BYTES).read_to_end(&mut head)?;
    }
    Ok(head)
}

/// The format of `input`; `None` for a folder or file that no format claims.
pub(crate) fn detect(input: &Input) -> Result<Option<&'static Registration>> {
    let (head, extension) = (head_of(input)?, extension(&input.name));
    let probe = Probe { input, head: &head, extension: &extension };
    let is_folder = matches!(input.content, Content::Folder(_));
    let named = |format: &Registration| format.extensions.contains(&extension.as_str());
    // The usual case, asked first because some formats read more of a file to recognise it.
    if let Some(format) =
        formats().iter().find(|format| named(format) && format.recognises(&probe) == Confidence::Certain)
    {
        return Ok(Some(format));
    }
    let rank = |format: &Registration| match (format.recognises(&probe), named(format) && !is_folder) {
        (Confidence::No, false) => None,
        (Confidence::No | Confidence::Maybe, true) => Some((Confidence::Maybe, true)),
        ranked => Some(ranked),
    };
    let best = formats().iter().rev().filter_map(|format| Some((rank(format)?, *format))).max_by_key(|(rank, _)| *rank);
    if best.is_none_or(|((confidence, _), _)| confidence < Confidence::Certain) {
        let by_name = |format: &LeftOut| format.names.contains(&extension.as_str());
        let by_bytes = |format: &LeftOut| format.magic.iter().any(|magic| head.starts_with(magic));
        if let Some(error) = left_out(by_name).or_else(|| left_out(by_bytes)) {
            return Err(error);
        }
    }
    Ok(best.map(|(_, format)| format))
}
