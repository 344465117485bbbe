use tabgrid_conformance::shown;

tabgrid_conformance::suite!("xml");

fn read(text: impl AsRef<[u8]>) -> String {
    shown("xml", text, &[])
}

#[test]
fn attributes_and_children_are_columns() {
    let records = "<r id='1'><s>a<!-- c -->&amp;<![CDATA[<]]>&#233;</s></r><r id='2'><s/></r><r><s></s></r>";
    for text in [format!("<d>{records}</d>"), format!("<d><all>{records}</all></d>")] {
        assert_eq!(read(text), "id: int64 = 1 2 null\ns: string = \"a&<é\" null \"\"");
    }
    assert_eq!(read("<r><a>1</a><b>x</b></r>"), "a: int64 = 1\nb: string = \"x\"");
}

#[test]
fn nested_and_repeated_children_lose_nothing() {
    let table = read("<d><r><p unit='m'>1.5</p><t>a</t><t>b</t></r><r><t>c</t></r></d>");
    assert!(table.contains(r#"= {"unit":"m","p":1.5} null"#) && table.ends_with(r#"= ["a","b"] ["c"]"#), "{table}");
}

#[test]
fn content_beside_the_records_is_left_out_only_on_request() {
    let text = "<d><title>T</title><r n='1'/><r n='2'/></d>";
    assert!(read(text).contains("the element `title` stands beside the `r` records"));
    assert_eq!(shown("xml", text, &[("record", "r")]), "n: int64 = 1 2");
}

#[test]
fn a_late_record_widens_the_table() {
    let table = read(format!("<d>{}<r><n>0.5</n><z>late</z></r></d>", "<r><n>1</n></r>".repeat(30_000)));
    assert!(table.contains("1.0 0.5\nz: string") && table.ends_with("null \"late\""));
}

#[test]
fn only_short_plain_entities_are_expanded() {
    let using = |declarations: &str| read(format!("<!DOCTYPE d [{declarations}]><d><r a='&e;'>&e;</r></d>"));
    assert_eq!(using("<!ENTITY f 'x&amp;'><!ENTITY e '&f;y'>"), "a: string = \"x&y\"\nr: string = \"x&y\"");
    let growing = format!("<!ENTITY f '{}'><!ENTITY e '{}'>", "x".repeat(50), "&f;".repeat(50));
    for declarations in ["<!ENTITY e SYSTEM 'other.txt'>", "<!ENTITY e '&e;'>", "<!ENTITY e '<b/>'>", &growing] {
        assert!(using(declarations).contains("the entity `&e;` is not declared"), "{declarations}");
    }
}

#[test]
fn the_declaration_names_the_encoding() {
    assert_eq!(read(b"<?xml version='1.0' encoding='ISO-8859-1'?><d><r s='\xe9'/></d>"), "s: string = \"é\"");
    assert!(read(b"<d><r s='\xe9'/></d>").contains("--in-opt encoding="));
}

#[test]
fn a_document_cut_anywhere_is_reported() {
    let text = "<?xml version='1.0'?><d><r a='1'><b>x &lt;</b></r></d>";
    for length in 0..text.len() {
        assert!(read(&text[..length]).starts_with("error"), "{length}");
    }
}
