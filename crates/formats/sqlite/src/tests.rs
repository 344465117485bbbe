use rusqlite::Connection;
use tabgrid_conformance::shown;

tabgrid_conformance::suite!("sqlite");

fn database(script: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made.db");
    Connection::open(&path).unwrap().execute_batch(script).unwrap();
    std::fs::read(path).unwrap()
}

fn column(declared: &str, values: &str) -> String {
    shown("sqlite", database(&format!("CREATE TABLE t (v {declared}); INSERT INTO t VALUES {values}")), &[])
}

#[test]
fn values_decide_the_type_and_declarations_break_ties() {
    assert_eq!(column("INT", "(1), (2.5)"), "v: float64 = 1.0 2.5");
    assert_eq!(column("", "(9007199254740993), (2.5)"), r#"v: string = "9007199254740993" "2.5""#);
    assert_eq!(column("INT", "(1), ('')"), r#"v: string = "1" """#);
    assert_eq!(column("BOOLEAN", "(1), (NULL)"), "v: bool = true null");
    assert_eq!(column("BOOLEAN", "(1), (2)"), "v: int64 = 1 2");
    assert_eq!(column("DATE", "('2020-01-02')"), r#"v: date = "2020-01-02""#);
    assert_eq!(column("TEXT", "('2020-01-02')"), r#"v: string = "2020-01-02""#);
    assert_eq!(column("TEXT", "(CAST(x'ff' AS TEXT)), ('a')"), r#"v: binary = "ff" "61""#);
    assert_eq!(column("REAL", "(NULL)"), "v: float64 = null");
}

#[test]
fn a_late_value_widens_the_column() {
    assert!(column("DATE", &format!("{}('')", "('2020-01-02'),".repeat(5000))).ends_with(r#""2020-01-02" """#));
    assert!(column("INT", &format!("{}(0.5)", "(7),".repeat(5000))).ends_with("7.0 0.5"));
}

#[test]
fn tables_are_groups_and_a_view_is_read_on_request() {
    let file = database(
        r#"CREATE TABLE "a/b" ("x""y"); CREATE TABLE c (n PRIMARY KEY) WITHOUT ROWID; INSERT INTO c VALUES (2), (1);
        CREATE VIEW v AS SELECT n + 1 AS m FROM c"#,
    );
    assert_eq!(shown("sqlite", &file, &[]), "a_b/x\"y: null =\nc/n: int64 = 1 2");
    assert_eq!(shown("sqlite", &file, &[("table", "v")]), "m: int64 = 2 3");
}

#[test]
fn a_cut_last_page_is_not_read_as_zeros() {
    let file = database("CREATE TABLE t (n); INSERT INTO t VALUES (123456)");
    assert_eq!(
        shown("sqlite", &file[..file.len() - 1], &[]),
        "error: the file is cut short: it has 8191 of 8192 bytes"
    );
}
