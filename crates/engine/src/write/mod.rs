//! Writing a dataset: choose the format, fit, lay out, stage, feed the sink, commit.

mod layout;
mod overwrite;
pub(crate) mod regions;
pub(crate) mod rows;

use std::io::Write;
use std::path::Path;

use tabgrid_core::{
    Capabilities, Codec, Column, Context, Error, Feed, Options, Output, Registration, Result, ResultExt, Sink, Source,
    Structure, WriteOptions, pipeline::guard,
};
use tabgrid_storage::{Packing, TempDir, display_name};

use crate::open::named_format;
use crate::{Dataset, Fitted, format_of_name};

/// In a layout's details: every value of the variable is its fill, so a format with chunks need write none.
pub const UNWRITTEN: &str = "tabgrid:unwritten";

/// Where a command writes, with its writing flags.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// A path, a URL, or `-` for standard output.
    pub path: String,
    /// `--to`
    pub to: Option<String>,
    /// `--compression`; `Some(None)` is `none`.
    pub compression: Option<Option<Codec>>,
    /// `--chunks`
    pub chunks: Option<String>,
    /// `--row-group-rows`
    pub row_group_rows: Option<u64>,
    /// `--row-group-by`
    pub row_group_by: Vec<String>,
    /// `--out-opt`
    pub options: Options,
    /// `--overwrite`
    pub overwrite: bool,
    /// `--lossy`
    pub lossy: bool,
}

/// What a write made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    pub path: String,
    pub format: &'static str,
    pub variables: usize,
    /// For a table.
    pub rows: Option<u64>,
    /// On disk; `None` for standard output.
    pub bytes: Option<u64>,
}

impl Target {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// These flags, for replacing the dataset's one file with the same format, version and dialect.
    pub fn in_place_of(&self, dataset: &Dataset) -> Result<Self> {
        let ([path], Some(format)) = (&dataset.files[..], dataset.format) else {
            return Err(Error::usage("only one file can be rewritten in place here").in_file(&dataset.name));
        };
        if path == "-" || tabgrid_storage::is_url(path) {
            return Err(Error::refused("it cannot be changed safely in place")
                .in_file(&dataset.name)
                .help("write a new output instead"));
        }
        if self.to.as_deref().map(named_format).transpose()?.is_some_and(|to| to.name != format.name) {
            return Err(Error::usage(format!("in place, it stays {}", format.name))
                .in_file(&dataset.name)
                .help("name an output to change its format"));
        }
        if let Some(unread) = dataset.flavour.get(tabgrid_core::UNREAD).filter(|_| !self.lossy) {
            return Err(Error::refused(format!("rewriting it in place would lose {unread}"))
                .in_file(&dataset.name)
                .help("write a new output instead, or pass `--lossy` to accept the loss"));
        }
        let own = dataset.flavour.iter().chain(self.options.iter());
        Ok(Self {
            path: path.clone(),
            to: Some(format.name.into()),
            options: own.collect(),
            overwrite: true,
            ..self.clone()
        })
    }

