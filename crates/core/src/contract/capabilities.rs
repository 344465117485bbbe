//! What a format can hold, as data. Refusals, advice, the docs and the conformance suite all read it.

use arrow::datatypes::DataType;

use crate::StoredType;

/// A class of types that a format holds or lacks as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float16,
    Float32,
    Float64,
    Complex,
    Decimal,
    /// Text of any length.
    Text,
    /// Text padded to the width in the variable's stored type.
    FixedText,
    /// Text of one byte per cell.
    Char,
    Binary,
    FixedBinary,
    Date,
    Time,
    /// An instant with no time zone.
    Timestamp,
    ZonedTimestamp,
    Duration,
    Interval,
    Dictionary,
    RunEnds,
    List,
    FixedList,
    Struct,
    Map,
    Union,
}

impl Kind {
    #[rustfmt::skip]
    pub const ALL: [Self; 33] = {
        use Kind::*;
        [
            Null, Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64, Complex,
            Decimal, Text, FixedText, Char, Binary, FixedBinary, Date, Time, Timestamp, ZonedTimestamp, Duration,
            Interval, Dictionary, RunEnds, List, FixedList, Struct, Map, Union,
        ]
    };

    /// The kind of the type itself, whatever is inside it.
    pub fn of(data_type: &DataType, stored: Option<&StoredType>) -> Self {
        use DataType as T;
        match (data_type, stored) {
            (T::Struct(_), Some(StoredType::Complex { .. })) => Self::Complex,
            (T::Utf8, Some(StoredType::Char)) => Self::Char,
            (T::Utf8, Some(StoredType::FixedText { .. } | StoredType::Utf32 { .. })) => Self::FixedText,
            (T::Null, _) => Self::Null,
            (T::Boolean, _) => Self::Bool,
            (T::Int8, _) => Self::Int8,
            (T::Int16, _) => Self::Int16,
            (T::Int32, _) => Self::Int32,
            (T::Int64, _) => Self::Int64,
            (T::UInt8, _) => Self::UInt8,
            (T::UInt16, _) => Self::UInt16,
            (T::UInt32, _) => Self::UInt32,
            (T::UInt64, _) => Self::UInt64,
            (T::Float16, _) => Self::Float16,
            (T::Float32, _) => Self::Float32,
            (T::Float64, _) => Self::Float64,
            (T::Decimal32(..) | T::Decimal64(..) | T::Decimal128(..) | T::Decimal256(..), _) => Self::Decimal,
            (T::Utf8 | T::LargeUtf8 | T::Utf8View, _) => Self::Text,
            (T::Binary | T::LargeBinary | T::BinaryView, _) => Self::Binary,
            (T::FixedSizeBinary(_), _) => Self::FixedBinary,
            (T::Date32 | T::Date64, _) => Self::Date,
            (T::Time32(_) | T::Time64(_), _) => Self::Time,
            (T::Timestamp(_, None), _) => Self::Timestamp,
            (T::Timestamp(_, Some(_)), _) => Self::ZonedTimestamp,
            (T::Duration(_), _) => Self::Duration,
            (T::Interval(_), _) => Self::Interval,
            (T::Dictionary(..), _) => Self::Dictionary,
            (T::RunEndEncoded(..), _) => Self::RunEnds,
            (T::List(_) | T::LargeList(_) | T::ListView(_) | T::LargeListView(_), _) => Self::List,
            (T::FixedSizeList(..), _) => Self::FixedList,
            (T::Struct(_), _) => Self::Struct,
            (T::Map(..), _) => Self::Map,
            (T::Union(..), _) => Self::Union,
        }
    }
}

/// A set of [`Kind`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u64);

impl Types {
    pub const ALL: Self = Self::of(&Kind::ALL);
    pub const SIGNED: Self = Self::of(&[Kind::Int8, Kind::Int16, Kind::Int32, Kind::Int64]);
    pub const INTEGERS: Self = Self::SIGNED.and(&[Kind::UInt8, Kind::UInt16, Kind::UInt32, Kind::UInt64]);
    /// Integers, float32 and float64.
    pub const NUMBERS: Self = Self::INTEGERS.and(&[Kind::Float32, Kind::Float64]);
    /// The plain types of one fixed size, which are those of NumPy.
    pub const FIXED_WIDTH: Self = Self::NUMBERS
        .and(&[Kind::Bool, Kind::Float16, Kind::Complex, Kind::FixedText, Kind::Char, Kind::FixedBinary])
        .and(&[Kind::Date, Kind::Timestamp, Kind::Duration]);

