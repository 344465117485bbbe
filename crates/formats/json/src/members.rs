//! Reads objects into one column per key, for rows and for nested structs alike.
//!
//! Each key remembers which key followed it last time. That guess is checked by comparing bytes, so a file
//! with a steady key order, whichever it is, needs no hashing.
//! Invariant: after each object, every column has one more value.

use std::sync::Arc;

use indexmap::IndexMap;
use tabgrid_core::arrow::array::ArrayRef;
use tabgrid_core::{Error, Result, ResultExt};
use tabgrid_infer::Words;

use crate::alike::Cells;
use crate::canonical::repeated_key;
use crate::column::{Builder, disagrees};
use crate::cursor::Cursor;
use crate::plan::Plan;
use crate::string::key_text;
use crate::views::Views;

/// The keys of an object, in order, and how each one's values are read.
pub(crate) type Keys = Arc<IndexMap<String, Plan>>;

pub(crate) struct Members {
    keys: Keys,
    slots: Vec<Slot>,
    /// The slot that is expected first.
    first: usize,
    /// How many objects were begun.
    objects: usize,
}

pub(crate) struct Slot {
    key: Pattern,
    /// The slot that is expected after this one.
    next: usize,
    /// The number of the last object that had this key.
    seen_in: usize,
    /// `None` if the values are not wanted.
    pub values: Option<Builder>,
    pub as_typed: Option<Views>,
}

/// Text that is expected, with its first 16 bytes as one number.
pub(crate) struct Pattern {
    text: Vec<u8>,
    head: u128,
    mask: u128,
}

impl Pattern {
    pub fn new(text: Vec<u8>) -> Self {
        let head = text.iter().take(16).rev().fold(0, |head, &byte| head << 8 | u128::from(byte));
        Self { mask: u128::MAX >> (8 * 16usize.saturating_sub(text.len())), head, text }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// It may miss a match in the last 16 bytes.
    #[inline(always)]
    pub fn starts(&self, bytes: &[u8]) -> bool {
        if self.text.len() > 16 {
            return bytes.starts_with(&self.text);
        }
        bytes.first_chunk().is_some_and(|head| u128::from_le_bytes(*head) & self.mask == self.head)
    }
}

impl Slot {
    #[inline(always)]
    fn read(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
        let first = cursor.peek();
        let start = cursor.at;
        match &mut self.values {
            Some(values) => values.read(cursor, first, depth)?,
            None => cursor.skip(depth)?,
        }
        if let Some(as_typed) = &mut self.as_typed {
            as_typed.push(cursor.text(), start..cursor.at);
        }
        Ok(())
    }

    fn push_null(&mut self) {
        self.values.iter_mut().for_each(Builder::push_null);
        self.as_typed.iter_mut().for_each(Views::push_null);
    }

    /// Takes the `cells` that are plainly of the `plan` together, and each of the others through the cursor.
    fn read_cells(&mut self, cursor: &mut Cursor<'_>, plan: &Plan, cells: Cells<'_>, words: &mut Words) -> Result<()> {
        let (mut others, mut done) = (cells.others(cursor.text(), plan, self.values.is_some(), words), 0);
        loop {
            let lane = cells.count.min(others.trailing_zeros() as usize);
            if let Some(values) = &mut self.values {
                values.extend(cursor.text(), cells.spans.of_rows(done..lane), &words.bits[done..lane]);
            }
            if let Some(as_typed) = &mut self.as_typed {
                cells.spans.of_rows(done..lane).for_each(|span| as_typed.push(cursor.text(), span));
            }
            let Some(span) = cells.spans.of_rows(lane..cells.count).next() else { return Ok(()) };
            cursor.at = span.start;
            self.read(cursor, 1)?;
            cursor.peek();
            if cursor.at != span.end {
                return Err(cursor.unexpected("`,` or `}`"));
            }
            (others, done) = (others & (others - 1), lane + 1);
        }
    }
}

impl Members {
    /// Wants no column yet.
    pub fn new(keys: &Keys) -> Self {
        let slot = |(position, key): (usize, &String)| Slot {
            key: Pattern::new(key_text(key)),
            next: position + 1,
            seen_in: 0,
            values: None,
            as_typed: None,
        };
        Self { keys: keys.clone(), slots: keys.keys().enumerate().map(slot).collect(), first: 0, objects: 0 }
    }