    /// The format that `--to` or the extension names. Standard output takes that of a text input.
    pub fn format(&self, input: Option<&'static Registration>) -> Result<&'static Registration> {
        let named = self.to.as_deref().map(named_format).transpose()?;
        let as_input =
            input.filter(|input| self.path == "-" && input.writer.is_some_and(|(_, holds)| holds.as_typed.is_some()));
        let unknown = || {
            Error::usage("its name shows no format that tabgrid knows")
                .help("name one with `--to`; `tabgrid formats` lists them")
        };
        named
            .map_or_else(|| format_of_name(&self.path)?.or(as_input).ok_or_else(unknown), Ok)
            .in_file(display_name(&self.path))
    }

    /// Writes the dataset. The output appears whole or not at all.
    pub fn write(&self, dataset: &Dataset, context: &Context) -> Result<Written> {
        let (format, name) = (self.format(dataset.format)?, display_name(&self.path));
        let write = || {
            let streams = format.writer_with(&self.options)?.1.streams;
            if self.path != "-" {
                let staging = self.stage(dataset, context)?;
                let written = self.write_to(
                    dataset,
                    format,
                    &Output { name: name.clone(), staged: Some(staging.path().into()) },
                    context,
                )?;
                context.check()?;
                return staging.commit().map(|()| written);
            }
            let folder = (!streams).then(|| TempDir::create(context)).transpose()?;
            let output =
                Output { name: name.clone(), staged: folder.as_ref().map(|folder| folder.path().join("output")) };
            let written = self.write_to(dataset, format, &output, context)?;
            if let Some(path) = &output.staged {
                if path.is_dir() {
                    return Err(Error::usage(format!(
                        "{} is a folder, which cannot go to standard output",
                        format.name
                    )));
                }
                std::io::copy(&mut std::fs::File::open(path)?, &mut std::io::stdout())?;
                std::io::stdout().flush()?;
            }
            Ok(written)
        };
        write().in_file(&name)
    }

    /// What the sink is told. Text that stays the same text keeps its dialect, unless the user gives options.
    pub fn write_options(&self, dataset: &Dataset, format: &Registration, context: &Context) -> WriteOptions {
        let same_text = is_of(dataset, format) && format.writer.is_some_and(|(_, it)| it.as_typed.is_some());
        let options = if same_text && self.options.is_empty() { &dataset.flavour } else { &self.options };
        WriteOptions {
            context: context.clone(),
            options: options.clone(),
            compression: self.compression.clone(),
            lossy: self.lossy,
        }
    }

    /// Writes the dataset at `output`, with no staging of its own.
    pub fn write_to(
        &self,
        dataset: &Dataset,
        format: &'static Registration,
        output: &Output,
        context: &Context,
    ) -> Result<Written> {
        let options = self.write_options(dataset, format, context);
        let own: Options = self.options.iter().filter(|(key, _)| dataset.flavour.get(key).is_none()).collect();
        own.check(format.name, format.write_options)?;
        let (create, holds) = format.writer_with(&options.options)?;
        if !holds.streams && Packing::of_name(&output.name).is_some() {
            return Err(Error::usage(format!("{} is not packed as a whole", format.name))
                .help("drop the last extension, and use `--compression`"));
        }
        let fitted = Fitted::new(&dataset.source, format.name, &holds, self.lossy, context).in_file(&dataset.name)?;
        let mut tree = fitted.source.tree().clone();
        self.lay_out(&mut tree, format, &holds, is_of(dataset, format))?;
        let sink = guard(|| create(output, &tree, &options))?;
        let same_dialect = is_of(dataset, format) && options.options == dataset.flavour;
        let rows = self.feed(fitted.source.as_ref(), sink.as_ref(), &holds, same_dialect, context)?;
        guard(|| sink.finish())?;
        fitted.notes.iter().for_each(|note| context.note(note));
        let bytes = output.staged.as_deref().map(size_on_disk).transpose()?;
        Ok(Written {
            path: output.name.clone(),
            format: format.name,
            variables: tree.all_variables().len(),
            rows: rows.or(tree.rows()),
            bytes,
        })
    }

    /// Gives all values of a fitted source to a sink, and returns the number of rows if it is fed by rows.
    /// With `same_dialect`, whole records may pass as typed.
    pub fn feed(
        &self,
        source: &dyn Source,
        sink: &dyn Sink,
        holds: &Capabilities,
        same_dialect: bool,
        context: &Context,
    ) -> Result<Option<u64>> {
        if holds.feed == Feed::Regions {
            let all = source.tree().all_variables().into_iter();
            let all = all.filter(|(_, it)| {
                it.layout.details.get(UNWRITTEN).is_none() || holds.structure != Structure::Tree || !holds.chunked
            });
            let placements = all.map(|(path, variable)| regions::Placement {
                offset: vec![0; variable.dimensions.len()],
                to: path.clone(),
                from: path,
            });
            return regions::copy_regions(source, sink, &placements.collect::<Vec<_>>(), context).map(|()| None);
        }
        let tables = source.tree().walk().into_iter().filter(|(_, group)| group.by_rows);
        let each = tables.map(|(path, table)| {
            let columns = if same_dialect
                && holds.as_typed.is_some()
                && self.row_group_by.is_empty()
                && source.has_records(&path)
            {
                vec![Column::Record]
            } else {
                let form = |(at, it): (usize, &tabgrid_core::Variable)| {
                    if it.as_typed.is_some_and(|spelling| spelling.split('/').next() == holds.as_typed) {
                        Column::AsTyped(at)
                    } else {
                        Column::Value(at)
                    }
                };
                table.variables.iter().enumerate().map(form).collect()
            };
            rows::copy_rows(source, &path, columns, sink, self, holds, context)
        });
        each.sum::<Result<u64>>().map(Some)
    }
}

fn is_of(dataset: &Dataset, format: &Registration) -> bool {
    dataset.format.is_some_and(|input| input.name == format.name)
}

/// The bytes of a file, or of all files below a folder.
pub fn size_on_disk(path: &Path) -> Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len());
    }
    path.read_dir()?.map(|entry| size_on_disk(&entry?.path())).sum()
}
