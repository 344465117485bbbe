use proptest::test_runner::{Config, RngSeed};
use tabgrid_conformance::shown;

tabgrid_conformance::suite!("json" as array);
tabgrid_conformance::suite!("jsonl" as lines);

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}

fn json(text: &str) -> String {
    shown("json", text, &[])
}

/// The column that these values make.
fn column(values: &[&str]) -> String {
    let lines: String = values.iter().map(|value| format!("{{\"v\":{value}}}\n")).collect();
    shown("jsonl", lines, &[]).replacen("v: ", "", 1)
}

#[test]
fn every_layout_gives_the_same_table() {
    for text in [
        r#"[{"a":1},{"b":"x","a":2}]"#,
        "\u{feff}{\"a\":1}\r\n\r\n{ \"b\" : \"x\", \"\\u0061\" : 2 }",
        "{\n \"a\": 1\n}\n{\n \"a\": 2,\n \"b\": \"x\"\n}\n",
        r#"{"count":2,"results":[{"a":1},{"a":2,"b":"x"}]}"#,
        r#"{"a":[1,2],"b":[null,"x"]}"#,
        r#"{"a":{"0":1,"1":2},"b":{"1":"x"}}"#,
        r#"{"0":{"a":1},"1":{"a":2,"b":"x"}}"#,
        r#"{"columns":["a","b"],"index":[0,1],"data":[[1,null],[2,"x"]]}"#,
    ] {
        assert_eq!(json(text), "a: int64 = 1 2\nb: string = null \"x\"", "{text}");
    }
    assert_eq!(json("[[1],[2,true]]"), "column_1: int64 = 1 2\ncolumn_2: bool = null true");
    assert_eq!(json("[1.5, null]"), "value: float64 = 1.5 null");
    assert_eq!(json(" [ ] "), "");
}

