//! Looks at the first rows of a file, or at all of them, for the keys and their types.

use tabgrid_core::{Context, Error, ErrorKind, ReadOptions, Result, pipeline};
use tabgrid_infer::Spelling;

use crate::cursor::Cursor;
use crate::rows::{RowKind, RowReader, Rows, Stretch};
use crate::shape::Shape;

const SAMPLE_BYTES: u64 = 1 << 20;
const CHUNK_BYTES: usize = 256 << 10;
const MOST_COLUMNS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Survey {
    /// Its members are the columns.
    pub shape: Shape,
    pub rows: u64,
    pub bytes: u64,
    /// It covers every row.
    pub is_whole: bool,
}

impl Survey {
    pub fn of(rows: &Rows, spelling: &Spelling, options: &ReadOptions) -> Result<Self> {
        let context = &options.context;
        if options.settle_types && rows.file.size_hint() > SAMPLE_BYTES {
            let all = |exact| Self::of_all(rows, spelling, context, exact);
            return context.pass("reading types", Some(rows.file.size_hint()), || match all(false) {
                Err(error) if error.kind() == ErrorKind::Provisional => all(true),
                settled => settled,
            });
        }
        let (mut stretches, mut sample) = (rows.stretches(SAMPLE_BYTES, true)?, Self::default());
        for stretch in stretches.by_ref().take(if options.settle_types { usize::MAX } else { 1 }) {
            sample.extend(Self::of_stretch(stretch?, rows.kind, spelling)?)?;
        }
        Ok(Self { is_whole: stretches.next().is_none(), ..sample })
    }

    fn of_all(rows: &Rows, spelling: &Spelling, context: &Context, exact: bool) -> Result<Self> {
        let stretches = rows.stretches(rows.file.run_bytes(context, context.part_bytes().min(8 << 20)), exact)?;
        let mut whole = Self { is_whole: true, ..Self::default() };
        let survey = |stretch| Self::of_stretch(stretch, rows.kind, spelling);
        pipeline::run(context, stretches, survey, |part| {
            context.advance(part.bytes);
            whole.extend(part)
        })?;
        Ok(whole)
    }

    fn of_stretch(mut stretch: Stretch, kind: RowKind, spelling: &Spelling) -> Result<Self> {
        let mut whole = Self { bytes: stretch.run.size(), ..Self::default() };
        let new = || Surveyor { kind, spelling, survey: Self::default() };
        while let Some((surveyor, _)) = stretch.next_chunk(CHUNK_BYTES, new)? {
            whole.extend(surveyor.survey)?;
        }
        Ok(whole)
    }

    fn extend(&mut self, later: Self) -> Result<()> {
        self.shape.merge_members(later.shape.members);
        (self.rows, self.bytes) = (self.rows + later.rows, self.bytes + later.bytes);
        self.check_width()
    }

    /// Adds those of a table's `columns` that no row has, each in its place.
    pub fn complete(&mut self, columns: Vec<String>) -> Result<()> {
        let members = &mut self.shape.members;
        if columns.iter().any(|name| !members.contains_key(name)) {
            let seen = std::mem::replace(members, columns.into_iter().map(|name| (name, Shape::default())).collect());
            self.shape.merge_members(seen);
        }
        self.check_width()
    }

    fn check_width(&self) -> Result<()> {
        if self.shape.members.len() > MOST_COLUMNS {
            return Err(Error::refused(format!("the rows have more than {MOST_COLUMNS} different keys"))
                .help("keys that are data belong in a nested object, which is read as a map"));
        }
        Ok(())
    }
}

struct Surveyor<'a> {
    kind: RowKind,
    spelling: &'a Spelling,
    survey: Survey,
}

impl RowReader for Surveyor<'_> {
    fn row(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.kind.check(cursor)?;
        self.survey.rows += 1;
        let (shape, mut position) = (&mut self.survey.shape, 0);
        match self.kind {
            RowKind::Objects => shape.observe_members(cursor, 0, self.spelling),
            RowKind::Arrays => cursor.items(|cursor| {
                if position == shape.members.len() {
                    shape.position(&format!("column_{}", position + 1));
                }
                position += 1;
                shape.members[position - 1].observe(cursor, 1, self.spelling)
            }),
            RowKind::Values => {
                let only = shape.position("value");
                shape.members[only].observe(cursor, 0, self.spelling)
            }
        }
    }
}
