use proptest::prelude::*;
use tabgrid_infer::lines::unquote;

use super::*;

type Rows = Vec<Vec<Vec<u8>>>;

fn fields(columns: usize) -> Fields {
    Fields { syntax: Syntax { delimiter: b',', quote: Some(b'"'), padded: false }, columns, quotes_all: false }
}

fn rows_of(text: &[u8], grid: &Grid, columns: usize) -> Rows {
    let (mut rows, mut scratch) = (vec![Vec::new(); grid.rows()], Vec::new());
    for column in 0..columns {
        for (row, span) in rows.iter_mut().zip(grid.column(column)) {
            let cell = &text[span];
            row.push(unquote(cell, Some(b'"'), &mut scratch).unwrap_or(cell).to_vec());
        }
    }
    rows
}

/// Rows of three fields, quoted where they must be and sometimes where they need not.
fn table(cell: &'static str) -> impl Strategy<Value = String> {
    let field = (cell, any::<bool>()).prop_map(|(text, quoted): (String, _)| {
        let quoted = quoted || text.contains([',', '\n', '\r']) || text.starts_with('"');
        if quoted { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    });
    let rows = prop::collection::vec(prop::collection::vec(field, 3), 1..30);
    (rows, "\n|\r\n|\r").prop_map(|(rows, end)| rows.iter().map(|row| row.join(",") + &end).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_plain_path_agrees_with_the_csv_crate(text in table("[aé ,\"\r\n]{0,6}")) {
        let (text, mut grid) = (text.as_bytes(), Grid::default());
        prop_assert_eq!(fields(3).split_plainly(text, true, &mut grid).unwrap(), text.len());
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text);
        let expected: Rows = reader.byte_records().map(|row| row.unwrap().iter().map(<[u8]>::to_vec).collect()).collect();
        prop_assert_eq!(rows_of(text, &grid, 3), expected);
    }

    #[test]
    fn every_scanner_takes_regular_text(text in table("(a{0,70}|,[a\"\r\n]{0,9})?")) {
        let (text, mut grid, mut plain) = (text.as_bytes(), Grid::default(), Grid::default());
        fields(3).split_plainly(text, true, &mut plain).unwrap();
        for vectors in Vectors::all() {
            prop_assert_eq!(vector::split(vectors, &fields(3), text, &mut grid), Some(text.len()));
            prop_assert_eq!(rows_of(text, &grid, 3), rows_of(text, &plain, 3));
            prop_assert!(grid.records().eq(plain.records()));
        }
    }

    #[test]
    fn a_scanner_declines_or_agrees_on_any_text(
        text in "([a\"]{0,2}(,[a\"]{0,2})?(\n|\r\n|\r)|\"[,\n]\"|,{40}){1,4}",
        lead in 0..70usize,
        columns in 1..3usize,
    ) {
        let text = "a".repeat(lead) + &text;
        let (text, mut grid, mut plain) = (text.as_bytes(), Grid::default(), Grid::default());
        for vectors in Vectors::all() {
            if let Some(taken) = vector::split(vectors, &fields(columns), text, &mut grid) {
                prop_assert_ne!(&text[taken - 1..text.len().min(taken + 1)], b"\r\n");
                prop_assert_eq!(fields(columns).split_plainly(&text[..taken], false, &mut plain).unwrap(), taken);
                prop_assert_eq!(rows_of(text, &grid, columns), rows_of(text, &plain, columns));
            }
        }
    }

    #[test]
    fn whole_records_end_where_the_plain_path_ends_them(text in table("[a,\"\r\n]{0,6}"), cut: prop::sample::Index) {
        let text = &text.as_bytes()[..cut.index(text.len())];
        let plain = fields(3).split_plainly(Lines::decided(text, false), false, &mut Grid::default());
        prop_assert_eq!(fields(3).whole(text), plain.unwrap());
    }
}
