use std::sync::Arc;

use arrow::array::{
    ArrayRef, Date32Array, Float32Array, Float64Array, Time64MicrosecondArray, TimestampNanosecondArray,
};
use arrow::datatypes::DataType;
use proptest::prelude::*;
use tabgrid_core::values::{parse_type, type_name};

use crate::{Builder, Guess, Printer, Reading, Spelling, typed_column};

fn printed(array: &ArrayRef) -> Vec<Option<String>> {
    let printer = Printer::new(array).unwrap();
    let print = |row| {
        let mut text = Vec::new();
        printer.print(row, &mut text);
        String::from_utf8(text).unwrap()
    };
    (0..array.len()).map(|row| (!printer.is_null(row)).then(|| print(row))).collect()
}

fn guess_of<'a>(cells: impl IntoIterator<Item = &'a str>, spelling: &Spelling) -> Guess {
    let mut guess = Guess::default();
    cells.into_iter().for_each(|cell| guess.observe(cell.as_bytes(), spelling));
    guess
}

/// The cells between `|` as their type and values, or the first that does not fit.
fn read_as(cells: &str, forced: Option<&str>, spelling: &Spelling) -> String {
    let guess = guess_of(cells.split('|'), spelling);
    let reading =
        forced.map_or(guess.reading(spelling), |name| Reading::forced(&parse_type(name).unwrap(), guess, spelling));
    let mut builder = Builder::new(&reading, spelling, 0);
    if let Some(misfit) = cells.split('|').find(|cell| builder.push(cell.as_bytes()).is_err()) {
        return format!("misfit {misfit}");
    }
    let array = builder.finish().unwrap();
    let values: Vec<String> = printed(&array).into_iter().map(|text| text.unwrap_or("-".into())).collect();
    format!("{} {}", type_name(array.data_type()), values.join("|"))
}

fn read(cells: &str) -> String {
    read_as(cells, None, &Spelling::default())
}

#[test]
fn values_get_the_type_that_holds_them_all() {
    assert_eq!(read(" 7 |NA|-3|+2|NaN"), "int64 7|-|-3|2|-");
    assert_eq!(read("18446744073709551613|5"), "uint64 18446744073709551613|5");
    assert_eq!(read("1|.5|-2.|1e-7|NaN|-inf|n/a"), "float64 1.0|0.5|-2.0|1e-7|NaN|-inf|-");
    assert_eq!(read("TRUE|false|"), "bool true|false|-");
    assert_eq!(read("NA|"), "null -|-");
    assert_eq!(
        read("2021-03-25|2021/3/4|4 Mar 2021|March 4, 2021"),
        "date 2021-03-25|2021-03-04|2021-03-04|2021-03-04"
    );
    assert_eq!(read("04/03/2021|25/03/2021"), "date 2021-03-04|2021-03-25");
    assert_eq!(read("4/3/2021|3/25/2021 1:02 PM"), "timestamp[us] 2021-04-03T00:00:00|2021-03-25T13:02:00");
    assert_eq!(read("2021-03-25 10:11:12.123456789"), "timestamp[ns] 2021-03-25T10:11:12.123456789");
    assert!(
        read("2021-03-25T00:30:00+01:00|2021-03-25 10:11Z").ends_with("UTC] 2021-03-24T23:30:00Z|2021-03-25T10:11:00Z")
    );
    assert_eq!(read("10:11:12.5|0:00:01"), "time[us] 10:11:12.500|00:00:01.000");
}

#[test]
fn what_a_type_would_change_stays_text() {
    for cells in [
        "10115|08123",
        "1000000000000000000000007",
        "9007199254740993|0.5",
        "18446744073709551613|-1",
        "+4915112345678",
        "1e999",
        "1e-999",
        "ZA|NA",
        "T|F",
        "1,5",
        "04/03/2021|05/03/2021",
        "25/03/2021|03/25/2021",
        "2021-02-30",
        "2021-03-25T10:11:12|2021-03-25T10:11:12Z",
        "1021-03-25T10:11:12.123456789",
        "10:11",
    ] {
        assert_eq!(read(cells), format!("string {cells}"));
    }
}

#[test]
fn a_comma_is_decimal_where_the_table_shows_it() {
    let spelling = Spelling { decimal: None, ..Spelling::default() };
    assert_eq!(read_as("0,5|1,250|3", None, &spelling), "float64 0.5|1.25|3.0");
    assert_eq!(read_as("1,250|3", None, &spelling), "string 1,250|3");
    let guesses = ["0,5", "1,250", "1.250"].map(|cell| guess_of([cell], &spelling));
    let types: Vec<DataType> = Guess::readings(&guesses, &spelling).iter().map(|it| it.data_type().clone()).collect();
    assert_eq!(types, [DataType::Float64, DataType::Float64, DataType::Utf8]);
}

#[test]
fn options_name_other_spellings() {
    let with = |key, value, cells| {
        read_as(cells, None, &Spelling::from_options(&[(key, value)].into_iter().collect()).unwrap())
    };
    assert_eq!(with("dates", "dmy", "04/03/2021"), "date 2021-03-04");
    assert_eq!(with("dates", "%Y%m%d", "20210304"), "date 2021-03-04");
    assert_eq!(with("dates", "none", "2021-03-04"), "string 2021-03-04");
    assert_eq!(with("thousands", ".", "1.234,5|-4.000"), "float64 1234.5|-4000.0");
    assert_eq!(with("thousands", ",", "12,34"), "string 12,34");
    assert_eq!(with("na", "?", "?|NA"), "string -|NA");
}

