//! Gathers rows of [`Cell`]s into batches, and holds each cell against its column's guess.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use tabgrid_core::values::type_name;
use tabgrid_core::{Error, ErrorKind, Group, Part, ReadOptions, Result, ResultExt, Scan, batch_of, limits};

use super::{Cell, CellGuess, StringGuess};
use crate::{Builder, Guess, Misfit, Reading, Spelling};

/// How one column's cells become values.
#[derive(Clone, Debug)]
pub struct CellReading {
    guess: CellGuess,
    data_type: DataType,
    /// How the cells are parsed as text: for a type that the user chose, and for dates and text.
    parsed: Option<Reading>,
}

impl CellReading {
    /// As `options.types` says for the column `name`, and else as guessed.
    pub fn new(name: &str, guess: CellGuess, spelling: &Spelling, options: &ReadOptions) -> Self {
        let guessed = guess.data_type(spelling);
        let chosen = options.types.iter().find(|(other, to)| other == name && *to != guessed && !to.is_binary());
        if chosen.is_none() && guess.is_mixed(spelling) {
            let as_type = type_name(&guessed);
            options.context.note(format!("column `{name}` holds values of several types, and is read as {as_type}"));
        }
        let parsed = match chosen {
            Some((_, data_type)) => Some(guess.strings.forced(data_type, spelling)),
            None if guessed == DataType::Utf8 => Some(Guess::TEXT.reading(spelling)),
            None if guessed.is_temporal() => guess.strings.moments(spelling),
            None => None,
        };
        Self { data_type: chosen.map_or(guessed, |(_, data_type)| data_type.clone()), guess, parsed }
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Whether the column was left as text although all its strings spell numbers.
    pub fn keeps_numbers_as_text(&self) -> bool {
        let (strings, is_forced) = (self.guess.strings.0, self.parsed.as_ref().is_some_and(Reading::is_forced));
        self.data_type == DataType::Utf8 && !is_forced && !strings.is_empty() && strings.is_number()
    }
}

enum Values {
    Nulls,
    Bool(BooleanBuilder),
    Integer(Int64Builder),
    Real(Float64Builder),
    Bytes(BinaryBuilder),
    Parsed(Builder),
}

struct CellColumn {
    position: usize,
    reading: CellReading,
    values: Values,
}

impl CellColumn {
    fn new(position: usize, reading: &CellReading, spelling: &Spelling) -> Self {
        let values = match (&reading.parsed, &reading.data_type) {
            (Some(parsed), _) => Values::Parsed(Builder::new(parsed, spelling, 0)),
            (_, DataType::Boolean) => Values::Bool(BooleanBuilder::with_capacity(0)),
            (_, DataType::Int64) => Values::Integer(Int64Builder::with_capacity(0)),
            (_, DataType::Float64) => Values::Real(Float64Builder::with_capacity(0)),
            (_, DataType::Binary) => Values::Bytes(BinaryBuilder::with_capacity(0, 0)),
            _ => Values::Nulls,
        };
        Self { position, reading: reading.clone(), values }
    }

    /// Adds a cell, and gives the bytes of its text.
    #[inline]
    fn push(&mut self, cell: Cell<'_>, spelling: &Spelling, room: &mut String) -> Result<usize> {
        if cell.kind() & !self.reading.guess.kinds != 0 {
            self.admit(cell, spelling)?;
        }
        match (&mut self.values, cell) {
            (Values::Nulls, _) => {}
            (Values::Bool(values), Cell::Bool(truth)) => values.append_value(truth),
            (Values::Bool(values), Cell::Integer(bit)) => values.append_value(bit != 0),
            (Values::Bool(values), _) => values.append_null(),
            (Values::Integer(values), Cell::Integer(whole)) => values.append_value(whole),
            (Values::Integer(values), _) => values.append_null(),
            (Values::Real(values), Cell::Real(real)) => values.append_value(real),
            (Values::Real(values), Cell::Integer(whole)) => values.append_value(whole as f64),
            (Values::Real(values), Cell::Marker(word)) => values.append_option(word.parse().ok()),
            (Values::Real(values), _) => values.append_null(),
            (Values::Bytes(values), _) => {
                let bytes = cell.text(room);
                let length = limits::check("a value", bytes.map_or(0, <[u8]>::len) as u64, limits::FIELD_BYTES)?;
                values.append_option(bytes);
                return Ok(length);
            }
            (Values::Parsed(values), Cell::Real(real)) if spelling.decimal == Some(b',') => {
                let text = zmij::Buffer::new().format(real).replace('.', ",");
                values.push(text.as_bytes()).map_err(|Misfit| values.reading().misfit(text.as_bytes()))?;
            }
            (Values::Parsed(values), _) => {
                let Some(text) = cell.text(room) else {
                    values.push_null();
                    return Ok(0);
                };
                let guessed_moments = !values.reading().is_forced() && self.reading.data_type != DataType::Utf8;
                let unfit = guessed_moments && matches!(cell, Cell::Text(text) if !StringGuess::may_be_moment(text));
                let pushed = if unfit { Err(Misfit) } else { values.push(text) };
                pushed.map_err(|Misfit| values.reading().misfit(text))?;
                return Ok(text.len());
            }
        }
        Ok(0)
    }

