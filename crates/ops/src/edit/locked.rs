//! A target that is locked and open, and the one way in which any change reaches it.

use std::path::Path;
use std::sync::Arc;

use tabgrid_core::pipeline::guard;
use tabgrid_core::{
    Capabilities, Change, Context, Error, Group, Growth, Options, ReadOptions, Registration, Result, Sink, Source,
    WriteOptions,
};
use tabgrid_engine::{Dataset, OpenFile, Placement, Target, copy_regions, named_format};
use tabgrid_storage::Lock;

use super::reparse::is_text;
use super::rewrite::{Patched, grown};

pub(super) struct Locked<'a> {
    /// As the file has it, with any `tabgrid` attribute in place.
    pub dataset: Dataset,
    pub format: &'static Registration,
    pub holds: Capabilities,
    pub target: &'a Target,
    pub context: &'a Context,
    options: Options,
    lock: Lock,
}

pub(super) fn lock(path: &str, context: &Context) -> Result<Lock> {
    if path == "-" || tabgrid_storage::is_url(path) {
        return Err(Error::refused("only a local file can be edited safely, since nothing else can be locked")
            .help("write a new file or shard there with `tabgrid convert`"));
    }
    Lock::acquire(Path::new(path), context)
}

impl<'a> Locked<'a> {
    pub fn open(target: &'a Target, context: &'a Context) -> Result<Self> {
        // What says how a file is written may be needed to read it, as the type of flat binary is.
        let described = |format: &Registration| reading_options(format, &target.options);
        Self::with(lock(&target.path, context)?, target, None, &described, context)
    }

    /// The format is that of `--to`, else the one that the target shows, else `fallback`.
    /// `options` says how to read that format.
    pub fn with(
        lock: Lock,
        target: &'a Target,
        fallback: Option<&'static Registration>,
        options: &dyn Fn(&Registration) -> Options,
        context: &'a Context,
    ) -> Result<Self> {
        let input = tabgrid_storage::open(&target.path, context)?;
        let by_name = tabgrid_engine::format_of_name(&target.path)?;
        // Nearly any text passes for CSV, so for an odd name the user's word counts for more than such a guess.
        let shown =
            OpenFile::format_of(&input)?.filter(|shown| by_name.is_some() || fallback.is_none() || !is_text(shown));
        let format = target.to.as_deref().map(named_format).transpose()?.or(shown).or(fallback);
        let options = format.map(options).unwrap_or_default();
        let dataset = OpenFile::open(
            &target.path,
            &input,
            format,
            &ReadOptions { options: options.clone(), skip_sizes: true, ..ReadOptions::new(&context.silent()) },
        )?;
        let format = dataset.format.ok_or_else(|| Error::usage("its format is unknown"))?;
        let holds = format.writer_with(&dataset.flavour)?.1;
        let dataset = if holds.marks_unlimited { dataset } else { dataset.with(with_unlimited(&dataset.source)?) };
        target.options.check(format.name, &[format.read_options, format.write_options].concat())?;
        Ok(Self { dataset, format, holds, target, context, options, lock })
    }

    pub fn tree(&self) -> &Group {
        self.dataset.tree()
    }

    /// The target with types that hold for all of its rows, which takes a pass over a large text file.
    pub fn settled(&self) -> Result<Dataset> {
        if !self.dataset.provisional {
            return Ok(self.dataset.clone());
        }
        let options =
            ReadOptions { options: self.options.clone(), settle_types: true, ..ReadOptions::new(self.context) };
        OpenFile::open(
            &self.target.path,
            &tabgrid_storage::open(&self.target.path, self.context)?,
            Some(self.format),
            &options,
        )
    }

    /// Makes `change` in place, with the values that `feed` gives. Where the file cannot take it so, it is
    /// replaced with `rewritten`: the whole of its new content.
    pub fn apply(
        &self,
        change: &Change,
        feed: impl FnOnce(&dyn Sink) -> Result<()>,
        rewritten: impl FnOnce() -> Result<Arc<dyn Source>>,
    ) -> Result<()> {
        // Only a rewrite can lose what was not read.
        let whole = Target { lossy: true, ..self.target.clone() }.in_place_of(&self.dataset)?;
        let options = WriteOptions {
            options: whole.options.clone(),
            lossy: self.target.lossy,
            ..whole.write_options(&self.dataset, self.format, self.context)
        };
        let begin = |edit: tabgrid_core::EditFn| guard(|| edit(self.lock.path(), self.tree(), change, &options));
        if let Some(sink) = self.format.edit.map(begin).transpose()?.flatten() {
            feed(sink.as_ref())?;
            self.context.check()?;
            return guard(|| sink.finish());
        }
        self.rewrite(rewritten()?)
    }

    /// Gives the `variables` their new shapes, and writes the values of `new` at their `placements`.
    pub fn write_regions(&self, variables: &[Growth], new: &Arc<dyn Source>, placements: &[Placement]) -> Result<()> {
        let rewritten = || {
            let (tree, old) = (grown(self.tree(), variables)?, self.dataset.source.clone());
            Ok(Arc::new(Patched { tree, old, new: new.clone(), placements: placements.to_vec() }) as Arc<dyn Source>)
        };
        let change = Change::Write { variables: variables.to_vec() };
        self.apply(&change, |sink| copy_regions(new.as_ref(), sink, placements, self.context), rewritten)
    }

    /// Replaces the target with `content`, in the same format and layout.
    pub fn rewrite(&self, content: Arc<dyn Source>) -> Result<()> {
        let unchanged =
            Target { chunks: None, compression: None, lossy: false, ..self.target.in_place_of(&self.dataset)? };
        unchanged.write(&self.dataset.with(content), self.context)?;
        self.context.note(format!("{} could not take this change in place, so it was rewritten", self.dataset.name));
        Ok(())
    }
}

/// Those of the `options` that say how to read `format`.
pub(super) fn reading_options(format: &Registration, options: &Options) -> Options {
    options.iter().filter(|(key, _)| format.read_options.iter().any(|(own, _)| own == key)).collect()
}

/// `source` with the dimensions marked that its `tabgrid` attribute records as unlimited.
fn with_unlimited(source: &Arc<dyn Source>) -> Result<Arc<dyn Source>> {
    let (restored, mut tree) = (tabgrid_engine::restore(source)?, source.tree().clone());
    let unlimited: Vec<_> =
        restored.tree().walk().into_iter().flat_map(|(_, it)| &it.dimensions).filter(|it| it.unlimited).collect();
    tree.change_dimensions(&mut |it| {
        it.unlimited |= unlimited.iter().any(|other| (&other.name, other.size) == (&it.name, it.size))
    });
    tabgrid_engine::View::with_tree(source, "", tree)
}
