//! Each operation, at a budget that makes it spill, against a plain version in memory.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tabgrid_core::values::{cast_exact, to_text};
use tabgrid_core::{Context, Error, ErrorKind, Result};
use tabgrid_engine::{InMemory, Query, Target, read_all};
use tabgrid_parquet as _;
use tabgrid_storage::TempDir;

use super::*;

pub(super) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, max_shrink_iters: 0, ..Config::default() }
}

type Key = (Option<f64>, Option<String>);

/// Keys of which one fills about half of the rows, with both zeros, two NaNs and nulls among the others.
fn keys(most: usize) -> impl Strategy<Value = Vec<Key>> {
    let odd = prop::sample::select(vec![Some(0.0), Some(-0.0), Some(f64::NAN), Some(-f64::NAN), None]);
    let number = prop_oneof![1 => odd, 4 => (-60..60).prop_map(|n| Some(f64::from(n) / 2.0))];
    let text =
        prop::option::weighted(0.9, prop::sample::select(vec!["", "a", "ab", "a long text, past any short form"]));
    let other = (number, text).prop_map(|(number, text)| (number, text.map(str::to_owned)));
    prop::collection::vec(prop_oneof![Just((Some(1.0), Some("a".into()))), other], 0..most)
}

fn contexts() -> impl Strategy<Value = Context> {
    let memory = prop::sample::select(vec![6_000, 40_000, 1 << 30]);
    (memory, 1..4usize).prop_map(|(memory, threads)| Context { threads, ..Context::with_memory(memory) })
}

fn query_of(columns: Vec<(&str, ArrayRef)>) -> Query {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    Query::of(InMemory::table(&batch.schema(), vec![batch]))
}

/// The keys as `x` and `text`, and the rows' numbers under the name `id`.
fn table(id: &str, keys: &[Key]) -> Query {
    query_of(vec![
        ("x", Arc::new(keys.iter().map(|key| key.0).collect::<Float64Array>())),
        (id, Arc::new(Int64Array::from_iter_values(0..keys.len() as i64))),
        ("text", Arc::new(keys.iter().map(|key| key.1.clone()).collect::<StringArray>())),
    ])
}

fn roomy() -> Context {
    Context::with_memory(1 << 30)
}

struct Output(TempDir);

impl Output {
    fn new() -> Self {
        Self(TempDir::create(&roomy()).unwrap())
    }

    fn target(&self) -> Target {
        Target {
            to: Some("parquet".into()),
            compression: Some(None),
            ..Target::new(self.0.path().join("out").to_str().unwrap())
        }
    }

    fn column(&self, name: &str) -> ArrayRef {
        read_all(Query::new([self.target().path]).open(&roomy()).unwrap().source.as_ref(), name, &roomy()).unwrap()
    }

    fn numbers(&self, name: &str) -> Vec<Option<usize>> {
        self.column(name).as_primitive::<Int64Type>().iter().map(|it| it.map(|it| it as usize)).collect()
    }

    fn rows(&self, name: &str) -> Vec<usize> {
        self.numbers(name).into_iter().map(Option::unwrap).collect()
    }
}

