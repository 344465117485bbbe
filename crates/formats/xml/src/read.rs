//! A document's records as a [`Source`]. One thread reads the markup, and all parse the values.
//!
//! Columns and types come from the first records and are verified on the rest.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::arrow::array::RecordBatch;
use tabgrid_core::arrow::datatypes::{DataType, SchemaRef};
use tabgrid_core::pipeline::Stream;
use tabgrid_core::{
    Attribute, Column, Confidence, Error, Group, Input, Options, Part, Parts, Probe, ReadOptions, Result, ResultExt,
    Scan, Source, UNREAD, Variable, batch_of,
};
use tabgrid_infer::Spelling;
use tabgrid_infer::lines::TextFile;

use crate::column::{as_typed, deal, values};
use crate::names::unescape;
use crate::records::{Block, Choice, Element, gather, outline};
use crate::shape::{OWN_TEXT, Plan, Shape};
use crate::tokens::open_text;
use crate::write::COLUMNS_ATTRIBUTE;

pub(crate) const FAMILY: &str = "xml";
const BLOCK_BYTES: usize = 1 << 20;
const SAMPLE_BLOCKS: usize = 2;

struct Document {
    records: Arc<Records>,
    tree: Group,
    flavour: Options,
}

struct Records {
    file: TextFile,
    choice: Choice,
    plans: IndexMap<String, Plan>,
    spelling: Spelling,
}

pub(crate) fn sniff(probe: &Probe<'_>) -> Confidence {
    if TextFile::probed(probe).0.starts_with(b"<?xml ") { Confidence::Likely } else { Confidence::No }
}

fn children(element: Element<'_>) -> Vec<Element<'_>> {
    element.members().filter(|member| !member.is_attribute()).collect()
}

/// The children of `parent`, unless it only wraps one element that holds the records, or is a record itself.
fn choose(parent: Element<'_>, depth: usize) -> Choice {
    let holds_records = |element| {
        let inner = children(element);
        inner.len() > 1 && inner.iter().all(|it| it.has_members() && it.name() == inner[0].name())
    };
    let inner = children(parent);
    let mut seen = HashSet::new();
    let repeated = inner.iter().find(|child| !seen.insert(child.name()));
    let (name, depth) = match (&inner[..], repeated.or_else(|| inner.iter().find(|child| child.has_members()))) {
        ([only], _) if holds_records(*only) || matches!(children(*only)[..], [one] if holds_records(one)) => {
            return choose(*only, depth + 1);
        }
        (_, Some(child)) | ([child], None) => (child.name(), depth + 1),
        ([], None) => ("row", depth + 1),
        (_, None) => (parent.name(), depth),
    };
    Choice { name: name.into(), depth: Some(depth) }
}

pub(crate) fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let (file, spelling) = (open_text(input, &options.options)?, Spelling::from_options(&options.options)?);
    let start = outline(&file, BLOCK_BYTES / 4)?;
    let root = start.records().next().ok_or_else(|| Error::damaged("the file has no root element"))?;
    let named = options.options.get("record").map(|name| Choice { name: name.into(), depth: None });
    let choice = named.unwrap_or_else(|| choose(root, 0));
    let (mut shape, mut rows, mut blocks) = (Shape::default(), 0, 0);
    let (mut outside, is_whole) = gather(&file, &choice, BLOCK_BYTES, &mut |block| {
        options.context.check()?;
        block.records().try_for_each(|record| shape.observe(record, &spelling))?;
        (rows, blocks) = (rows + block.records as u64, blocks + 1);
        Ok(if options.settle_types || blocks < SAMPLE_BLOCKS { Continue(()) } else { Break(()) })
    })?;
    if rows == 0 && choice.depth.is_none() {
        return Err(Error::usage(format!("no element is named `{}`", choice.name)));
    }
    let (plans, fields) = shape.members(&choice.name, &spelling, &options.types);
    let columns = fields.iter().zip(plans.values()).map(|(field, plan)| Variable {
        as_typed: matches!(plan, Plan::Text(_)).then_some(FAMILY),
        ..Variable::column(field.name(), field.data_type().clone())
    });
    let mut columns: Vec<Variable> = columns.collect();
    for (_, listed) in outside.extract_if(.., |(name, _)| name == COLUMNS_ATTRIBUTE).filter(|_| rows == 0) {
        columns.extend(listed.split_whitespace().map(|name| Variable::column(unescape(name), DataType::Null)));
    }
    let mut tree = Group::table(columns, is_whole.then_some(rows));
    tree.attributes.extend(outside.into_iter().map(|(name, value)| (name, Attribute::text(value))));
    let mut flavour = Options::from_iter([("root", unescape(root.name())), ("record", unescape(&choice.name))]);
    let is_child = |key: &String| !key.starts_with('@') && !key.contains(':') && key != OWN_TEXT;
    if choice.depth != Some(1) || !tree.attributes.is_empty() || !plans.keys().all(is_child) {
        flavour.set(UNREAD, "its markup, which is more than records of plain children");
    }
    Ok(Arc::new(Document { records: Arc::new(Records { file, choice, plans, spelling }), tree, flavour }))
}

impl Records {
    fn decode(&self, block: &Block, columns: &[Column], schema: &SchemaRef) -> Result<RecordBatch> {
        let cells = deal(&block.records().enumerate().collect(), &self.plans)?;
        let arrays = columns.iter().zip(schema.fields()).map(|(column, field)| match *column {
            Column::Value(at) => {
                values(&cells[at], block.records, &self.plans[at], &self.spelling).in_variable(field.name())
            }
            Column::AsTyped(at) => Ok(as_typed(&cells[at], block.records)),
            Column::Record => Err(Error::usage("XML offers no records as typed")),
        });
        batch_of(schema, arrays.collect::<Result<_>>()?, block.records)
    }
}

impl Source for Document {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        let (records, wanted) = (self.records.clone(), Arc::new((scan.columns.clone(), scan.schema(&self.tree))));
        // Absent elements take room in the arrays too, so the blocks of a wide table are smaller.
        let block_bytes = (scan.part_bytes as usize / scan.columns.len().div_ceil(16).max(1)).min(BLOCK_BYTES);
        Ok(Box::new(Stream::spawn(move |send| {
            let mut emit = |block: Block| {
                let (records, wanted, rows) = (records.clone(), wanted.clone(), block.records as u64);
                let part = Part::single(block.bytes() as u64, move || records.decode(&block, &wanted.0, &wanted.1));
                Ok(send(part.with_rows(rows)))
            };
            gather(&records.file, &records.choice, block_bytes, &mut emit).map(drop)
        })?))
    }

    fn flavour(&self) -> Options {
        self.flavour.clone()
    }

    fn is_provisional(&self) -> bool {
        self.tree.rows().is_none()
    }
}
