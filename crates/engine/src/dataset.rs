//! A source with its origin, and the usual layers over it.

use std::sync::Arc;

use tabgrid_core::{Context, Group, LinkTarget, Options, Registration, Result, ResultExt, Source};

use crate::{cf, reshape};

/// An open dataset, with what is known of where it came from.
#[derive(Clone)]
pub struct Dataset {
    pub source: Arc<dyn Source>,
    /// What messages call it.
    pub name: String,
    /// The format of its first file; `None` for values from memory.
    pub format: Option<&'static Registration>,
    /// The paths or URLs of its files, in order.
    pub files: Vec<String>,
    /// The settings that would write its first file again in the same dialect.
    pub flavour: Options,
    /// Its types were guessed from a sample, so a scan may ask for a new start.
    pub provisional: bool,
}

impl Dataset {
    /// Values that come from no file.
    pub fn new(name: impl Into<String>, source: Arc<dyn Source>) -> Self {
        Self {
            source,
            name: name.into(),
            format: None,
            files: Vec::new(),
            flavour: Options::default(),
            provisional: false,
        }
    }

    pub fn tree(&self) -> &Group {
        self.source.tree()
    }

    /// The same origin, seen through another source.
    #[must_use]
    pub fn with(&self, source: Arc<dyn Source>) -> Self {
        Self { source, ..self.clone() }
    }

    /// With each object under all of its names, none of which has more claim to it than another.
    pub fn with_hard_links_followed(&self) -> Result<Self> {
        let is_hard = |target: &LinkTarget| matches!(target, LinkTarget::Hard(_));
        Ok(self.with(reshape::links::follow_if(&self.source, is_hard).in_file(&self.name)?))
    }

    /// With a copy of its target in place of each link that leads to one.
    pub fn with_links_followed(&self) -> Result<Self> {
        Ok(self.with(reshape::links::follow(&self.source).in_file(&self.name)?))
    }

    /// With CF packing, fill values and times applied. Times of other calendars become ISO text.
    pub fn decoded(&self) -> Result<Self> {
        Ok(self.with(cf::decode(&self.source, cf::Calendars::AsText).in_file(&self.name)?))
    }

    /// As one table at the root, read by rows. A grid is decoded and takes its long form.
    pub fn table(&self, context: &Context) -> Result<Self> {
        Ok(self.with(reshape::as_table(&self.source, context).in_file(&self.name)?))
    }
}
