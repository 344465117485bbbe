//! Makes arrays of a block's elements, one level of the tree at a time.
//!
//! Invariant: an element is taken only if the plan would be the same with that element seen.

use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::arrow::array::{ArrayRef, ListArray, StringViewArray, StructArray};
use tabgrid_core::arrow::buffer::{NullBuffer, OffsetBuffer};
use tabgrid_core::arrow::datatypes::Field;
use tabgrid_core::{Error, ErrorKind, Result};
use tabgrid_infer::{Builder, Misfit, Reading, Spelling};

use crate::records::Element;
use crate::shape::{OWN_TEXT, Plan, position};

/// The elements of one column, each with its row, in order.
pub(crate) type Cells<'a> = Vec<(usize, Element<'a>)>;

fn disagrees(element: Element<'_>, what: &str) -> Error {
    Error::new(ErrorKind::Provisional, format!("`{}` {what}, unlike in the first records", element.name()))
}

/// Deals the members of `parents` out to the columns of `plans`.
pub(crate) fn deal<'a>(parents: &Cells<'a>, plans: &IndexMap<String, Plan>) -> Result<Vec<Cells<'a>>> {
    let mut columns = vec![Cells::new(); plans.len()];
    for &(row, parent) in parents {
        if parent.has_words() {
            columns[plans.get_index_of(OWN_TEXT).ok_or_else(|| disagrees(parent, "has text"))?].push((row, parent));
        }
        for (expected, member) in parent.members().enumerate() {
            let at = position(plans, member.name(), expected).ok_or_else(|| disagrees(member, "is present"))?;
            let plan = if let Plan::List(items) = &plans[at] { items } else { &plans[at] };
            if member.has_members() && matches!(plan, Plan::Text(_)) {
                return Err(disagrees(member, "has attributes or children"));
            }
            if columns[at].last().is_some_and(|(last, _)| *last == row) && !matches!(plans[at], Plan::List(_)) {
                return Err(disagrees(member, "is repeated"));
            }
            columns[at].push((row, member));
        }
    }
    Ok(columns)
}

/// Each of `rows` rows' element, where no row has two.
fn by_row<'a>(cells: &Cells<'a>, rows: usize) -> impl Iterator<Item = Option<Element<'a>>> {
    let mut cells = cells.iter().peekable();
    (0..rows).map(move |row| cells.next_if(|(at, _)| *at == row).map(|(_, element)| *element))
}

pub(crate) fn as_typed(cells: &Cells<'_>, rows: usize) -> ArrayRef {
    Arc::new(by_row(cells, rows).map(|element| element?.text()).collect::<StringViewArray>())
}

pub(crate) fn values(cells: &Cells<'_>, rows: usize, plan: &Plan, spelling: &Spelling) -> Result<ArrayRef> {
    match plan {
        Plan::Text(reading) => parse(cells, rows, reading, spelling),
        Plan::List(plan) => {
            let mut lengths = vec![0; rows];
            cells.iter().for_each(|(row, _)| lengths[*row] += 1);
            let items =
                values(&cells.iter().map(|(_, item)| *item).enumerate().collect(), cells.len(), plan, spelling)?;
            let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            Ok(Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), items, None)?))
        }
        Plan::Struct(plans, fields) => {
            let columns = deal(cells, plans)?;
            let columns = columns.iter().zip(plans.values()).map(|(cells, plan)| values(cells, rows, plan, spelling));
            let present: NullBuffer = by_row(cells, rows).map(|element| element.is_some()).collect();
            Ok(Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, Some(present))?))
        }
    }
}

fn parse(cells: &Cells<'_>, rows: usize, reading: &Reading, spelling: &Spelling) -> Result<ArrayRef> {
    let mut builder = Builder::new(reading, spelling, rows);
    for element in by_row(cells, rows) {
        match element.and_then(Element::text) {
            Some(text) => builder.push_quoted(text.as_bytes()).map_err(|Misfit| reading.misfit(text.as_bytes()))?,
            None => builder.push_null(),
        }
    }
    builder.finish()
}