    pub const fn of(kinds: &[Kind]) -> Self {
        Self(0).and(kinds)
    }

    #[must_use]
    pub const fn and(self, kinds: &[Kind]) -> Self {
        match kinds {
            [] => self,
            [first, rest @ ..] => Self(self.0 | 1 << *first as u32).and(rest),
        }
    }

    #[must_use]
    pub const fn without(self, kinds: &[Kind]) -> Self {
        Self(self.0 & !Self::of(kinds).0)
    }

    pub const fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    pub fn kinds(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |kind| self.has(*kind))
    }
}

/// The shape of the trees that a format holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// One table, at the root.
    Table,
    /// One table at the root, or several as the root's child groups.
    Tables,
    /// One nameless array. A table becomes an array of records, or a matrix where the format has no `Struct`.
    Array,
    /// Any variables, at the root.
    Variables,
    /// Any variables, in nested groups.
    Tree,
}

/// How a format's sink takes its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// By `encode_rows`. The number of rows may be unknown.
    Rows,
    /// By `encode_region`. Every size in the tree is known.
    Regions,
}

/// The attributes that a format holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeSupport {
    None,
    /// One text each.
    Text,
    /// Any JSON value, so numbers lose their width.
    Json,
    /// Text, and lists of the format's number types.
    Lists,
    /// Arrays of any shape and of any of the format's types.
    Arrays,
}

/// What a format's writer can hold and do. Start from [`table`](Self::table) or [`grid`](Self::grid).
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub structure: Structure,
    pub feed: Feed,
    /// The types whose every value it holds. The engine converts others where no value changes.
    pub types: Types,
    /// The types that may stand inside a list, struct or map.
    pub nested_types: Types,
    /// Types are recorded, and so come back as written. Text formats keep only values.
    pub typed: bool,
    /// Every type has a null. Otherwise the engine marks nulls with a fill value, or refuses.
    pub nulls: bool,
    /// The fewest and the most dimensions of a variable.
    pub ranks: (usize, usize),
    pub named_dimensions: bool,
    /// Beside its arrays it knows tables and times as such, so no convention need stand in for them.
    pub native_tables: bool,
    /// It records which dimensions are unlimited.
    pub marks_unlimited: bool,
    pub attributes: AttributeSupport,
    /// Otherwise the engine puts a link's target in its place.
    pub links: bool,
    /// It stores variables in chunks, whose shape the engine proposes in each layout.
    pub chunked: bool,
    /// It stores row groups, which should be large.
    pub row_groups: bool,
    /// The `--compression` names that it writes.
    pub codecs: &'static [&'static str],
    /// Those of `codecs` that its usual readers have built in. The first is the default.
    pub usual_codecs: &'static [&'static str],
    /// The family of text formats whose spelling it takes over as typed.
    pub as_typed: Option<&'static str>,
    /// It is written front to back, so it can go to a pipe.
    pub streams: bool,
    /// The edits that it makes in place. The engine makes the others by rewriting the file.
    pub appends: bool,
    pub writes_regions: bool,
    pub edits_attributes: bool,
    /// Some columns or regions can be read without the rest, also from an object store.
    pub partial_reads: bool,
    /// Languages and tools with a usual reader for it.
    pub read_by: &'static [&'static str],
}

impl Capabilities {
    /// One table with nulls and recorded types, written by rows, and nothing else.
    pub const fn table(types: Types) -> Self {
        Self {
            structure: Structure::Table,
            feed: Feed::Rows,
            types,
            nested_types: types,
            typed: true,
            nulls: true,
            ranks: (1, 1),
            named_dimensions: false,
            native_tables: false,
            marks_unlimited: true,
            attributes: AttributeSupport::None,
            links: false,
            chunked: false,
            row_groups: false,
            codecs: &[],
            usual_codecs: &[],
            as_typed: None,
            streams: false,
            appends: false,
            writes_regions: false,
            edits_attributes: false,
            partial_reads: false,
            read_by: &[],
        }
    }

    /// Arrays of any rank without nulls, written by regions, and nothing else.
    pub const fn grid(structure: Structure, types: Types) -> Self {
        Self { structure, feed: Feed::Regions, nulls: false, ranks: (0, crate::limits::RANK), ..Self::table(types) }
    }

    pub fn keeps_tables(&self) -> bool {
        self.native_tables || self.holds_only_tables()
    }

    pub fn holds_only_tables(&self) -> bool {
        matches!(self.structure, Structure::Table | Structure::Tables)
    }
}