#[test]
fn a_forced_type_takes_every_exact_value_and_no_other() {
    let forced = |name, cells| read_as(cells, Some(name), &Spelling::default());
    assert_eq!(forced("int16", "007|12.0|1.5e2|NA"), "int16 7|12|150|-");
    assert_eq!(forced("uint8", "255|256"), "misfit 256");
    assert_eq!(forced("int64", "2.5"), "misfit 2.5");
    assert_eq!(forced("float32", "0.1|16777217"), "misfit 16777217");
    assert_eq!(forced("float16", "0.5|1e9"), "misfit 1e9");
    assert_eq!(forced("bool", "yes|0"), "bool true|false");
    assert_eq!(forced("date", "04/03/2021"), "misfit 04/03/2021");
    assert_eq!(forced("timestamp[s]", "2021-03-25|2021-03-25 10:11:12.5"), "misfit 2021-03-25 10:11:12.5");
    assert!(forced("Decimal128(5, 2)", "3.10|NA").ends_with(" 3.10|-"));
}

const CELL: &str = "-?[0-9]{1,3}|[0-9]{16,20}|[0-9]{1,2}[.,][0-9]{1,3}|NaN|NA||true|x|[012][1-9]/[012][1-9]/2021|2021-03-04( 10:11:12(\\.1234567)?Z?)?";

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_builder_takes_a_late_cell_only_if_the_type_stands(sample in prop::collection::vec(CELL, 0..3), late in CELL, commas: bool) {
        let spelling = Spelling { decimal: (!commas).then_some(b'.'), ..Spelling::default() };
        let (mut guess, text) = (guess_of(sample.iter().map(String::as_str), &spelling), format!("1234567,{late},{:40}", ""));
        let (before, mut fast) = (guess.reading(&spelling), guess);
        guess.observe(late.as_bytes(), &spelling);
        fast.observe_all(text.as_bytes(), std::iter::once(8..8 + late.len()), None, &spelling);
        prop_assert_eq!(fast, guess);
        let (after, mut builder) = (guess.reading(&spelling), Builder::new(&before, &spelling, 0));
        let mut settled = Builder::new(&after, &spelling, 0);
        prop_assert!(settled.push(late.as_bytes()).is_ok());
        if builder.push_at(text.as_bytes(), 8..8 + late.len()).is_ok() {
            prop_assert_eq!(&builder.finish().unwrap(), &settled.finish().unwrap());
        }
        prop_assert!(sample.iter().all(|cell| settled.push(cell.as_bytes()).is_ok()));
    }

    #[test]
    fn printed_values_read_back(bits: i64, days in -719_528..2_932_896i32) {
        let arrays: [ArrayRef; 4] = [
            Arc::new(Float64Array::from(vec![Some(f64::from_bits(bits as u64)).filter(|it| !it.is_nan()), Some(days.into())])),
            Arc::new(Date32Array::from(vec![Some(days), None])),
            Arc::new(Time64MicrosecondArray::from(vec![bits.rem_euclid(86_400_000_000)])),
            Arc::new(TimestampNanosecondArray::from(vec![bits | 1]).with_timezone("UTC")),
        ];
        for array in arrays {
            let texts = printed(&array);
            prop_assert_eq!(&typed_column(&texts.iter().map(Option::as_deref).collect::<Vec<_>>()).unwrap(), &array);
        }
    }
}

#[test]
fn nulls_keep_their_rows_across_blocks() {
    let expected: Float64Array = (0..300).map(|row| (row % 7 > 1).then_some(f64::from(row) / 4.0)).collect();
    let cell = |(row, value): (usize, Option<f64>)| {
        value.map_or(if row == 70 { "NA" } else { "" }.into(), |it| it.to_string())
    };
    let cells: Vec<String> = expected.iter().enumerate().map(cell).collect();
    let spans = cells.iter().scan(0, |end, cell| Some(std::mem::replace(end, *end + cell.len())..*end));
    let spelling = Spelling::default();
    let mut builder = Builder::new(&guess_of(["0.5"], &spelling).reading(&spelling), &spelling, 0);
    builder.extend(cells.concat().as_bytes(), spans.clone().take(3), None).unwrap();
    builder.extend(cells.concat().as_bytes(), spans.skip(3), None).unwrap();
    assert_eq!(*builder.finish().unwrap(), expected);
}

#[test]
fn a_float32_prints_its_own_shortest_digits() {
    assert_eq!(printed(&(Arc::new(Float32Array::from(vec![0.1, 3.0])) as _)), [Some("0.1".into()), Some("3.0".into())]);
}

#[test]
fn quotes_are_undone_wherever_they_fall_in_a_block() {
    let texts: Vec<String> = (0..140).flat_map(|at| ["", "\"", "\"\"é"].map(|end| "a".repeat(at) + end)).collect();
    let cells: Vec<String> = texts.iter().map(|text| format!("\"{}\"", text.replace('"', "\"\""))).collect();
    let spans = cells.iter().scan(0, |end, cell| Some(std::mem::replace(end, *end + cell.len())..*end));
    let spelling = Spelling::default();
    let mut builder = Builder::new(&guess_of(["a"], &spelling).reading(&spelling), &spelling, 0);
    builder.extend(cells.concat().as_bytes(), spans, Some(b'"')).unwrap();
    assert_eq!(*builder.finish().unwrap(), arrow::array::StringArray::from(texts));
}

#[test]
fn unquoting_drops_only_quotes() {
    let unquoted = |cell: &str| crate::lines::unquote(cell.as_bytes(), Some(b'"'), &mut Vec::new()).map(<[u8]>::to_vec);
    assert_eq!(unquoted(r#""a""é"é""#), Some(r#"a"é"é"#.into()));
    assert_eq!(unquoted(r#""é"#), None);
}
