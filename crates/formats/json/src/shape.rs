//! What was seen at one place in the rows, and the plan that holds all of it.
//!
//! Invariant: merging shapes in the order of their rows gives the shape of all those rows.

use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::Result;
use tabgrid_infer::{EXACT_INTEGERS, Spelling, StringGuess};

use crate::cursor::{Cursor, check_depth};
use crate::plan::{DECIMAL_DIGITS, Plan};

/// Nested objects with more keys than this between them are maps: their keys are data.
const MOST_MEMBERS: usize = 1000;
/// So are the items of lists, if as structs they would take more cells than this, and this many for each value.
const FEW_CELLS: u64 = 1 << 20;
const MOST_CELLS_PER_VALUE: u64 = 64;

const BOOL: u16 = 1 << 0;
/// Integers, each in the first of these classes that holds it.
const FLOAT_EXACT: u16 = 1 << 1;
const INT64: u16 = 1 << 2;
const UINT64: u16 = 1 << 3;
const DECIMAL: u16 = 1 << 4;
const NEGATIVE: u16 = 1 << 5;
const FRACTION: u16 = 1 << 6;
/// A number that no numeric type holds.
const DIGITS: u16 = 1 << 7;
const STRING: u16 = 1 << 8;
const LIST: u16 = 1 << 9;
const OBJECT: u16 = 1 << 10;

#[derive(Clone, Default)]
pub(crate) struct Shape {
    seen: u16,
    /// How many values were seen, nulls too.
    count: u64,
    pub strings: StringGuess,
    items: Option<Box<Shape>>,
    pub members: IndexMap<String, Shape>,
    /// All members' values as one, in place of `members`, once there are too many.
    entries: Option<Box<Shape>>,
}

impl Shape {
    /// Takes the value at the cursor into account.
    pub fn observe(&mut self, cursor: &mut Cursor<'_>, depth: usize, spelling: &Spelling) -> Result<()> {
        self.count += 1;
        self.seen |= match cursor.peek() {
            b'n' => cursor.word("null").map(|()| 0)?,
            b't' | b'f' => cursor.skip(depth).map(|()| BOOL)?,
            b'"' => {
                self.strings.observe(&cursor.string()?.text()?, spelling);
                STRING
            }
            b'[' => {
                check_depth(depth)?;
                let items = self.items.get_or_insert_default();
                cursor.items(|cursor| items.observe(cursor, depth + 1, spelling)).map(|()| LIST)?
            }
            b'{' => {
                self.observe_members(cursor, depth, spelling)?;
                self.fold_if_map();
                OBJECT
            }
            _ => number_class(cursor)?,
        };
        Ok(())
    }

    pub fn observe_members(&mut self, cursor: &mut Cursor<'_>, depth: usize, spelling: &Spelling) -> Result<()> {
        check_depth(depth)?;
        let mut expected = 0;
        cursor.members(|cursor, key| {
            if let Some(entries) = &mut self.entries {
                return entries.observe(cursor, depth + 1, spelling);
            }
            let key = key.text()?;
            let position = match self.members.get_index(expected) {
                Some((name, _)) if *name == key => expected,
                _ => self.position(&key),
            };
            expected = position + 1;
            self.members[position].observe(cursor, depth + 1, spelling)
        })
    }

    /// The position of the member `key`, which is added if it is new.
    pub fn position(&mut self, key: &str) -> usize {
        self.members.get_index_of(key).unwrap_or_else(|| self.members.insert_full(key.into(), Self::default()).0)
    }

    /// Adds the members of a later shape.
    pub fn merge_members(&mut self, later: IndexMap<String, Self>) {
        later.into_iter().for_each(|(key, member)| self.members.entry(key).or_default().merge(member));
    }

    fn merge(&mut self, later: Self) {
        self.seen |= later.seen;
        self.count += later.count;
        self.strings.merge(later.strings);
        for (ours, theirs) in [(&mut self.items, later.items), (&mut self.entries, later.entries)] {
            theirs.into_iter().for_each(|theirs| ours.get_or_insert_default().merge(*theirs));
        }
        self.merge_members(later.members);
        self.fold_if_map();
    }

    fn fold_if_map(&mut self) {
        if self.entries.is_some() || self.members.len() > MOST_MEMBERS {
            let entries = self.entries.get_or_insert_default();
            self.members.drain(..).for_each(|(_, member)| entries.merge(member));
        }
    }

    /// The arrays that it takes as a struct, and the values that were seen for it and for them.
    fn arrays_and_values(&self) -> (u64, u64) {
        let members = self.members.values().filter(|_| self.seen == OBJECT).map(Self::arrays_and_values);
        let (arrays, values) = members.fold((0, self.count), |all, one| (all.0 + one.0, all.1 + one.1));
        (arrays.max(1), values)
    }

    /// The plan for the items of lists or the values of maps, of which one row may hold any number.
    fn item_plan(&self, spelling: &Spelling) -> Plan {
        let (arrays, values) = self.arrays_and_values();
        if self.count.saturating_mul(arrays) <= FEW_CELLS.max(MOST_CELLS_PER_VALUE * values) {
            return self.plan(spelling);
        }
        let mut entries = Self::default();
        self.members.values().for_each(|member| entries.merge(member.clone()));
        Plan::Map(Box::new(entries.item_plan(spelling)))
    }

    pub fn plan(&self, spelling: &Spelling) -> Plan {
        let only = |classes: u16| self.seen & !classes == 0;
        let inner =
            |shape: &Option<Box<Self>>| Box::new(shape.as_ref().map_or(Plan::Null, |it| it.item_plan(spelling)));
        match self.seen {
            0 => Plan::Null,
            BOOL => Plan::Bool,
            STRING => self.strings.moments(spelling).map_or(Plan::Text, |it| Plan::Parsed(it, spelling.clone())),
            LIST => Plan::List(inner(&self.items)),
            OBJECT if self.members.is_empty() => Plan::Map(inner(&self.entries)),
            OBJECT => {
                let members = self.members.iter().map(|(key, member)| (key.clone(), member.plan(spelling)));
                Plan::Struct(Arc::new(members.collect()))
            }
            _ if only(FLOAT_EXACT | INT64 | NEGATIVE) => Plan::Signed,
            _ if only(FLOAT_EXACT | INT64 | UINT64) => Plan::Unsigned,
            _ if only(FLOAT_EXACT | INT64 | UINT64 | DECIMAL | NEGATIVE) => Plan::Decimal,
            _ if only(FLOAT_EXACT | NEGATIVE | FRACTION) => Plan::Float,
            _ => Plan::Mixed,
        }
    }
}

fn number_class(cursor: &mut Cursor<'_>) -> Result<u16> {
    let start = cursor.at;
    let number = cursor.number()?;
    if !number.whole {
        return Ok(if number.float(cursor.since(start)).is_some() { FRACTION } else { DIGITS });
    }
    let Some(whole) = number.short_integer().map(i128::from).or_else(|| cursor.since(start).parse().ok()) else {
        return Ok(DIGITS);
    };
    let class = match whole.unsigned_abs() {
        size if size <= EXACT_INTEGERS.into() => FLOAT_EXACT,
        _ if i64::try_from(whole).is_ok() => INT64,
        _ if u64::try_from(whole).is_ok() => UINT64,
        size if size < 10u128.pow(DECIMAL_DIGITS.into()) => DECIMAL,
        _ => DIGITS,
    };
    Ok(if whole < 0 { class | NEGATIVE } else { class })
}
