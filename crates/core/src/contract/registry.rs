//! The formats linked into this program.

use std::sync::{Arc, LazyLock};

use crate::{
    Capabilities, EditFn, Error, Group, Input, OptionDoc, Options, Output, ReadOptions, Result, Sink, Source,
    WriteOptions,
};

pub type OpenFn = fn(&Input, &ReadOptions) -> Result<Arc<dyn Source>>;
pub type CreateFn = fn(&Output, &Group, &WriteOptions) -> Result<Box<dyn Sink>>;

/// What a format sees when asked whether an input is its own.
pub struct Probe<'a> {
    pub input: &'a Input,
    /// The first few kilobytes of a file, unpacked if the whole file is gzip or zstd.
    pub head: &'a [u8],
    /// Lower case, without the dot, and without a final `.gz` or `.zst`.
    pub extension: &'a str,
}

/// How sure a format is that an input is its own. The extension decides between equals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    No,
    /// It could be read so, as nearly any text is CSV. A known extension outranks this.
    Maybe,
    /// It looks so, and may look like another format too.
    Likely,
    Certain,
}

/// One format. Submit it with `inventory::submit!`.
pub struct Registration {
    pub name: &'static str,
    /// One line for `tabgrid formats`.
    pub summary: &'static str,
    /// Lower case, without the dot. The first is used for new files.
    pub extensions: &'static [&'static str],
    /// A file that starts with one of these is certainly of this format.
    pub magic: &'static [&'static [u8]],
    /// Recognises what `magic` cannot.
    pub sniff: fn(&Probe<'_>) -> Confidence,
    pub open: OpenFn,
    pub read_options: &'static [OptionDoc],
    pub writer: Option<(CreateFn, Capabilities)>,
    pub write_options: &'static [OptionDoc],
    /// The capabilities under options that change them, such as an older version of the format.
    pub narrow: fn(Capabilities, &Options) -> Result<Capabilities>,
    pub edit: Option<EditFn>,
    /// Starts a library that is slow to start, ahead of its first use. Nothing may depend on its being called.
    pub warm_up: Option<fn()>,
}

inventory::collect!(Registration);

impl Registration {
    pub const fn new(name: &'static str, summary: &'static str, open: OpenFn) -> Self {
        Self {
            name,
            summary,
            extensions: &[],
            magic: &[],
            sniff: |_| Confidence::No,
            open,
            read_options: &[],
            writer: None,
            write_options: &[],
            narrow: |capabilities, _| Ok(capabilities),
            edit: None,
            warm_up: None,
        }
    }

    #[must_use]
    pub const fn extensions(self, extensions: &'static [&'static str]) -> Self {
        Self { extensions, ..self }
    }

    #[must_use]
    pub const fn magic(self, magic: &'static [&'static [u8]]) -> Self {
        Self { magic, ..self }
    }

    #[must_use]
    pub const fn sniff(self, sniff: fn(&Probe<'_>) -> Confidence) -> Self {
        Self { sniff, ..self }
    }

    #[must_use]
    pub const fn read_options(self, read_options: &'static [OptionDoc]) -> Self {
        Self { read_options, ..self }
    }

    #[must_use]
    pub const fn writer(self, create: CreateFn, holds: Capabilities) -> Self {
        Self { writer: Some((create, holds)), ..self }
    }

    #[must_use]
    pub const fn write_options(self, write_options: &'static [OptionDoc]) -> Self {
        Self { write_options, ..self }
    }

    #[must_use]
    pub const fn narrow(self, narrow: fn(Capabilities, &Options) -> Result<Capabilities>) -> Self {
        Self { narrow, ..self }
    }

    #[must_use]
    pub const fn editor(self, edit: EditFn) -> Self {
        Self { edit: Some(edit), ..self }
    }

    #[must_use]
    pub const fn warm_up(self, warm_up: fn()) -> Self {
        Self { warm_up: Some(warm_up), ..self }
    }

    pub fn recognises(&self, probe: &Probe<'_>) -> Confidence {
        if self.magic.iter().any(|magic| probe.head.starts_with(magic)) {
            return Confidence::Certain;
        }
        (self.sniff)(probe)
    }

    /// The writer and what it holds under `options`, or a refusal for a format that is only read.
    pub fn writer_with(&self, options: &Options) -> Result<(CreateFn, Capabilities)> {
        let (create, holds) = self.writer.ok_or_else(|| {
            Error::refused(format!("{} can be read but not written", self.name))
                .help("choose another format with `--to`")
        })?;
        Ok((create, (self.narrow)(holds, options)?))
    }
}

/// Every format, by name. `inventory`'s own order varies from build to build.
pub fn formats() -> &'static [&'static Registration] {
    static SORTED: LazyLock<Vec<&'static Registration>> = LazyLock::new(|| {
        let mut all: Vec<_> = inventory::iter::<Registration>().collect();
        all.sort_by_key(|format| format.name);
        all
    });
    &SORTED
}

/// The format with this name or extension, in any letter case.
pub fn format_named(name: &str) -> Result<&'static Registration> {
    let lower = name.to_lowercase();
    let by_name = formats().iter().find(|format| format.name == lower);
    by_name
        .or_else(|| formats().iter().find(|format| format.extensions.contains(&lower.as_str())))
        .copied()
        .ok_or_else(|| Error::unknown("format", name, formats().iter().map(|format| format.name)))
}
