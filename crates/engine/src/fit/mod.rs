//! Holding a dataset against a format's capabilities, before anything is written.
//!
//! What the format lacks is stood in for by its own conventions where it can be, and noted in the `tabgrid`
//! attribute so that reading restores it. What would be lost is refused, unless the user accepts the loss.

mod attributes;
mod nulls;
pub(crate) mod pandas;
pub(crate) mod range_index;
pub(crate) mod recode;
mod record;
mod restore;
mod stand_in;
mod structure;
mod types;

use std::sync::Arc;

pub use attributes::{attribute_edits, fit_attribute};
pub use restore::restore;
use tabgrid_core::{AttributeSupport, Capabilities, Context, Error, Feed, Kind, Result, Source, Structure};

use crate::reshape::records;
use crate::{View, by_regions};

/// A dataset as one format can hold it.
pub struct Fitted {
    pub source: Arc<dyn Source>,
    /// What is left out or changed, for the user.
    pub notes: Vec<String>,
}

/// The state of one fitting.
struct Fit<'a> {
    format: &'a str,
    holds: &'a Capabilities,
    lossy: bool,
    context: &'a Context,
    notes: Vec<String>,
    dropped_attributes: Vec<String>,
}

impl Fitted {
    /// Fits `source` to the format named `format`. A table that goes to a format fed by regions is read now.
    pub fn new(
        source: &Arc<dyn Source>,
        format: &str,
        holds: &Capabilities,
        lossy: bool,
        context: &Context,
    ) -> Result<Self> {
        let mut fit = Fit { format, holds, lossy, context, notes: Vec::new(), dropped_attributes: Vec::new() };
        let shaped = fit.structure(source).and_then(|shaped| fit.spread_arrays(shaped))?;
        let mut tree = shaped.tree().clone();
        tree.visit_mut(&mut |_, group| {
            pandas::refresh(group);
            Ok(())
        })?;
        let mut source = View::with_tree(&shaped, "", tree)?;
        if holds.feed == Feed::Regions {
            source = by_regions(&source, context)?;
        }
        let mut tree = source.tree().clone();
        tree.visit_mut(&mut |path, group| {
            let record = record::of_group(group, shaped.tree().group(path)?.by_rows, &fit);
            fit.attributes(path, &mut group.attributes, record);
            Ok(())
        })?;
        let unfitted = source.clone();
        source =
            View::map_tree(&unfitted, "", tree, &mut |path, variable| fit.variable(unfitted.as_ref(), path, variable))?;
        if holds.structure == Structure::Array && source.tree().variables.len() > 1 {
            source =
                if holds.types.has(Kind::Struct) { records::as_records(&source) } else { records::as_matrix(&source) }?;
        }
        fit.check_ranks(source.tree())?;
        if !fit.dropped_attributes.is_empty() {
            fit.notes.push(format!("{format} has no place for the attributes {}", list(&fit.dropped_attributes)));
        }
        Ok(Self { source, notes: fit.notes })
    }
}

impl Fit<'_> {
    fn has_attributes(&self) -> bool {
        self.holds.attributes != AttributeSupport::None
    }

    /// Refuses a loss, or notes it if the user accepts losses.
    fn lose(&mut self, path: &str, what: String, way_out: &str) -> Result<()> {
        if !self.lossy {
            return Err(Error::refused(what).help(format!("{way_out}, or pass `--lossy` to accept the loss")));
        }
        self.notes.push(if path.is_empty() { format!("lost: {what}") } else { format!("lost in `{path}`: {what}") });
        Ok(())
    }
}

/// Names for a message, with a long list cut short.
fn list(names: &[String]) -> String {
    const SHOWN: usize = 12;
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => names.join(", "),
    }
}