    /// A kind of cell that the guess has not seen may come in if the type stays.
    #[cold]
    fn admit(&mut self, cell: Cell<'_>, spelling: &Spelling) -> Result<()> {
        let CellReading { guess, data_type, parsed } = &mut self.reading;
        guess.observe(cell, spelling);
        let has_no_parser = matches!(self.values, Values::Nulls);
        if parsed.as_ref().is_some_and(Reading::is_forced)
            || (guess.data_type(spelling) == *data_type && !has_no_parser)
        {
            return Ok(());
        }
        let cause = format!("a value does not fit {}, which earlier rows suggested", type_name(data_type));
        Err(Error::new(ErrorKind::Provisional, cause))
    }

    fn finish(&mut self, rows: usize) -> Result<ArrayRef> {
        Ok(match &mut self.values {
            Values::Nulls => new_null_array(&self.reading.data_type, rows),
            Values::Bool(values) => Arc::new(values.finish()),
            Values::Integer(values) => Arc::new(values.finish()),
            Values::Real(values) => Arc::new(values.finish()),
            Values::Bytes(values) => Arc::new(values.finish()),
            Values::Parsed(values) => values.finish()?,
        })
    }
}

/// The parts of one scan, built row by row.
pub struct CellBatches {
    schema: SchemaRef,
    spelling: Spelling,
    columns: Vec<CellColumn>,
    rows: usize,
    bytes: usize,
    most_bytes: usize,
    room: String,
}

impl CellBatches {
    /// `readings` has one entry for each of the table's variables.
    pub fn new(table: &Group, readings: &[CellReading], spelling: &Spelling, scan: &Scan) -> Self {
        const CACHED_BYTES: u64 = 1 << 20;
        let positions = scan.columns.iter().filter_map(|column| column.position());
        Self {
            schema: scan.schema(table),
            spelling: spelling.clone(),
            columns: positions.map(|position| CellColumn::new(position, &readings[position], spelling)).collect(),
            rows: 0,
            bytes: 0,
            most_bytes: scan.part_bytes.min(CACHED_BYTES) as usize,
            room: String::new(),
        }
    }

    /// Adds the row whose cell at each position in the table is given by `cell`. Returns a part once one is full.
    pub fn push<'a>(&mut self, mut cell: impl FnMut(usize) -> Result<Cell<'a>>) -> Result<Option<Part>> {
        for (column, field) in self.columns.iter_mut().zip(self.schema.fields()) {
            let pushed = cell(column.position).and_then(|cell| column.push(cell, &self.spelling, &mut self.room));
            self.bytes += size_of::<u64>() + pushed.in_variable(field.name())?;
        }
        self.rows += 1;
        if self.bytes < self.most_bytes { Ok(None) } else { self.rest() }
    }

    /// The rows that no part holds yet.
    pub fn rest(&mut self) -> Result<Option<Part>> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let columns = self.columns.iter_mut().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| column.finish(rows).in_variable(field.name()));
        let batch = batch_of(&self.schema, columns.collect::<Result<_>>()?, rows)?;
        Ok((rows > 0).then(|| Part::ready(vec![batch])))
    }
}
