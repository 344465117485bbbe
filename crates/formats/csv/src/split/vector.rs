//! Splits regular text 64 bytes at a time.
//!
//! Each block becomes bit masks of its delimiters, line ends and quotes. A running XOR over the quotes marks what
//! is inside them, and the positions of the remaining separators are the grid. That is only right where quotes
//! stand at the edges of fields and all rows are alike, so both are checked; otherwise it declines.

use tabgrid_infer::lines::Grid;
use tabgrid_infer::lines::masks::{BLOCK, BlockLoop, Masks, Vectors, enclosed};

use super::{Fields, Syntax};

/// Returns the bytes taken, which are at least one record.
pub(super) fn split(vectors: Vectors, fields: &Fields, text: &[u8], grid: &mut Grid) -> Option<usize> {
    if fields.syntax.padded {
        return None;
    }
    let (marks, columns) = (grid.start_separators(), fields.columns);
    let line_ends = vectors.run(Separators { syntax: fields.syntax, text, marks })?;
    let line_end: &[u8] = match text.get(*marks.get(columns)? as usize..)? {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        _ => b"\n",
    };
    // Both bytes of CRLF are separators, which leaves an unused empty field between them.
    let (rows, stride) = (line_ends / line_end.len(), columns + line_end.len() - 1);
    let ends_row = |row: &[u32]| {
        let at = row[columns - 1] as usize;
        text.get(at) == line_end.first() && text.get(at + line_end.len() - 1) == line_end.last()
    };
    // With every line end accounted for at the end of a row, none lies inside one.
    let is_regular = rows > 0
        && rows * line_end.len() == line_ends
        && marks.get(1..=rows * stride)?.chunks_exact(stride).all(ends_row);
    let taken = *marks.get(rows * stride)? as usize;
    is_regular.then(|| {
        grid.end_separators(rows, columns, stride);
        taken + 1
    })
}

/// Lists the separators of a text. It gives the number of line-end bytes, or declines.
struct Separators<'a> {
    syntax: Syntax,
    text: &'a [u8],
    marks: &'a mut Vec<u32>,
}

impl BlockLoop for Separators<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run(self, masks: impl Masks) -> Option<usize> {
        let Self { syntax, text, marks } = self;
        let (blocks, rest) = text.as_chunks::<BLOCK>();
        let mut last = [syntax.delimiter; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        let (mut line_ends, mut misplaced) = (0, 0);
        let (mut was_inside, mut was_edge, mut was_closing) = (0u64, 1, 0);
        for index in 0..=blocks.len() {
            let block = blocks.get(index).unwrap_or(&last);
            let ends = masks.equal(block, b'\n') | masks.equal(block, b'\r');
            let separators = ends | masks.equal(block, syntax.delimiter);
            let quotes = match syntax.quote {
                Some(quote) => masks.equal(block, quote),
                None => 0,
            };
            let (edges, mut inside) = (separators | quotes, was_inside);
            if quotes | was_closing != 0 {
                inside ^= enclosed(quotes);
                let (opening, closing) = (quotes & inside, quotes & !inside);
                misplaced |= (opening & !(edges << 1 | was_edge)) | ((closing << 1 | was_closing) & !edges);
                (was_inside, was_closing) = ((inside as i64 >> 63) as u64, closing >> 63);
            }
            was_edge = edges >> 63;
            line_ends += (ends & !inside).count_ones() as usize;
            masks.list(separators & !inside, (index * BLOCK) as u32, marks);
        }
        (misplaced == 0).then_some(line_ends)
    }
}
