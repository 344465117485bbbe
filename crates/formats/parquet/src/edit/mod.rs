//! Appends rows and sets attributes in place. Both end with the same commit, which replaces the footer.

mod commit;

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Metadata, Schema};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use tabgrid_core::{AttributeEdit, Change, Codec, Error, Group, Result, Sink, WriteOptions};
use tabgrid_storage::SyncedFile;

use crate::footer::Footer;
use crate::pandas::{self, Pandas};
use crate::read::File;
use crate::write::Writer;
use crate::write::plan::Plan;
use commit::NewTail;

pub fn begin(path: &Path, tree: &Group, change: &Change, options: &WriteOptions) -> Result<Option<Box<dyn Sink>>> {
    let target = Arc::new(SyncedFile::open(path)?);
    let (mut footer, stored) = Footer::read(&*target)?;
    let file = File::new(target.clone(), &footer, None)?;
    match change {
        Change::AppendRows { .. } => {}
        Change::Attributes { path, edits } => set_attributes(&mut footer, &file, tree, path, edits)?,
        Change::Write { .. } | Change::Define { .. } => return Ok(None),
    }
    let is_empty = file.metadata.num_row_groups() == 0;
    let kept = |codecs: &[Codec]| match change {
        Change::AppendRows { .. } if is_empty => Some(Codec::Zstd(None)),
        Change::AppendRows { .. } => codecs.last().cloned(),
        _ => None,
    };
    let codecs = tree
        .variables
        .iter()
        .map(|variable| options.compression.clone().unwrap_or_else(|| kept(&variable.layout.codecs)));
    let mut plan = Plan::new(file.columns.clone(), codecs, &Pandas::parse(footer.get(pandas::KEY)), options)?;
    plan.follow(&file)?;
    let tail = NewTail::new(path, target, stored, &file.metadata, &options.context)?;
    Ok(Some(Box::new(Writer::new(plan, footer, file.rows(), Box::new(tail)))))
}

/// pyarrow takes attributes from the Arrow schema where there is one, and other readers from the footer's pairs.
fn set_attributes(footer: &mut Footer, file: &File, tree: &Group, path: &str, edits: &[AttributeEdit]) -> Result<()> {
    let apply = |metadata: &mut Metadata| {
        for AttributeEdit { name, value } in edits {
            match value {
                Some(value) => metadata.insert(name, value.to_text()),
                None => metadata.remove(name),
            };
        }
    };
    if path.is_empty() {
        if edits.iter().any(|edit| edit.name == ARROW_SCHEMA_META_KEY) {
            return Err(Error::refused(format!(
                "`{ARROW_SCHEMA_META_KEY}` holds the columns' types, and is no attribute"
            )));
        }
        edits.iter().for_each(|edit| footer.set(&edit.name, edit.value.as_ref().map(|value| value.to_text())));
        if let Some(mut hint) = footer.hint() {
            apply(&mut hint.metadata);
            footer.set_hint(&hint);
        }
        return Ok(());
    }
    let (column, declared) = (tree.position(path)?, &file.columns.declared);
    let fresh = || Schema::new_with_metadata(declared.fields().clone(), footer.pairs().collect::<Metadata>());
    let hint = footer.hint().filter(|hint| hint.fields().len() == declared.fields().len()).unwrap_or_else(fresh);
    let mut fields: Vec<Field> = hint.fields().iter().map(|field| Field::clone(field)).collect();
    apply(fields[column].metadata_mut());
    footer.set_hint(&Schema::new_with_metadata(Fields::from(fields), hint.metadata));
    Ok(())
}
