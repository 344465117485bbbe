use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray, StringViewArray};
use arrow::datatypes::DataType;
use tabgrid_core::values::{to_json, type_name};
use tabgrid_core::{
    Bytes, Change, Column, Confidence, Content, Context, ErrorKind, Group, Input, Output, Probe, ReadOptions, Result,
    Scan, Sink, Source, WriteOptions, batch_of,
};

fn context() -> Context {
    Context { threads: 3, ..Context::with_memory(4 << 20) }
}

fn input(text: impl AsRef<[u8]>) -> Input {
    Input { name: "in.csv".into(), content: Content::File(Arc::new(Bytes::copy_from_slice(text.as_ref()))) }
}

fn asking(pairs: &[(&str, &str)]) -> ReadOptions {
    ReadOptions { options: pairs.iter().copied().collect(), ..ReadOptions::new(&context()) }
}

fn open(text: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    crate::read::open::<b','>(&input(text), options)
}

fn batches(source: &dyn Source, columns: Vec<Column>) -> Result<Vec<RecordBatch>> {
    let mut all = Vec::new();
    for part in source.scan("", &Scan::new(&context(), columns))? {
        let part = part?;
        let (stated, batches) = (part.rows, part.collect()?);
        assert!(stated.is_none_or(|rows| rows == batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>()));
        all.extend(batches);
    }
    Ok(all)
}

fn values(source: &dyn Source) -> Result<Vec<RecordBatch>> {
    batches(source, Scan::all(&context(), source.tree()).columns)
}

/// Each column as `name:type=values`, or the error.
fn read_with(text: impl AsRef<[u8]>, options: &ReadOptions) -> String {
    let show = |source: Arc<dyn Source>| {
        let batches = values(&*source)?;
        let columns = source.tree().variables.iter().enumerate().map(|(at, column)| {
            let cells =
                batches.iter().flat_map(|it| (0..it.num_rows()).map(|row| to_json(it.column(at), row).to_string()));
            format!("{}:{}={}", column.name, type_name(&column.data_type), cells.collect::<Vec<_>>().join(","))
        });
        Ok(columns.collect::<Vec<_>>().join(" "))
    };
    open(text, options).and_then(show).unwrap_or_else(|error| error.to_string().lines().next().unwrap().into())
}

fn read(text: impl AsRef<[u8]>) -> String {
    read_with(text, &asking(&[]))
}

fn feed(sink: Box<dyn Sink>, batches: Vec<RecordBatch>) {
    sink.encode_rows("", Box::new(batches.into_iter().map(Ok))).unwrap()().unwrap();
    sink.finish().unwrap();
}

fn write_to(path: &Path, table: &Group, batches: Vec<RecordBatch>, options: tabgrid_core::Options) {
    let output = Output { name: path.display().to_string(), staged: Some(path.into()) };
    let options = WriteOptions { options, ..WriteOptions::new(&context()) };
    feed(crate::write::create::<b','>(&output, table, &options).unwrap(), batches);
}

fn written(table: &Group, batches: Vec<RecordBatch>, options: tabgrid_core::Options) -> String {
    let folder = tempfile::tempdir().unwrap();
    write_to(&folder.path().join("out.csv"), table, batches, options);
    std::fs::read_to_string(folder.path().join("out.csv")).unwrap()
}

