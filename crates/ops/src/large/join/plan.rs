//! The columns of a join: how its keys are compared, what it reads of each side, and where each column comes from.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use indexmap::IndexSet;
use tabgrid_core::values::{cast_exact, compact, plain_type, type_name};
use tabgrid_core::{Column, Error, ErrorKind, Group, Parts, Result, ResultExt, Scan, Source, Variable, batch_of};
use tabgrid_engine::{Dataset, common_type};

use super::{How, JoinOptions};
use crate::large::columns::{streamed_scan, unnamed};
use crate::large::flow::mapped;
use crate::large::keys::{DELIMITED, family, for_equality};

/// In place of a group or a row: there is none.
pub(super) const ABSENT: u32 = u32::MAX;

/// One key: its column on each side, and the type that they are compared in.
struct Key {
    sides: [Column; 2],
    data_type: DataType,
}

/// The column on each side that a column of the result is taken from. A key has both.
type Origin = [Option<usize>; 2];

pub(super) struct Plan {
    pub tree: Group,
    /// The left table's lines can pass as typed, with the other columns after them.
    pub has_records: bool,
    how: How,
    sides: [Dataset; 2],
    keys: Vec<Key>,
    origins: Vec<Origin>,
}

impl Plan {
    pub fn new(left: &Dataset, right: &Dataset, options: &JoinOptions) -> Result<Self> {
        if options.on.is_empty() {
            return Err(Error::usage("no column to join on is named").help("name one with `--on`"));
        }
        let (how, sides) = (options.how, [left.clone(), right.clone()]);
        let mut columns = left.tree().variables.clone();
        let mut origins: Vec<Origin> = (0..columns.len()).map(|at| [Some(at), None]).collect();
        columns.iter_mut().for_each(|column| column.nullable |= how.keeps_lone_right());
        let mut keys = Vec::new();
        for (left_name, right_name) in &options.on {
            let at = left.tree().position(left_name).in_file(&left.name)?;
            let other = right.tree().position(right_name).in_file(&right.name)?;
            let key = Key::of(&sides, [at, other])?;
            if how.keeps_lone_right() {
                let (column, twin) = (&mut columns[at], &right.tree().variables[other]);
                let spelling = column.as_typed.filter(|spelling| twin.as_typed == Some(spelling));
                let shared = common_type(&column.data_type, &twin.data_type).filter(|_| !key.data_type.is_decimal());
                column.retype(shared.unwrap_or_else(|| key.data_type.clone()));
                (column.as_typed, origins[at][1]) = (spelling, Some(other));
            }
            keys.push(key);
        }
        let mut names: HashSet<String> = columns.iter().map(|column| column.name.clone()).collect();
        let is_key = |at: usize| keys.iter().any(|key| key.sides[1].position() == Some(at));
        for (at, column) in right.tree().variables.iter().enumerate().filter(|(at, _)| how.pairs_rows() && !is_key(*at))
        {
            let suffix = if left.tree().position(&column.name).is_ok() { &options.suffix[..] } else { "" };
            let name = format!("{}{suffix}", column.name);
            if !names.insert(name.clone()) {
                return Err(
                    Error::usage(format!("two columns would be named `{name}`")).help("choose another `--suffix`")
                );
            }
            columns.push(Variable { name, nullable: column.nullable || how.keeps_lone_left(), ..column.clone() });
            origins.push([None, Some(at)]);
        }
        columns.iter_mut().for_each(|column| column.layout.stored_bytes = None);
        let Group { attributes, details, .. } = left.tree().clone();
        let tree = Group { attributes, details, ..Group::table(columns, None) };
        Ok(Self {
            tree,
            has_records: left.source.has_records("") && !how.keeps_lone_right(),
            how,
            sides,
            keys,
            origins,
        })
    }

