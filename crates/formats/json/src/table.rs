//! A file's rows as a [`Source`].
//!
//! Keys and types come from a sample and are verified on every value that is read; a disagreement is
//! `ErrorKind::Provisional`. A small file, or any under `ReadOptions::settle_types`, is surveyed whole.

use std::collections::HashMap;
use std::sync::Arc;

use tabgrid_core::{
    Attributes, Column, Group, Options, Parts, ReadOptions, Result, Scan, Source, UNREAD, Variable, unique_names,
};
use tabgrid_infer::lines::PartSizes;
use tabgrid_infer::{Dates, Spelling};

use crate::cut::Layout;
use crate::decode::Decoder;
use crate::members::Keys;
use crate::plan::Plan;
use crate::rows::{RowKind, Rows};
use crate::survey::Survey;

/// The family of formats that share JSON's spelling of values.
pub(crate) const FAMILY: &str = "json";
/// A key in a table's `details`: its rows are objects, one to a line, so that more lines may follow.
pub(crate) const TAKES_LINES: &str = "json:takes_lines";

pub(crate) struct Table {
    rows: Rows,
    keys: Keys,
    tree: Group,
    flavour: Options,
    /// The mean length of a row.
    row_bytes: u64,
    is_settled: bool,
}

impl Table {
    /// `named` are columns that it has even if no row does.
    pub fn open(rows: Rows, named: Vec<String>, options: &ReadOptions) -> Result<Self> {
        let mut spelling = Spelling::from_options(&options.options)?;
        if spelling.dates == Dates::Usual {
            spelling.dates = Dates::Iso;
        }
        let mut survey = Survey::of(&rows, &spelling, options)?;
        survey.complete(named)?;
        let chosen: HashMap<_, _> = options.types.iter().map(|(name, data_type)| (name, data_type)).collect();
        let names = unique_names(survey.shape.members.keys().cloned());
        let (mut plans, mut columns) = (Vec::new(), Vec::new());
        for ((key, shape), name) in survey.shape.members.iter().zip(names) {
            let plan = chosen.get(&name).map_or_else(|| shape.plan(&spelling), |to| Plan::chosen(shape, to, &spelling));
            if matches!(plan, Plan::Mixed) {
                let file = rows.file.name();
                options
                    .context
                    .note(format!("{file}: column `{name}` is read as text: no other type holds all its values"));
            }
            columns.push(Variable { as_typed: Some(FAMILY), ..Variable::column(name, plan.data_type()) });
            plans.push((key.clone(), plan));
        }
        let mut tree = Group::table(columns, survey.is_whole.then_some(survey.rows));
        tree.details = rows.file.details();
        if (rows.layout, rows.kind) == (Layout::Lines, RowKind::Objects) {
            tree.details.set(TAKES_LINES, true);
        }
        Ok(Self {
            rows,
            keys: Arc::new(plans.into_iter().collect()),
            tree,
            flavour: Options::default(),
            row_bytes: survey.bytes.checked_div(survey.rows).unwrap_or(0).max(1),
            is_settled: survey.is_whole,
        })
    }

    pub fn described(mut self, attributes: Attributes, flavour: Options) -> Self {
        (self.tree.attributes, self.flavour) = (attributes, flavour);
        self
    }

    /// About how many bytes of arrays one byte of text becomes. Absent keys take room too.
    fn growth(&self, columns: &[Column]) -> f64 {
        let plan = |column: &Column| if let Column::Value(at) = column { Some(&self.keys[*at]) } else { None };
        let fixed: usize = columns.iter().map(|column| plan(column).map_or(16, |plan| 8 * plan.arrays())).sum();
        let holds_text = columns.iter().any(|column| plan(column).is_none_or(|plan| !plan.data_type().is_primitive()));
        fixed as f64 / self.row_bytes as f64 + f64::from(u8::from(holds_text))
    }
}

impl Source for Table {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        /// Larger parts make no better row groups.
        const AMPLE_TEXT: u64 = 32 << 20;
        /// Text and its arrays fit a core's cache together.
        const CHUNK_BYTES: u64 = 256 << 10;
        const CHUNK_ROWS: u64 = 256;
        let sizes = PartSizes { growth: self.growth(&scan.columns), whole: self.rows.file.size_hint() };
        let bytes = sizes.run_bytes(&self.rows.file, scan, AMPLE_TEXT);
        let chunk_bytes = CHUNK_BYTES.max(CHUNK_ROWS * self.row_bytes).min(bytes.max(self.row_bytes));
        let decoder = Arc::new(Decoder {
            keys: self.keys.clone(),
            kind: self.rows.kind,
            layout: self.rows.layout,
            columns: scan.columns.clone(),
            schema: scan.schema(&self.tree),
            chunk_bytes: chunk_bytes as usize,
            chunk_rows: (chunk_bytes / self.row_bytes * 17 / 16) as usize,
        });
        // Between the objects of an inner list, a guessed cut would often be wrong.
        let nests = self.rows.layout == Layout::Array && self.keys.values().any(Plan::may_list_objects);
        Ok(Box::new(self.rows.stretches(bytes, self.is_settled || nests)?.map(move |stretch| {
            let (stretch, decoder) = (stretch?, decoder.clone());
            Ok(sizes.part(stretch.run.size(), move || Ok(decoder.batches(stretch))))
        })))
    }

    fn flavour(&self) -> Options {
        let unread =
            (self.rows.kind != RowKind::Objects).then_some((UNREAD, "the form of its rows, which are not objects"));
        self.flavour.iter().chain(unread).collect()
    }

    fn has_records(&self, _group: &str) -> bool {
        self.rows.kind == RowKind::Objects
    }

    fn is_provisional(&self) -> bool {
        !self.is_settled
    }
}