#[test]
fn dialects_give_the_same_table() {
    for text in [
        "id,name,price\n1,Ann,2.5\n2,,0.75\n",
        "\u{feff}id,name,price\r\n1,Ann,2.5\r\n2,,0.75",
        "id,name,price\r1,Ann,2.5\r\n\n   \n2,,0.75\r\r",
        "id;name;price\n1;Ann;2,5\n2;;0,75\n",
        "id\tname\tprice\n1\tAnn\t2.5\n2\t\t.75\n",
        "sep=|\nid|name|price\n1|Ann|2.5\n2||0.75\n",
        "id, name, price\n1, \"Ann\" , 2.5 \n2, , 7.5e-1\n",
        "\"id\",name ,\"price\"\n\"1\",\"Ann\",\"2.5\"\n2,,0.75\n",
        "\"id\",\"name\",\"price\"\n\"1\",\"Ann\",\"2.5\"\n\"2\",\"\",\"0.75\"\n",
        "Prices,,\n,,\nid,name,price\n1,Ann,2.5\n2,,0.75\n",
        "# Exported: today, at noon\n# By: me\nid,name,price\n1,Ann,2.5\n2,,0.75\n",
    ] {
        assert_eq!(read(text), r#"id:int64=1,2 name:string="Ann",null price:float64=2.5,0.75"#, "{text:?}");
    }
}

#[test]
fn no_row_of_data_is_taken_for_a_title_or_a_header() {
    assert_eq!(read("#id,n\n1,2\n"), "#id:int64=1 n:int64=2");
    assert_eq!(read("# by me\nid\n1\n"), "id:int64=1");
    assert_eq!(read(",0\na,2\n"), r#"column_1:string="a" 0:int64=2"#);
    assert_eq!(read("1.5,2\n3,4\n"), "column_1:float64=1.5,3.0 column_2:int64=2,4");
    assert_eq!(read("name\nDoe; J\nRoe; K\n"), r#"name:string="Doe; J","Roe; K""#);
    assert!(read("name\nDoe, J\nRoe, K\n").starts_with("line 2: the row has 2 fields where the table has 1"));
}

#[test]
fn options_describe_what_cannot_be_seen() {
    let options = [("skip", "1"), ("names", "day,n"), ("dates", "mdy"), ("na", "-999"), ("thousands", ",")];
    let text = "a,b,c\n03/04/2021,\"1,250\"\n-999,-999\n";
    assert_eq!(read_with(text, &asking(&options)), r#"day:date="2021-03-04",null n:int64=1250,null"#);
    assert_eq!(read_with(" a  b\n 1 \"x y\"  \n", &asking(&[("delimiter", "space")])), r#"a:int64=1 b:string="x y""#);
    assert_eq!(read_with(b"a\ncaf\xe9\n", &asking(&[("encoding", "latin-1")])), r#"a:string="café""#);
    assert_eq!(read(b"\xff\xfea\0\n\0\xe9\0"), r#"a:string="é""#);
}

#[test]
fn quotes_are_text_where_they_open_no_field() {
    assert_eq!(read("a,b\n5\" disk,1\n3\" disk,2\n"), r#"a:string="5\" disk","3\" disk" b:int64=1,2"#);
    assert_eq!(read("a\tb\n\"Al\" Y\t1\n"), r#"a:string="\"Al\" Y" b:int64=1"#);
}

#[test]
fn faults_name_their_line() {
    assert_eq!(read("a,b\n\"x\ny\",1\n2,\"open\n3,4\n"), "line 4: a quote opens here and is never closed");
    assert_eq!(
        read("a,b\r\n1,2\r\n3\r\n"),
        "line 3: the row has 1 field where the table has 2, with `,` as the delimiter"
    );
    assert_eq!(read(b"a,b\n1,2\ncaf\xe9,3\n"), "line 3: the byte 0xE9 is not UTF-8");
    let forced = ReadOptions { types: vec![("b".into(), DataType::Int8)], ..asking(&[]) };
    assert_eq!(read_with("a,b\n1,007\n2,300\n", &forced), "line 3, column `b`: `300` does not fit int8");
    let records = batches(&*open("a,b\n2,300\n", &forced).unwrap(), vec![Column::Record]);
    assert_eq!(records.unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn a_late_row_widens_the_column() {
    let text = format!("n,pad\n{}2.5,\n", format!("7,{:100}\n", "x").repeat(12_000));
    let sampled = open(&text, &asking(&[])).unwrap();
    assert!(sampled.is_provisional());
    assert_eq!(values(&*sampled).unwrap_err().kind(), ErrorKind::Provisional);
    let settled = open(&text, &ReadOptions { settle_types: true, ..asking(&[]) }).unwrap();
    assert_eq!((settled.tree().rows(), settled.is_provisional()), (Some(12_001), false));
    let last = values(&*settled).unwrap().pop().unwrap();
    assert_eq!(to_json(last.column(0), last.num_rows() - 1), 2.5);
}

#[test]
fn a_cut_inside_quotes_is_found_out() {
    let lookalike = "1,looks like a row\n".repeat(20_000);
    let text = format!("n,text\n{}", format!("5,\"{lookalike}\"\n").repeat(6));
    assert_eq!(values(&*open(&text, &asking(&[])).unwrap()).unwrap_err().kind(), ErrorKind::Provisional);
    let settled = open(&text, &ReadOptions { settle_types: true, ..asking(&[]) }).unwrap();
    let batches = values(&*settled).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 6);
    assert_eq!(to_json(batches[0].column(1), 0), lookalike);
}

#[test]
fn text_comes_back_as_typed() {
    let text =
        "\u{feff}# note\r\n\"id\";price;name\r\n007;3,10;\"a;\"\"b\"\" and a longer tail\"\r\n8;NA;\"\"\r\n9;1;\r\n";
    let source = open(text, &asking(&[])).unwrap();
    for columns in [vec![Column::Record], (0..3).map(Column::AsTyped).collect()] {
        assert_eq!(written(source.tree(), batches(&*source, columns).unwrap(), source.flavour()), text);
    }
}

#[test]
fn a_record_may_be_followed_by_columns_or_be_absent() {
    let (left, joined) = (open("a,b\n", &asking(&[])).unwrap(), open("a,b,c\n1,2,3.5\n", &asking(&[])).unwrap());
    let schema =
        arrow::datatypes::Schema::new(vec![Column::Record.field(left.tree()), Column::Value(2).field(joined.tree())]);
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringViewArray::from(vec![Some("01,2"), None])),
        Arc::new(Float64Array::from(vec![None, Some(3.0)])),
    ];
    let batch = batch_of(&Arc::new(schema), columns, 2).unwrap();
    assert_eq!(written(joined.tree(), vec![batch], left.flavour()), "a,b,c\n01,2,\n,,3.0\n");
}

#[test]
fn null_and_empty_text_stay_apart_in_a_lone_column() {
    let texts: ArrayRef = Arc::new(StringArray::from(vec![None, Some(""), Some("NA"), Some("a\n\"b\""), None]));
    let batch = RecordBatch::try_from_iter([("1.5", texts)]).unwrap();
    let text = written(&Group::from_schema(&batch.schema(), None), vec![batch], Default::default());
    assert_eq!(text, "\"1.5\"\n\n\"\"\n\"NA\"\n\"a\n\"\"b\"\"\"\n\n");
    assert_eq!(read(text), r#"1.5:string=null,"","NA","a\n\"b\"",null"#);
}

#[test]
fn an_append_follows_the_target() {
    let (folder, new) = (tempfile::tempdir().unwrap(), open("a,b\nx;y,3.10\n", &asking(&[])).unwrap());
    let append = |path: &Path| {
        let target = open(std::fs::read(path).unwrap(), &asking(&[])).unwrap();
        let change = Change::AppendRows { group: String::new() };
        let sink = crate::write::edit(path, target.tree(), &change, &WriteOptions::new(&context())).unwrap().unwrap();
        feed(sink, batches(&*new, vec![Column::AsTyped(0), Column::AsTyped(1)]).unwrap());
        std::fs::read(path).unwrap()
    };
    let plain = folder.path().join("plain.csv");
    std::fs::write(&plain, "a;b\r\nw;0,5").unwrap();
    assert_eq!(append(&plain), b"a;b\r\nw;0,5\r\n\"x;y\";3,10\r\n");
    for packed in ["a.csv.gz", "a.csv.zst"].map(|name| folder.path().join(name)) {
        write_to(&packed, new.tree(), values(&*new).unwrap(), Default::default());
        assert_eq!(read(append(&packed)), r#"a:string="x;y","x;y" b:float64=3.1,3.1"#);
    }
}

#[test]
fn bytes_show_the_format() {
    let sniff = |text: &[u8], extension| {
        let probe = Probe { input: &input(text), head: text, extension };
        (crate::sniff::csv(&probe), crate::sniff::tsv(&probe))
    };
    assert_eq!(sniff(b"a;b\n1;2", ""), (Confidence::Likely, Confidence::No));
    assert_eq!(sniff(b"a\tb\n1\t2\n", ""), (Confidence::Maybe, Confidence::Likely));
    assert_eq!(sniff(b"a\tb\n1\t2\n", "csv").0, Confidence::Likely);
    assert_eq!(sniff(b"[1,2]\n[3,4]\n", ""), (Confidence::Maybe, Confidence::No));
    assert_eq!(sniff(b"\0\x01,\n\x02,\n", ""), (Confidence::No, Confidence::No));
}

#[test]
fn the_header_is_found_below_any_number_of_remarks() {
    for above in ["\n", "# note\n", "# a, b, c\r\n \r\n"].map(|line| line.repeat(3000)) {
        assert_eq!(read(format!("{above}a,b\n1,2\n")), "a:int64=1 b:int64=2");
        assert_eq!(read(format!("{above}#a,b\n1,2\n")), "#a:int64=1 b:int64=2");
    }
    assert_eq!(read(format!("{}#id\n#1\n#2\n", "# note\n".repeat(3000))), r##"#id:string="#1","#2""##);
}

#[test]
fn a_cut_utf16_character_is_replaced_wherever_it_falls() {
    assert_eq!(read(b"\xff\xfea\0\n\0x\0\x00\xd8y\0\n\0z"), "a:string=\"x\u{fffd}y\",\"\u{fffd}\"");
    for length in 0..40 {
        let text = [&b"\xff\xfea\0\n\0"[..], &b"x\0".repeat(length), b"z"].concat();
        assert_eq!(read(text), format!("a:string=\"{}\u{fffd}\"", "x".repeat(length)));
    }
}