    pub fn request(&self, scan: &Scan) -> Request {
        let (mut carried, mut fields, mut origins) = ([IndexSet::new(), IndexSet::new()], Vec::new(), Vec::new());
        for column in scan.columns.iter().flat_map(|column| self.spelled_out(*column)) {
            let Some(at) = column.position() else {
                origins.push([Some(carried[0].insert_full(column).0), None]);
                fields.push(column.field(self.sides[0].tree()));
                continue;
            };
            origins.push([0, 1].map(|side| {
                let (own, variables) = (self.origins[at][side]?, &self.sides[side].tree().variables);
                let is_text = self.tree.variables[at].data_type.is_string() && !variables[own].data_type.is_string();
                // A key that was matched as text is given as that text.
                let form =
                    if is_text && variables[own].as_typed == Some(DELIMITED) { Column::AsTyped(at) } else { column };
                Some(carried[side].insert_full(form.moved(|_| own)).0)
            }));
            fields.push(column.field(&self.tree));
        }
        let [left, right] = [0, 1].map(|side| {
            let mut input = streamed_scan(scan, carried[side].iter().copied().collect());
            let positions = Column::include_in(self.keys.iter().map(|key| key.sides[side]), &mut input.columns);
            let keys = positions.into_iter().zip(self.keys.iter().map(|key| key.data_type.clone())).collect();
            let Dataset { source, name, .. } = self.sides[side].clone();
            Input { source, name, carried: carried[side].len(), keys, is_held: side == 1, scan: input }
        });
        let (schema, part_bytes) = (Arc::new(Schema::new(fields)), left.scan.part_bytes);
        Request { how: self.how, left, right, schema, origins, part_bytes }
    }

    /// A record is the left table's, and then the right columns.
    fn spelled_out(&self, column: Column) -> Vec<Column> {
        let (lefts, variables) = (self.sides[0].tree().variables.len(), &self.tree.variables);
        let form = |at: usize| {
            if family(&variables[at]) == family(&variables[0]) { Column::AsTyped(at) } else { Column::Value(at) }
        };
        let rights = (lefts..self.origins.len()).filter(|_| column == Column::Record).map(form);
        std::iter::once(column).chain(rights).collect()
    }
}

impl Key {
    fn of(sides: &[Dataset; 2], positions: [usize; 2]) -> Result<Self> {
        let [left, right] = [0, 1].map(|side| &sides[side].tree().variables[positions[side]]);
        let (a, b) = (plain_type(&left.data_type), plain_type(&right.data_type));
        let is_mixed = |a: &DataType, b: &DataType| *a == DataType::UInt64 && b.is_signed_integer();
        let common =
            if is_mixed(a, b) || is_mixed(b, a) { Some(DataType::Decimal128(20, 0)) } else { common_type(a, b) };
        if let Some(data_type) = common {
            return Ok(Self { sides: positions.map(Column::Value), data_type });
        }
        // One file's postal codes may look like numbers, where the other's leading zeros make them text.
        let as_text = |column: &Variable, at| match plain_type(&column.data_type).is_string() {
            true => Some(Column::Value(at)),
            false => (column.as_typed == Some(DELIMITED)).then_some(Column::AsTyped(at)),
        };
        let texts =
            as_text(left, positions[0]).zip(as_text(right, positions[1])).filter(|_| a.is_string() || b.is_string());
        if let Some(texts) = texts {
            return Ok(Self { sides: texts.into(), data_type: DataType::Utf8 });
        }
        let kind = if sides.iter().any(|side| side.provisional) { ErrorKind::Provisional } else { ErrorKind::Refused };
        let (here, there) = (type_name(&left.data_type), type_name(&right.data_type));
        Err(Error::new(kind, format!("it is {here}, and `{}` in {} is {there}", right.name, sides[1].name))
            .in_variable(&left.name)
            .in_file(&sides[0].name)
            .help(format!("give both one type with `--types {}=TYPE`", left.name)))
    }
}