    /// Wants the values of every key.
    pub fn all(keys: &Keys) -> Self {
        let mut members = Self::new(keys);
        members.slots.iter_mut().zip(keys.values()).for_each(|(slot, plan)| slot.values = Some(Builder::new(plan, 0)));
        members
    }

    pub fn slot(&mut self, position: usize) -> &mut Slot {
        &mut self.slots[position]
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.keys.get_index_of(key)
    }

    pub fn len(&self) -> usize {
        self.objects
    }

    /// Reads the object at the cursor.
    pub fn read_object(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<()> {
        self.objects += 1;
        let (mut previous, mut expected, mut count) = (None, self.first, 0);
        let mut more = cursor.enter(b'}');
        while more {
            cursor.peek();
            match self.slots.get(expected) {
                Some(slot) if slot.key.starts(cursor.rest()) => cursor.at += slot.key.len(),
                _ => expected = self.look_up(cursor, previous)?,
            }
            let slot = &mut self.slots[expected];
            if std::mem::replace(&mut slot.seen_in, self.objects) == self.objects {
                return Err(repeated_key(self.name(expected)));
            }
            if let Err(error) = slot.read(cursor, depth + 1) {
                return Err(self.place(error, expected));
            }
            (previous, expected, count) = (Some(expected), slot.next, count + 1);
            more = cursor.more(b'}')?;
        }
        if count < self.slots.len() {
            self.fill_absent();
        }
        Ok(())
    }

    /// Reads `count` objects, given as the cells of each key that they have.
    pub fn read_cells<'a>(
        &mut self,
        cursor: &mut Cursor<'_>,
        count: usize,
        columns: impl Iterator<Item = (usize, Cells<'a>)>,
    ) -> Result<()> {
        let mut words = Words::default();
        self.objects += count;
        for (position, cells) in columns {
            self.slots[position].seen_in = self.objects;
            let outcome = self.slots[position].read_cells(cursor, &self.keys[position], cells, &mut words);
            outcome.map_err(|error| self.place(error, position))?;
        }
        for slot in self.slots.iter_mut().filter(|slot| slot.seen_in != self.objects) {
            (0..count).for_each(|_| slot.push_null());
        }
        Ok(())
    }

    /// Reads the array at the cursor, whose items are the columns in order.
    pub fn read_array(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.objects += 1;
        let mut slots = self.slots.iter_mut();
        cursor.items(|cursor| {
            let slot = slots.next().ok_or_else(|| disagrees("a row is longer than the first rows"))?;
            slot.seen_in = self.objects;
            slot.read(cursor, 1)
        })?;
        self.fill_absent();
        Ok(())
    }

    /// Reads the value at the cursor as the only column.
    pub fn read_value(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.objects += 1;
        self.slots[0].read(cursor, 0)
    }

    /// Adds an object that has no keys.
    pub fn push_empty(&mut self) {
        self.objects += 1;
        self.fill_absent();
    }

    /// The values of the keys whose values are wanted.
    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        let named = self.slots.into_iter().zip(self.keys.keys());
        named.filter_map(|(slot, name)| Some(slot.values?.finish().in_variable(name))).collect()
    }

    #[inline(never)]
    fn look_up(&mut self, cursor: &mut Cursor<'_>, previous: Option<usize>) -> Result<usize> {
        let key = cursor.key()?.text()?;
        let position =
            self.position(&key).ok_or_else(|| disagrees(&format!("the key `{key}` is not in the first rows")))?;
        *previous.map_or(&mut self.first, |previous| &mut self.slots[previous].next) = position;
        Ok(position)
    }

    #[inline(never)]
    fn fill_absent(&mut self) {
        self.slots.iter_mut().filter(|slot| slot.seen_in != self.objects).for_each(Slot::push_null);
    }

    fn name(&self, position: usize) -> &str {
        self.keys.get_index(position).map_or("", |(name, _)| name)
    }

    #[cold]
    fn place(&self, error: Error, position: usize) -> Error {
        error.at(format!("key `{}`", self.name(position)))
    }
}
