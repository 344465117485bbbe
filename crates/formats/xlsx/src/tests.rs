use rust_xlsxwriter::Workbook;
use tabgrid_conformance::shown;

tabgrid_conformance::suite!("xlsx");

/// A sheet from rows of cells between `|`. What parses as a number is one, unless it starts with `'`.
fn workbook(rows: &str) -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    for (row, line) in (0..).zip(rows.lines()) {
        for (column, cell) in (0..).zip(line.split('|')) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write_number(row, column, number).unwrap(),
                Err(_) => sheet.write_string(row, column, cell.trim_start_matches('\'')).unwrap(),
            };
        }
    }
    book.save_to_buffer().unwrap()
}

fn read(rows: &str) -> String {
    shown("xlsx", workbook(rows), &[])
}

#[test]
fn titles_margins_and_empty_rows_are_no_part_of_the_table() {
    for rows in ["a|b\n1|x\n\n2|y", "Report\na|b\n1|x\n2|y", "\n|Report\n|by us\n\n|a|b\n|1|x\n|2|y"] {
        assert_eq!(read(rows), "a: int64 = 1 2\nb: string = \"x\" \"y\"", "{rows}");
    }
}

#[test]
fn a_header_with_a_gap_is_no_title() {
    assert_eq!(read("|a\nx|y"), "column_1: string = \"x\"\na: string = \"y\"");
    assert_eq!(read("1|2.5"), "column_1: int64 = 1\ncolumn_2: float64 = 2.5");
}

#[test]
fn text_never_becomes_a_number_and_markers_are_missing_among_numbers() {
    assert_eq!(read("zip\n'08123\n10115"), r#"zip: string = "08123" "10115""#);
    assert_eq!(read("n\n1\nNA\n\n2"), "n: int64 = 1 null null 2");
    assert_eq!(read("country\nDE\nNA"), r#"country: string = "DE" "NA""#);
}

#[test]
fn a_late_cell_widens_the_table() {
    let table = read(&format!("a|b\n{}0.5|1|late", "1|1\n".repeat(16_000)));
    assert!(table.contains("1.0 0.5\nb: int64") && table.ends_with("null \"late\""));
}
