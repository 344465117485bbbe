//! Opens a file from its header, and reads only the blocks of the columns and rows that a scan asks for.

use std::sync::Arc;

use arrow::array::new_null_array;
use tabgrid_core::{
    Blob, Group, Input, Parts, ReadOptions, Result, ResultExt, Scan, Source, Variable, bytes_to_text, unique_names,
};
use tabgrid_rvector::{Charset, Class, ORDERED, ReadColumn, ReadSettings, Storage, VectorType, factor, parts};

use crate::header::{Header, number, read_at};
use crate::numbers::{NumberColumn, annotation};
use crate::text::TextColumn;

/// A guess at how far text shrinks, to size parts by.
const TEXT_RATIO: u64 = 4;

struct Fst {
    file: Arc<dyn Blob>,
    tree: Group,
    rows: u64,
    /// Each column's position and type.
    columns: Vec<(u64, VectorType)>,
    unmarked: Charset,
}

enum Stored {
    Numbers(NumberColumn),
    Text(TextColumn),
    /// The levels and their number. With none, there are no codes either.
    Factor(TextColumn, u64, Option<NumberColumn>),
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let (file, settings) = (input.file()?.clone(), ReadSettings::new(&options.options)?);
    let unmarked = settings.encoding.unwrap_or(Charset::UTF8);
    let header = Header::read(&*file, unmarked)?;
    let names = unique_names(header.columns.iter().map(|column| column.name.clone()));
    let (mut variables, mut columns) = (Vec::new(), Vec::new());
    for (entry, name) in header.columns.iter().zip(names) {
        let zone = || Ok(bytes_to_text(&file.read(annotation(&*file, entry.position)?)?).into_owned());
        let vector =
            settings.vector(entry.kind.storage().in_variable(&name)?, entry.kind.class(zone).in_variable(&name)?);
        let mut variable = Variable::column(name, vector.data_type());
        if entry.kind.is_ordered() {
            variable.layout.details.set(ORDERED, true);
        }
        variables.push(variable);
        columns.push((entry.position, vector));
    }
    let source = Fst { file, tree: Group::table(variables, Some(header.rows)), rows: header.rows, columns, unmarked };
    if let Some(last) = source.columns.len().checked_sub(1).filter(|_| source.rows > 0) {
        source.file.check_range(&(0..source.stored(last)?.end(&*source.file)?))?;
    }
    Ok(Arc::new(source))
}

impl Stored {
    fn end(&self, file: &dyn Blob) -> Result<u64> {
        match self {
            Self::Numbers(numbers) => numbers.end(file),
            Self::Text(text) | Self::Factor(text, _, None) => text.end(file),
            Self::Factor(levels, _, Some(codes)) => Ok(levels.end(file)?.max(codes.end(file)?)),
        }
    }
}

impl Fst {
    fn stored(&self, column: usize) -> Result<Stored> {
        let (file, (position, vector)) = (&*self.file, &self.columns[column]);
        let numbers = |position| NumberColumn::open(file, position, self.rows, vector.storage);
        if vector.storage == Storage::Text {
            return Ok(Stored::Text(TextColumn::open(file, *position, self.rows, self.unmarked)?));
        }
        if vector.class != Class::Factor {
            return Ok(Stored::Numbers(numbers(*position)?));
        }
        // A version, the number of levels and the position of the codes; then the levels.
        let head = read_at(file, *position, 16)?;
        let count = number::<4>(&head, 4);
        let codes = (count > 0).then(|| numbers(number::<8>(&head, 8))).transpose()?;
        Ok(Stored::Factor(TextColumn::open(file, position + 16, count, self.unmarked)?, count, codes))
    }

    fn reader(&self, column: usize) -> Result<(ReadColumn, u64)> {
        let (file, (position, vector)) = (self.file.clone(), self.columns[column].clone());
        let width = vector.storage.width() as u64;
        Ok(match self.stored(column)? {
            Stored::Numbers(numbers) => (Box::new(move |rows| vector.decode(numbers.read(&*file, rows)?)), width),
            Stored::Text(text) => {
                let stored = (text.end(&*file)? - position).min(file.size());
                (Box::new(move |rows| text.read(&*file, rows)), 8 + stored * TEXT_RATIO / self.rows)
            }
            Stored::Factor(_, _, None) => {
                (Box::new(move |rows| Ok(new_null_array(&vector.data_type(), (rows.end - rows.start) as usize))), width)
            }
            Stored::Factor(levels, count, Some(codes)) => {
                let levels = levels.read(&*file, 0..count)?;
                (Box::new(move |rows| factor(&vector.decode(codes.read(&*file, rows)?)?, &levels)), width)
            }
        })
    }
}

impl Source for Fst {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn scan(&self, _group: &str, scan: &Scan) -> Result<Parts> {
        if self.rows == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        parts(&self.tree, scan, |column| self.reader(column))
    }
}