/// What one scan of a join reads of one side.
pub(super) struct Input {
    source: Arc<dyn Source>,
    name: String,
    scan: Scan,
    /// So many of the scan's first columns go into the result.
    carried: usize,
    keys: Vec<(usize, DataType)>,
    /// Its rows stay in memory, so they must not keep the buffers that they were read into.
    is_held: bool,
}

impl Input {
    /// The carried columns, and then the key, which is null where any of its columns is.
    pub fn scan(&self) -> Result<Parts> {
        let (keys, name, carried, is_held) = (self.keys.clone(), self.name.clone(), self.carried, self.is_held);
        Ok(mapped(self.source.scan("", &self.scan)?, move |batch| {
            let key_column = |(at, data_type): &(usize, DataType)| {
                let cast = cast_exact(batch.column(*at), data_type);
                let cast = cast.map_err(|error| error.help("give the keys one type with `--types`"));
                cast.in_variable(batch.schema_ref().field(*at).name()).in_file(&name)
            };
            let key_columns = keys.iter().map(key_column).collect::<Result<Vec<_>>>()?;
            let nulls =
                key_columns.iter().fold(None, |all, it| NullBuffer::union(all.as_ref(), it.logical_nulls().as_ref()));
            let (offsets, bytes, _) = for_equality(&key_columns)?.into_parts();
            let key: ArrayRef = Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?);
            let columns =
                batch.columns()[..carried].iter().map(|it| if is_held { compact(it) } else { Ok(it.clone()) });
            unnamed(columns.chain([Ok(key)]).collect::<Result<_>>()?, batch.num_rows())
        }))
    }
}

/// One scan of a join.
pub(super) struct Request {
    pub how: How,
    pub left: Input,
    pub right: Input,
    pub schema: SchemaRef,
    pub part_bytes: u64,
    /// Positions among the carried columns.
    origins: Vec<Origin>,
}

/// Rows of the result, as the numbers of the rows that they are made of.
pub(super) struct Pairs {
    /// `None` for right rows with no partner.
    pub left: Option<RecordBatch>,
    pub left_rows: Vec<u32>,
    pub right_rows: Vec<u32>,
}

impl Pairs {
    pub fn of(left: Option<&RecordBatch>) -> Self {
        let list = || Vec::with_capacity(left.map_or(0, RecordBatch::num_rows));
        Self { left: left.cloned(), left_rows: list(), right_rows: list() }
    }

    #[inline]
    pub fn push(&mut self, left: u32, right: u32) {
        self.left_rows.push(left);
        self.right_rows.push(right);
    }
}

impl Request {
    pub fn gather(&self, pairs: Pairs, right: Option<&RecordBatch>) -> Result<RecordBatch> {
        let Pairs { left, left_rows, mut right_rows } = pairs;
        let rows = right_rows.len();
        let is_each_once = left.as_ref().is_some_and(|left| left_rows.iter().copied().eq(0..left.num_rows() as u32));
        let partnered = NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| right_rows[row] != ABSENT));
        right_rows.iter_mut().for_each(|row| *row = if *row == ABSENT { 0 } else { *row });
        let right_rows = UInt32Array::new(right_rows.into(), Some(partnered).filter(|it| it.null_count() > 0));
        let left_rows = UInt32Array::from(left_rows);
        let column = |(origin, field): (&Origin, &Arc<arrow::datatypes::Field>)| {
            let values = match (left.as_ref().zip(origin[0]), right.zip(origin[1])) {
                (Some((left, at)), _) if is_each_once => left.column(at).clone(),
                (Some((left, at)), _) => take(left.column(at), &left_rows, None)?,
                (None, Some((right, at))) => take(right.column(at), &right_rows, None)?,
                (None, None) => new_null_array(field.data_type(), rows),
            };
            cast_exact(&values, field.data_type()).in_variable(field.name())
        };
        batch_of(&self.schema, self.origins.iter().zip(self.schema.fields()).map(column).collect::<Result<_>>()?, rows)
    }
}