/// Equal where keys are to be equal.
fn comparable((number, text): &Key) -> (Option<String>, Option<String>) {
    (number.map(|number| (number + 0.0).to_string()), text.clone())
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn dedup_agrees_with_a_set(keys in keys(1500), keeps_last: bool, context in contexts()) {
        let (out, mut seen) = (Output::new(), HashSet::new());
        let options = DedupOptions { by: vec!["x".into(), "text".into()], keep: if keeps_last { Keep::Last } else { Keep::First } };
        let done = dedup(&table("id", &keys), &out.target().into(), &options, &context).unwrap();
        let mut expected: Vec<usize> = if keeps_last { (0..keys.len()).rev().collect() } else { (0..keys.len()).collect() };
        expected.retain(|row| seen.insert(comparable(&keys[*row])));
        expected.sort_unstable();
        prop_assert_eq!((done.kept as usize, done.dropped as usize), (expected.len(), keys.len() - expected.len()));
        prop_assert_eq!(out.rows("id"), expected);
    }

    #[test]
    fn sort_agrees_with_a_stable_sort(keys in keys(3000), descends: bool, context in contexts()) {
        let out = Output::new();
        let by = ["text".into(), if descends { "x:desc" } else { "x" }.into()];
        sort(&table("id", &keys), &out.target().into(), &by, &context).unwrap();
        let mut expected: Vec<usize> = (0..keys.len()).collect();
        expected.sort_by_key(|row| {
            let (number, text) = &keys[*row];
            let halves = number.filter(|it| !it.is_nan()).map(|it| (it * if descends { -2.0 } else { 2.0 }) as i64);
            (text.is_none(), text, halves.is_none(), halves)
        });
        prop_assert_eq!(out.rows("id"), expected);
    }

    #[test]
    fn split_by_key_keeps_every_row_in_order(keys in keys(1500), context in contexts()) {
        let out = Output::new();
        let done = split(&table("id", &keys), &out.target(), &SplitBy::Columns(vec!["text".into()]), &context).unwrap();
        prop_assert_eq!(done.shards as usize, keys.iter().map(|key| &key.1).collect::<HashSet<_>>().len().max(1));
        let (rows, texts) = (out.rows("id"), out.column("text"));
        prop_assert_eq!(rows.iter().collect::<HashSet<_>>().len(), keys.len());
        for (at, row) in rows.iter().enumerate() {
            prop_assert_eq!(if texts.is_valid(at) { to_text(&texts, at) } else { String::new() }, keys[*row].1.clone().unwrap_or_default());
        }
        prop_assert!(rows.windows(2).all(|two| two[0] < two[1] || keys[two[0]].1 != keys[two[1]].1));
    }

    #[test]
    fn split_by_size_fills_but_never_passes_it(keys in keys(1500), most in 2_000..9_000u64, context in contexts()) {
        let out = Output::new();
        split(&table("id", &keys), &out.target(), &SplitBy::Size(most), &context).unwrap();
        prop_assert_eq!(out.rows("id"), (0..keys.len()).collect::<Vec<_>>());
        let files = tabgrid_engine::list_files(&[out.target().path], &context).unwrap();
        let sizes: Vec<u64> = files.iter().map(|file| std::fs::metadata(file).unwrap().len()).collect();
        prop_assert!(sizes.iter().all(|size| *size <= most), "{sizes:?}");
        prop_assert!(sizes.iter().rev().skip(1).all(|size| *size > most / 2), "{sizes:?}");
    }

    #[test]
    fn shrink_changes_no_value(bits in 1..64u32, numbers in prop::collection::vec(any::<Option<i64>>(), 1..2000), context in contexts()) {
        let numbers: Int64Array = numbers.iter().map(|number| number.map(|number| number >> (64 - bits))).collect();
        let eighths: Float64Array = numbers.iter().map(|number| number.map(|number| number as f64 / 8.0)).collect();
        let words: StringArray = numbers.iter().map(|number| number.map(|number| format!("word {}", number % 5))).collect();
        let columns: Vec<(&str, ArrayRef)> = vec![("n", Arc::new(numbers)), ("x", Arc::new(eighths)), ("word", Arc::new(words))];
        let out = Output::new();
        let shrunk = shrink(&query_of(columns.clone()), Some(&out.target().into()), &context).unwrap();
        for ((name, before), report) in columns.iter().zip(&shrunk.variables) {
            prop_assert_eq!(out.column(name).data_type().clone(), report.after.clone());
            prop_assert_eq!(&cast_exact(&out.column(name), before.data_type()).unwrap(), before);
        }
        prop_assert!(shrunk.variables[0].after.primitive_width() <= Some(bits.div_ceil(8).next_power_of_two() as usize));
        prop_assert!(bits > 24 || shrunk.variables[1].after.primitive_width() == Some(4));
        prop_assert!(columns[2].1.len() < 100 || out.column("word").as_any_dictionary_opt().is_some());
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn join_agrees_with_nested_loops(
        left in keys(150),
        right in keys(400),
        how in prop::sample::select(vec![How::Inner, How::Left, How::Right, How::Full, How::Semi, How::Anti]),
        context in contexts(),
    ) {
        let (out, options) = (Output::new(), JoinOptions::new(["x", "text"], how));
        let done = join(&table("id", &left), &table("id", &right), &out.target(), &options, &context).unwrap();
        let [lefts, rights] = [&left, &right].map(|keys| keys.iter().map(comparable).collect::<Vec<_>>());
        let matches = |a: usize, b: usize| lefts[a].0.is_some() && lefts[a].1.is_some() && lefts[a] == rights[b];
        let pairs: Vec<_> = (0..left.len()).flat_map(|a| (0..right.len()).map(move |b| (a, b))).filter(|(a, b)| matches(*a, *b)).collect();
        let (paired_left, paired_right): (HashSet<_>, HashSet<_>) = pairs.iter().copied().unzip();
        let lone_left = (0..left.len()).filter(|a| !paired_left.contains(a)).map(|a| (Some(a), None));
        let lone_right = (0..right.len()).filter(|b| !paired_right.contains(b)).map(|b| (None, Some(b)));
        let both = pairs.iter().map(|(a, b)| (Some(*a), Some(*b)));
        let mut expected: Vec<_> = match how {
            How::Inner => both.collect(),
            How::Left => both.chain(lone_left).collect(),
            How::Right => both.chain(lone_right).collect(),
            How::Full => both.chain(lone_left).chain(lone_right).collect(),
            How::Semi => paired_left.iter().map(|a| (Some(*a), None)).collect(),
            How::Anti => lone_left.collect(),
        };
        let partners = if matches!(how, How::Semi | How::Anti) { vec![None; left.len()] } else { out.numbers("id_right") };
        let mut found: Vec<_> = out.numbers("id").into_iter().zip(partners).collect();
        for (text, (a, b)) in out.column("text").as_string::<i32>().iter().zip(&found) {
            prop_assert_eq!(text, a.map_or_else(|| &right[b.unwrap()], |a| &left[a]).1.as_deref());
        }
        found.sort_unstable();
        expected.sort_unstable();
        prop_assert!(found == expected);
        let counts = |paired: usize, all: usize| Matches { matched: paired as u64, unmatched: (all - paired) as u64 };
        prop_assert_eq!((done.left, done.right), (counts(paired_left.len(), left.len()), counts(paired_right.len(), right.len())));
    }
}

fn counting(rows: i64) -> Query {
    query_of(vec![("id", Arc::new(Int64Array::from_iter_values(0..rows)))])
}

fn one_row(values: &[(&str, usize)]) -> Result<RecordBatch> {
    let column = |value: usize| Arc::new(Int64Array::from(vec![value as i64])) as ArrayRef;
    Ok(RecordBatch::try_from_iter(values.iter().map(|(name, value)| (name, column(*value))))?)
}

fn first_id(part: &RecordBatch) -> usize {
    part.column(0).as_primitive::<Int64Type>().value(0) as usize
}

#[test]
fn parts_are_sized_in_rows_or_bytes() {
    for size in [PartSize::Rows(400), PartSize::Bytes(3200)] {
        let (out, describe) = (Output::new(), |part| one_row(&[("first", first_id(&part)), ("rows", part.num_rows())]));
        map_parts(&counting(1000), &out.target().into(), size, describe, &Context::with_memory(20_000)).unwrap();
        assert_eq!((out.rows("first"), out.rows("rows")), (vec![0, 400, 800], vec![400, 400, 200]));
    }
}

#[test]
fn pairs_come_once_or_both_ways_round() {
    for (pairs, expected) in [(Pairs::Unordered, &[1, 2, 12][..]), (Pairs::Ordered, &[1, 2, 10, 12, 20, 21])] {
        let (out, context) = (Output::new(), Context::with_memory(2_000));
        let name = |a: &RecordBatch, b: &RecordBatch| one_row(&[("pair", first_id(a) / 10 + first_id(b) / 100)]);
        map_pairs(&counting(250), &out.target().into(), PartSize::Rows(100), pairs, name, &context).unwrap();
        assert_eq!(out.rows("pair"), expected);
    }
}

#[test]
fn a_function_that_fails_in_a_later_file_changes_none() {
    let (out, context) = (Output::new(), roomy());
    split(&counting(30), &out.target(), &SplitBy::Rows(10), &context).unwrap();
    let (files, in_place) = (Query::new([out.target().path]), Destination::InPlace(Target::default()));
    let firsts_below = |end: usize| {
        move |part: RecordBatch| if first_id(&part) < end { Ok(part.slice(0, 1)) } else { Err(Error::refused("no")) }
    };
    let failure = map_parts(&files, &in_place, PartSize::Rows(5), firsts_below(25), &context).unwrap_err();
    assert_eq!((failure.kind(), out.rows("id").len()), (ErrorKind::Refused, 30));
    map_parts(&files, &in_place, PartSize::Rows(5), firsts_below(30), &context).unwrap();
    assert_eq!(out.rows("id"), [0, 5, 10, 15, 20, 25]);
}