#[test]
fn an_object_of_objects_needs_its_orient() {
    let text = r#"{"a":{"x":1,"y":2}}"#;
    assert!(json(text).contains("--in-opt orient=columns"));
    assert_eq!(shown("json", text, &[("orient", "columns")]), "index: string = \"x\" \"y\"\na: int64 = 1 2");
    assert_eq!(shown("json", r#"{"a":{"b":[{"n":1}]}}"#, &[("path", "a.b")]), "n: int64 = 1");
}

#[test]
fn numbers_keep_every_digit() {
    assert_eq!(column(&["-9223372036854775808", "0"]), "int64 = -9223372036854775808 0");
    assert_eq!(column(&["18446744073709551615", "1"]), "uint64 = 18446744073709551615 1");
    assert_eq!(column(&["18446744073709551615", "-1"]), r#"decimal(38, 0) = "18446744073709551615" "-1""#);
    assert_eq!(column(&["9007199254740993", "0.5"]), r#"string = "9007199254740993" "0.5""#);
    assert_eq!(column(&["1e999"]), r#"string = "1e999""#);
    assert_eq!(column(&["1e-999"]), r#"string = "1e-999""#);
    assert_eq!(column(&["0e-999", "-NaN"]), r#"float64 = 0.0 "NaN""#);
    assert_eq!(column(&["1", "NaN", "-Infinity", "2E3"]), r#"float64 = 1.0 "NaN" "-Infinity" 2000.0"#);
}

#[test]
fn a_string_may_be_a_date_but_never_a_number_or_null() {
    assert_eq!(column(&[r#""2020-01-02""#, "null"]), r#"date = "2020-01-02" null"#);
    assert_eq!(column(&[r#""2020-01-02""#, r#""""#]), r#"string = "2020-01-02" """#);
    assert_eq!(column(&[r#""12""#, r#""NA""#]), r#"string = "12" "NA""#);
}

#[test]
fn mixed_values_stay_apart_whatever_their_spelling() {
    assert_eq!(column(&["1", r#""1""#, r#""a""#]), r#"string = "1" "\"1\"" "a""#);
    assert_eq!(column(&["1", r#"{"b": [ 1 ], "a": "\u0078"}"#]), column(&["1", r#"{"a":"x","b":[1]}"#]));
}

#[test]
fn nested_values_are_lists_structs_and_maps() {
    assert!(column(&[r#"[{"a":1},{"b":[2]}]"#, "null"]).ends_with(r#"= [{"a":1,"b":null},{"a":null,"b":[2]}] null"#));
    let keyed: Vec<String> = (0..2000).map(|key| format!(r#"{{"k{key}":{key},"a":0}}"#)).collect();
    let maps = column(&keyed.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(maps.ends_with(r#"[{"key":"a","value":0},{"key":"k1999","value":1999}]"#));
}

#[test]
fn a_late_row_widens_the_table_in_every_layout() {
    let padding = "},{".repeat(60);
    let rows: Vec<_> = (0..7000).map(|n| format!(r#"{{"n":{n},"s":"{padding}","t":[{{"n":0}},{{"n":0}}]}}"#)).collect();
    let (numbers, late): (String, _) = ((0..7000).map(|n| format!(" {n}.0")).collect(), r#"{"z":true,"n":0.5}"#);
    for text in [format!("[{},{late}]", rows.join(",")), format!("{}\n{late}", rows.join("\n"))] {
        let table = json(&text);
        assert_eq!(table.lines().next().unwrap(), format!("n: float64 ={numbers} 0.5"));
        assert!(table.ends_with(" null true"));
    }
}

#[test]
fn an_array_cut_anywhere_is_reported() {
    let text = r#"[{"a":"é\n"}, {"a":[1.5,true]}]"#.as_bytes();
    for length in 0..text.len() {
        assert!(shown("json", &text[..length], &[]).starts_with("error"), "{length}");
    }
}

#[test]
fn faults_are_named_with_their_line() {
    assert_eq!(
        json("[{\"a\":1},\n{\"a\":2,}]"),
        "error: line 2: JSON allows no trailing comma after the last item\nhelp: remove the comma"
    );
    assert!(json("// note\n[]").contains("line 1: JSON has no comments"));
    assert!(json("[{\"a\":1}] x").contains("expected nothing after the array"));
    assert!(json("[{\"a\":1,\"a\":2}]").contains("the key `a` twice"));
    assert!(json(&"[".repeat(100_000)).contains("limit of 100 levels"));
}

/// An object with the keys `k0` to `k999`.
fn wide_object() -> String {
    format!("{{{}}}", (0..1000).map(|key| format!(r#""k{key}":1"#)).collect::<Vec<_>>().join(","))
}

#[test]
fn items_that_lack_nearly_all_their_keys_are_maps() {
    let (wide, start) = (wide_object(), r#"[{"key":"k0","value":1},{"key":"k1","value":1},"#);
    for (lacking, shown) in [("{}", "[]"), ("null", "null")] {
        let maps = column(&[&format!("[{wide}{}]", format!(",{lacking}").repeat(4000))]);
        assert!(
            maps.contains(&format!("= [{start}")) && maps.ends_with(&format!("{}]", format!(",{shown}").repeat(4000)))
        );
    }
    let nested = column(&[&format!(r#"[{{"in":{wide}}}{}]"#, ",{}".repeat(4000))]);
    assert!(nested.contains(r#"= [[{"key":"in","value":{"k0":1,"#) && nested.ends_with(",[],[]]"));
    assert!(column(&[&format!("[{wide},{{}}]")]).ends_with(r#""k999":null}]"#));
}

#[test]
fn a_sparse_stretch_past_the_sample_is_refused() {
    let (dense, sparse) = (format!("[{}]", wide_object()), format!("[{}null]", "null,".repeat(40_000)));
    let outcome = column(&[vec![dense.as_str(); 130], vec![sparse.as_str()]].concat());
    assert!(
        outcome.starts_with("error: line 131, key `v`: so many items lack most of their 1000 keys"),
        "{outcome:.200}"
    );
}

#[test]
fn a_column_without_values_keeps_its_name() {
    assert_eq!(json(r#"{"results":[]}"#), json("[]"));
    for text in [r#"{"a":[],"b":[]}"#, r#"{"columns":["a","b"],"index":[],"data":[]}"#, r#"{"a":{},"b":{}}"#] {
        assert_eq!(json(text), "a: null =\nb: null =", "{text}");
    }
    assert_eq!(json(r#"{"a":{},"b":{"7":1}}"#), "index: int64 = 7\na: null = null\nb: int64 = 1");
}

#[test]
fn attributes_of_one_name_along_a_path_are_all_kept() {
    let text = r#"{"n":1,"r":{"n":2,"m":3,"s":{"n":4,"r.s.n":5,"i":[{"a":1}]}}}"#;
    let attributes = crate::document::restate(text, None, Some("r.s.i")).unwrap().attributes;
    let pairs: Vec<_> = attributes.iter().map(|(name, value)| format!("{name}={}", value.to_text())).collect();
    assert_eq!(pairs, ["n=1", "r.n=2", "m=3", "r.s.n_=4", "r.s.n=5"]);
}
