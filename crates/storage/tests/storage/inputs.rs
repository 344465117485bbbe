//! Locations, folders, readers and archives.

use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use tabgrid_core::{Bytes, ErrorKind};
use tabgrid_storage::{BlobReader, display_name, is_url, open, zip_folder};
use zip::CompressionMethod;

use crate::{Place, all, pattern};

#[test]
fn a_name_in_a_message_has_no_secret() {
    assert_eq!(display_name("https://me:p%40ss@host:1/a@b.nc?X-Amz-Signature=abc#f"), "https://host:1/a@b.nc");
    assert_eq!(display_name("https://me:pa/ss@host/a.nc"), "https://host/a.nc");
    assert_eq!(display_name("odd?name@2.csv"), "odd?name@2.csv");
    assert!(is_url("S3://a/b") && !is_url("./s3://a") && !is_url("a:b"));
}

#[test]
fn a_url_without_its_scheme_names_the_feature() {
    let error = open("s3://bucket/key", &Place::with(&[]).context).err().unwrap();
    assert!(error.way_out().unwrap().contains("`remote`"));
}

#[test]
fn a_missing_file_is_named() {
    let place = Place::with(&[]);
    let error = open(&place.location("none.csv"), &place.context).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    assert!(error.to_string().contains("none.csv"));
}

#[test]
fn a_range_past_the_end_is_damage() {
    let file = Place::with(&[("t", b"abc")]).file("t");
    assert_eq!(file.read(1..u64::MAX).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(file.read_at(u64::MAX, &mut [0]).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
fn a_folder_tells_absence_from_damage_and_keeps_keys_inside() {
    let place = Place::with(&[("s/a/b", b"b"), ("secret", b"")]);
    std::os::unix::fs::symlink("gone", place.path("s/link")).unwrap();
    let folder = place.folder("s");
    assert_eq!(folder.get("a/b").unwrap().unwrap(), "b");
    assert!(["a", "a/c", "a/b/c"].iter().all(|key| folder.get(key).unwrap().is_none()));
    assert!(["../secret", &place.location("secret"), "link"].iter().all(|key| folder.get(key).is_err()));
    assert!(folder.list("..").is_err() && folder.list("none").unwrap().is_empty());
}

#[test]
fn a_reader_agrees_with_a_cursor() {
    let bytes = pattern(700_000, 0);
    let (mut ours, mut plain) = (BlobReader::new(Arc::new(Bytes::from(bytes.clone()))), Cursor::new(bytes));
    let seeks = [SeekFrom::Start(3), SeekFrom::Current(-2), SeekFrom::End(-9), SeekFrom::End(5), SeekFrom::Current(0)];
    for (seek, length) in [1, 9_000, 400_000].into_iter().flat_map(|length| seeks.map(|seek| (seek, length))) {
        assert_eq!(ours.seek(seek).unwrap(), plain.seek(seek).unwrap());
        let (mut found, mut expected) = (Vec::new(), Vec::new());
        (&mut ours).take(length).read_to_end(&mut found).unwrap();
        (&mut plain).take(length).read_to_end(&mut expected).unwrap();
        assert!(found == expected);
    }
}

fn archive(method: CompressionMethod) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, length) in [("z", 600_000), ("m/n/o", 10), ("a", 0)] {
        writer.start_file(name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(&pattern(length, 0)).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn an_archive_reads_in_order_and_notices_a_flipped_bit() {
    let place = Place::with(&[]);
    let folder_of = |bytes: Vec<u8>| zip_folder(Arc::new(Bytes::from(bytes)), &place.context);
    for method in [CompressionMethod::STORE, CompressionMethod::DEFLATE] {
        let mut bytes = archive(method);
        let folder = folder_of(bytes.clone()).unwrap();
        let top: Vec<_> = folder.list("").unwrap().into_iter().map(|entry| (entry.name, entry.is_folder)).collect();
        assert_eq!(top, [("z".into(), false), ("m".into(), true), ("a".into(), false)]);
        let large = folder.file("z").unwrap().unwrap();
        assert_eq!(large.read(2..9).unwrap(), pattern(9, 0)[2..]);
        assert!(all(&*large) == pattern(600_000, 0));
        assert_eq!(folder.get("m/n/o").unwrap().unwrap(), pattern(10, 0));
        assert!(folder.get("a").unwrap().unwrap().is_empty() && folder.get("m").unwrap().is_none());

        assert!(folder_of(bytes[..bytes.len() - 30].to_vec()).is_err());
        bytes[200] ^= 1;
        assert_eq!(folder_of(bytes).unwrap().get("z").unwrap_err().kind(), ErrorKind::Damaged);
    }
}
