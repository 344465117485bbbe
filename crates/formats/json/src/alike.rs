//! Reads a run of flat objects that are alike, a column at a time.
//!
//! Between two values, such objects have the same bytes: punctuation, spaces and a key. Those leads are learnt from
//! one object by the cursor. The marks then show where each must stand in the objects that follow, and a tile of them
//! is checked against the leads before any of its values is read. The first object that differs ends the run.
//! Invariant: every byte of an object that is taken is in a lead or in a value, and each value is checked.

use tabgrid_core::Result;
use tabgrid_infer::lines::Spans;
use tabgrid_infer::lines::masks::Vectors;
use tabgrid_infer::{LANES, Words};

use crate::cursor::Cursor;
use crate::cut::Layout;
use crate::marks::Search;
use crate::members::{Members, Pattern};
use crate::plan::Plan;
use crate::views::Views;

/// What all objects of a run share.
struct Form {
    leads: Vec<Lead>,
    /// Marks from one object to the next.
    stride: usize,
    /// Where the opening brace is in the first lead, which starts with the closing one of the object before.
    brace: usize,
}

/// What comes before a value.
struct Lead {
    text: Pattern,
    /// Among an object's marks, the one at which it starts and the one at which the value ends.
    marks: [usize; 2],
    /// Of its key.
    position: usize,
}

/// The values of one key in up to [`LANES`] objects. None is an array or an object, and spaces may follow each.
pub(crate) struct Cells<'a> {
    pub spans: Spans<'a>,
    pub count: usize,
    /// Whether any string may have an escape.
    has_escapes: bool,
}

impl Cells<'_> {
    /// The mask of the cells that are not plain. Plain are short numbers, booleans and strings, as the plan has them,
    /// and their bits are left in `words`. A string that `is_wanted` is plain only if it stands for its own bytes.
    pub fn others(&self, text: &str, plan: &Plan, is_wanted: bool, words: &mut Words) -> u64 {
        let (text, mut spans) = (text.as_bytes(), self.spans.clone());
        match plan {
            Plan::Signed | Plan::Float => {
                let beyond = u64::MAX.unbounded_shl(words.fill(text, &mut spans) as u32);
                let (declined, empty) = words.parse(matches!(plan, Plan::Float).then_some(b'.'));
                declined | empty | beyond
            }
            Plan::Bool => spans.zip(&mut words.bits).enumerate().fold(0, |others, (lane, (span, bits))| {
                // A lead comes before each value, so there are five bytes.
                let (last, length) = (&text[span.end - 5..span.end], span.len());
                let (is_true, is_false) = ((length == 4) & (last[1..] == *b"true"), (length == 5) & (last == b"false"));
                *bits = is_true.into();
                others | u64::from(is_true == is_false) << lane
            }),
            _ if is_wanted && (self.has_escapes || !matches!(plan, Plan::Text)) => u64::MAX,
            // The mark after an opening quote is the one that follows the closing quote.
            _ => spans.enumerate().fold(0, |others, (lane, span)| others | u64::from(text[span.start] != b'"') << lane),
        }
    }
}

/// Reads the objects after the one that the cursor has just passed, while they are alike. Returns their number.
pub(crate) fn read(
    cursor: &mut Cursor<'_>,
    layout: Layout,
    members: &mut Members,
    mut records: Option<&mut Views>,
) -> Result<usize> {
    let (vectors, text, mut marks, mut total) = (Vectors::widest(), cursor.text().as_bytes(), Vec::new(), 0);
    let Some(form) = Form::learn(cursor.clone(), layout, members) else { return Ok(0) };
    loop {
        let wanted = LANES * form.stride + 1;
        let has_escapes = vectors.run(Search { text, from: cursor.at - 1, wanted, marks: &mut marks });
        let count = form.count_alike(text, &marks);
        let cells = |lead: &Lead| {
            let spans = Spans::new(&marks, lead.marks, form.stride, lead.text.len() as u32).of_rows(0..count);
            (lead.position, Cells { spans, count, has_escapes })
        };
        members.read_cells(cursor, count, form.leads.iter().map(cells))?;
        let closing = |row: usize| marks[row * form.stride] as usize;
        if let Some(records) = &mut records {
            (0..count).for_each(|row| records.push(cursor.text(), closing(row) + form.brace..closing(row + 1) + 1));
        }
        (cursor.at, total) = (closing(count) + 1, total + count);
        if count < LANES {
            return Ok(total);
        }
    }
}

impl Form {
    /// That of the next object, if it is flat and well formed and has known keys, each once.
    fn learn(mut cursor: Cursor<'_>, layout: Layout, members: &Members) -> Option<Self> {
        let (mut from, mut leads, mut stride) = (cursor.at - 1, Vec::<Lead>::new(), 0);
        let is_item = layout == Layout::Array;
        if (is_item && !cursor.eat(b',')) || cursor.peek() != b'{' {
            return None;
        }
        let (brace, mut more) = (cursor.at - from, cursor.enter(b'}'));
        while more {
            let position = members.position(&cursor.key().ok()?.text().ok()?)?;
            starts_flat(cursor.peek()).then_some(())?;
            // A lead has a mark at its start and one after its key, and the first may have a comma too.
            let end = stride + if is_item && leads.is_empty() { 3 } else { 2 };
            let text = Pattern::new(cursor.since(from).into());
            leads.push(Lead { text, marks: [stride, end], position });
            cursor.skip(1).ok()?;
            more = cursor.more(b'}').ok()?;
            (from, stride) = (cursor.at - 1, end);
        }
        let mut positions: Vec<_> = leads.iter().map(|lead| lead.position).collect();
        positions.sort_unstable();
        (stride > 0 && positions.is_sorted_by(|a, b| a < b)).then_some(Self { leads, stride, brace })
    }

