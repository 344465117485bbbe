//! A scan's columns for a format that stores values by column, and decodes each only once.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;

use crate::{Column, Error, Group, Result, Scan, batch_of};

/// The columns that a [`Scan`] asks for.
#[derive(Clone, Debug)]
pub struct Picks {
    /// Positions among the table's variables, in the scan's order.
    pub asked: Vec<usize>,
    /// The same, ascending and without repeats.
    pub distinct: Vec<usize>,
    schema: SchemaRef,
}

impl Picks {
    pub fn new(scan: &Scan, table: &Group) -> Result<Self> {
        let position = |column: &Column| match column {
            Column::Value(position) => Ok(*position),
            _ => Err(Error::usage("this format holds no text as typed")),
        };
        let asked = scan.columns.iter().map(position).collect::<Result<Vec<_>>>()?;
        let mut distinct = asked.clone();
        distinct.sort_unstable();
        distinct.dedup();
        Ok(Self { asked, distinct, schema: scan.schema(table) })
    }

    /// The scan's batch, from one array for each of `distinct`.
    pub fn batch(&self, arrays: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let array = |column: &usize| arrays[self.distinct.partition_point(|other| other < column)].clone();
        batch_of(&self.schema, self.asked.iter().map(array).collect(), rows)
    }
}