    /// How many objects have all leads in place. The first lead of the next must be so too, as it closes them.
    fn count_alike(&self, text: &[u8], marks: &[u32]) -> usize {
        let count = |lead: &Lead, most: usize| {
            lead.count_in_place(text, Spans::new(marks, [lead.marks[0]; 2], self.stride, 0).of_rows(0..most))
        };
        let closed = count(&self.leads[0], LANES + 1).saturating_sub(1);
        self.leads[1..].iter().fold(closed, |most, lead| count(lead, most))
    }
}

impl Lead {
    /// How many of the `spans` start with it and a flat value, before one does not.
    #[inline(never)]
    fn count_in_place(&self, text: &[u8], spans: Spans<'_>) -> usize {
        let fits = |rest: &[u8]| self.text.starts(rest) && rest.get(self.text.len()).is_some_and(|it| starts_flat(*it));
        spans.take_while(|span| text.get(span.start..).is_some_and(fits)).count()
    }
}

/// Whether a value that starts with this byte, if any does, is neither an array nor an object.
#[inline(always)]
fn starts_flat(byte: u8) -> bool {
    const FLAT: [bool; 256] = {
        let (mut flat, mut byte) = ([false; 256], b'!');
        while byte <= b'z' {
            flat[byte as usize] = byte != b'[';
            byte += 1;
        }
        flat
    };
    FLAT[usize::from(byte)]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use tabgrid_core::arrow::array::ArrayRef;

    use super::*;
    use crate::column::Builder;

    const KEYS: [(&str, Plan); 6] = [
        ("n", Plan::Signed),
        ("a key, \"long\"", Plan::Float),
        ("b", Plan::Bool),
        ("s", Plan::Text),
        ("any", Plan::Mixed),
        ("absent", Plan::Signed),
    ];

    /// The columns and the records, and how many rows were read as alike.
    fn table(text: &str, layout: Layout, wants_values: bool, in_runs: bool) -> Option<(Vec<ArrayRef>, usize)> {
        let mut members = Members::new(&Arc::new(KEYS.into_iter().map(|(key, plan)| (key.into(), plan)).collect()));
        for (at, (_, plan)) in KEYS.iter().enumerate() {
            members.slot(at).values = wants_values.then(|| Builder::new(plan, 0));
            members.slot(at).as_typed = Some(Views::new(0));
        }
        let (mut cursor, mut records, mut alike) = (Cursor::new(text), Views::new(0), 0);
        while !cursor.is_done() {
            let start = Some(cursor.at).filter(|_| cursor.peek() == b'{')?;
            members.read_object(&mut cursor, 0).ok()?;
            records.push(text, start..cursor.at);
            alike += if in_runs { read(&mut cursor, layout, &mut members, Some(&mut records)).ok()? } else { 0 };
            (layout == Layout::Lines || cursor.eat(b',')).then_some(())?;
        }
        let views = (0..KEYS.len()).filter_map(|at| members.slot(at).as_typed.take()).chain([records]);
        // SAFETY: the views were made from `text`.
        let views: Vec<_> = views.map(|views| unsafe { views.finish(&text.to_owned().into()) }).collect();
        Some(([views, members.finish().ok()?].concat(), alike))
    }

    fn rows() -> impl Strategy<Value = (Vec<String>, Layout)> {
        let row = (
            "null|0|-?[1-9][0-9]{0,17}",
            r"null|NaN|-?[0-9](\.[0-9]{1,10})?(e-1)?",
            "null|true|false",
            r#"null|"[aé,:}{ ]{0,40}"|"(a|\\"|\\\\|\\u00e9){0,4}""#,
            r#"1|"a""#,
        );
        let layout = prop::sample::select(&[Layout::Lines, Layout::Array][..]);
        (prop::collection::vec(row, 10..90), " ?", layout).prop_map(|(rows, space, layout)| {
            let end = if layout == Layout::Array { "," } else { "\r\n" };
            let line = |(n, x, b, s, any)| {
                format!(r#"{{"s":{space}{s},{space}"n":{n},"a key, \"long\"":{x}{space},"b":{b},"any":{any}}}{end}"#)
            };
            (rows.into_iter().map(line).collect(), layout)
        })
    }

    proptest! {
        #![proptest_config(crate::tests::seeded(60))]

        #[test]
        fn runs_give_what_the_cursor_gives((rows, layout) in rows(), wants_values: bool) {
            let (columns, alike) = table(&rows.concat(), layout, wants_values, true).unwrap();
            prop_assert_eq!(columns, table(&rows.concat(), layout, wants_values, false).unwrap().0);
            prop_assert!(alike + 5 > rows.len());
        }

        #[test]
        fn runs_refuse_what_the_cursor_refuses(
            (rows, layout) in rows(),
            changes in prop::collection::vec((any::<prop::sample::Index>(), 0..2usize, r#"[\]\[{}",:.0x\\ \t\n-]{0,2}"#), 40),
            wants_values: bool,
        ) {
            let letters: Vec<char> = rows[..10].concat().chars().collect();
            for (at, cut, added) in changes {
                let (before, after) = letters.split_at(at.index(letters.len()));
                let text = [String::from_iter(before), added, String::from_iter(&after[cut..])].concat();
                let columns = |in_runs| table(&text, layout, wants_values, in_runs).map(|(columns, _)| columns);
                prop_assert_eq!(columns(true), columns(false), "{}", text);
            }
        }
    }
}
