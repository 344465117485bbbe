//! The source: each read is one request, whose answer is held against what was asked.

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tabgrid_core::arrow::array::{ArrayRef, RecordBatch};
use tabgrid_core::arrow::datatypes::SchemaRef;
use tabgrid_core::values::reinterpret;
use tabgrid_core::{
    Blob, Confidence, Content, Context, Error, Group, Input, Part, Parts, Probe, ReadOptions, Region, Result,
    ResultExt, Scan, Source, StoredType, batch_of, bytes_to_text, join_path, limits,
};
use tabgrid_storage::BlobReader;
use url::Url;

use crate::dds::{Declaration, Kind};
use crate::tokens::server_error;
use crate::tree::{Address, Builder};
use crate::xdr::{Response, Values, mismatch};
use crate::{das, dds};

/// Everything else in a constraint is escaped, brackets too: Tomcat refuses them bare.
const PLAIN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.').remove(b',').remove(b':');
const BATCH_ROWS: usize = 8192;

/// Answers a request for the response with this suffix, under this constraint.
type Ask = Box<dyn Fn(&str, &str) -> Result<Arc<dyn Blob>> + Send + Sync>;

struct Service {
    ask: Ask,
    tree: Group,
    addresses: HashMap<String, Address>,
}

pub fn sniff(probe: &Probe<'_>) -> Confidence {
    if matches!(probe.input.content, Content::Service(_)) { Confidence::Certain } else { Confidence::No }
}

pub fn open(input: &Input, options: &ReadOptions) -> Result<Arc<dyn Source>> {
    let Content::Service(location) = &input.content else {
        return Err(Error::usage("this is no OPeNDAP service")
            .help("if the server offers both the file and a service, start the URL with dap2:// or dap2+http://"));
    };
    let url = Url::parse(location).map_err(|why| Error::usage(format!("the URL is malformed: {why}")))?;
    if url.query().is_some() {
        return Err(
            Error::usage("the URL has a constraint").help("drop it, and select with `--vars`, `--slice` or `--sel`")
        );
    }
    let context: Context = options.context.clone();
    Ok(Arc::new(Service::new(Box::new(move |suffix, constraint| {
        let mut url = url.clone();
        url.set_path(&format!("{}.{suffix}", url.path()));
        url.set_query(
            Some(utf8_percent_encode(constraint, PLAIN).to_string()).filter(|query| !query.is_empty()).as_deref(),
        );
        tabgrid_remote::download(&url, &context)
    }))?))
}

impl Service {
    fn new(ask: Ask) -> Result<Self> {
        let text = |suffix| {
            let blob = ask(suffix, "")?;
            limits::check("the description", blob.size(), limits::HEADER_BYTES)?;
            let text = bytes_to_text(&blob.read(0..blob.size())?).into_owned();
            server_error(&text).map_or(Ok(text), Err)
        };
        let mut builder = Builder::default();
        let tree = builder.root(&dds::parse(&text("dds")?)?, das::parse(&text("das")?)?)?;
        Ok(Self { ask, tree, addresses: builder.addresses })
    }

    fn address(&self, path: &str) -> Result<&Address> {
        self.addresses
            .get(path)
            .ok_or_else(|| Error::unknown("variable", path, self.addresses.keys().map(String::as_str)))
    }

    fn request(&self, constraint: &str) -> Result<Response<BlobReader>> {
        Response::new(BlobReader::new((self.ask)("dods", constraint)?))
    }

    fn read_region(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        let address = self.address(path)?;
        let slabs: String = region.0.iter().map(|range| format!("[{}:1:{}]", range.start, range.end - 1)).collect();
        let mut response = self.request(&format!("{}{slabs}", address.id))?;
        // Some servers send a grid's maps too, after its array.
        if !response.leaves.first().is_some_and(|leaf| address.is_answered_by(leaf, &region.shape())) {
            return Err(mismatch());
        }
        let mut values = Values::new(&address.declared);
        if region.0.is_empty() {
            response.scalar(&mut values)?;
        } else {
            response.array(region.cells() as usize, &mut values)?;
        }
        if response.leaves.len() == 1 {
            response.finish()?;
        }
        reinterpret(&values.finish()?, &self.tree.variable(path)?.data_type)
    }
}

impl Address {
    fn is_answered_by(&self, leaf: &Declaration, shape: &[u64]) -> bool {
        let is_named = self.id.strip_suffix(&leaf.name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        is_named && leaf.shape() == shape && matches!(&leaf.kind, Kind::Atomic(sent) if *sent == self.declared)
    }
}

impl Source for Service {
    fn tree(&self) -> &Group {
        &self.tree
    }

    fn read(&self, path: &str, region: &Region) -> Result<ArrayRef> {
        self.read_region(path, region).in_variable(path)
    }

    /// A sequence cannot be asked for in pieces. Its one answer is spooled, and cut into parts as it is decoded.
    fn scan(&self, group: &str, scan: &Scan) -> Result<Parts> {
        let table = self.tree.group(group)?;
        let wanted: Vec<usize> = scan.columns.iter().filter_map(|column| column.position()).collect();
        let mut asked = wanted.clone();
        asked.sort_unstable();
        asked.dedup();
        if asked.is_empty() && !table.variables.is_empty() {
            asked.push(0);
        }
        let addresses = asked.iter().map(|&position| self.address(&join_path(group, &table.variables[position].name)));
        let addresses = addresses.collect::<Result<Vec<_>>>()?;
        let response = self.request(&addresses.iter().map(|address| &*address.id).collect::<Vec<_>>().join(","))?;
        let is_answered = |(address, leaf): (&&Address, _)| address.is_answered_by(leaf, &[]);
        if response.leaves.len() != addresses.len() || !addresses.iter().zip(&response.leaves).all(is_answered) {
            return Err(mismatch());
        }
        let mut rows = Rows {
            response: Some(response),
            types: addresses.iter().map(|address| address.declared.clone()).collect(),
            order: wanted.iter().map(|position| asked.partition_point(|other| other < position)).collect(),
            schema: scan.schema(table),
        };
        let batches = std::iter::from_fn(move || rows.next_batch().transpose());
        Ok(Box::new(batches.map(|batch| Ok(Part::ready(vec![batch?])))))
    }
}

struct Rows {
    /// `None` after the last row or a failure.
    response: Option<Response<BlobReader>>,
    types: Vec<StoredType>,
    /// For each column of a batch, its position in the response.
    order: Vec<usize>,
    schema: SchemaRef,
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut response) = self.response.take() else { return Ok(None) };
        let (mut columns, mut rows) = (self.types.iter().map(Values::new).collect::<Vec<_>>(), 0);
        while rows < BATCH_ROWS && response.has_row()? {
            columns.iter_mut().try_for_each(|column| response.scalar(column))?;
            rows += 1;
        }
        self.response = (rows == BATCH_ROWS).then_some(response);
        let sent = columns.into_iter().map(Values::finish).collect::<Result<Vec<_>>>()?;
        let columns =
            self.order.iter().zip(self.schema.fields()).map(|(&at, field)| reinterpret(&sent[at], field.data_type()));
        batch_of(&self.schema, columns.collect::<Result<_>>()?, rows).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use tabgrid_core::values::to_text;
    use tabgrid_core::{Bytes, Column};

    use super::*;

    const GRID: &str =
        "Dataset { Grid { ARRAY: Int16 sea%20ice[t = 3][2]; MAPS: Float64 t[t = 3]; Byte x[2]; } sea%20ice;
        Structure { Byte flag; String names[n = 2]; } s; } two words.nc;";
    const ATTRIBUTES: &str = r#"Attributes { sea%20ice { Float32 scale 0.1; Int16 range -1, 1; t { String units "a \"b\""; } }
        s { flag { String _Unsigned "false"; Byte _FillValue 255; } }  # a comment
        NC_GLOBAL { Float64 none NaN; } DODS_EXTRA { String Unlimited_Dimension "t"; } more { Url a http://b; } }"#;

    /// A service that answers the one `constraint` with this description and these bytes.
    fn service(dds: &'static str, constraint: &'static str, sent: &str, values: &[u8]) -> Result<Service> {
        let data = Bytes::from([format!("Dataset {{ {sent} }} d;\nData:\n").as_bytes(), values].concat());
        Service::new(Box::new(move |suffix, asked| {
            assert!(suffix != "dods" || asked == constraint, "{asked}");
            Ok(Arc::new(match suffix {
                "dds" => Bytes::from(dds),
                "das" => Bytes::from(ATTRIBUTES),
                _ => data.clone(),
            }))
        }))
    }

    fn words(values: &[i32]) -> Vec<u8> {
        values.iter().flat_map(|value| value.to_be_bytes()).collect()
    }

    fn texts(values: &ArrayRef) -> Vec<String> {
        (0..values.len()).map(|row| to_text(values, row)).collect()
    }

    #[test]
    fn grids_structures_and_attributes_make_a_tree() {
        let tree = service(GRID, "", "", &[]).unwrap().tree;
        let paths: Vec<_> = tree.all_variables().into_iter().map(|(path, _)| path).collect();
        assert_eq!(paths, ["sea ice", "t", "x", "s/flag", "s/names"]);
        let ice = tree.variable("sea ice").unwrap();
        assert!(ice.dimensions[0].unlimited && ice.dimensions[1].name == "x");
        assert_eq!(ice.attributes["range"].to_text(), "[-1,1]");
        assert_eq!(tree.variable("t").unwrap().text_attribute("units"), Some("a \"b\""));
        assert_eq!(tree.variable("s/flag").unwrap().attributes["_FillValue"].as_f64(), Some(-1.0));
        assert_eq!(tree.attributes.keys().collect::<Vec<_>>(), ["none", "more.a"]);
    }

    #[test]
    fn a_region_is_sent_as_a_constraint_and_its_answer_is_checked() {
        let read = |sent: &str, values: &[u8]| {
            service(GRID, "sea%20ice.sea%20ice[1:1:2][1:1:1]", sent, values)?.read("sea ice", &Region(vec![1..3, 1..2]))
        };
        let (sent, values) = ("Structure { Int16 sea%20ice[t = 2][1]; } sea%20ice;", words(&[2, 2, -7, 300]));
        assert_eq!(texts(&read(sent, &values).unwrap()), ["-7", "300"]);
        assert!((0..values.len()).all(|cut| read(sent, &values[..cut]).is_err()));
        assert!(read(sent, &[&values[..12], b"Error { code = 500; };"].concat()).is_err());
        assert!(read("Int16 sea%20ice[t = 3][2];", &values).is_err());
        assert!(read("Int32 sea%20ice[t = 2][1];", &values).is_err());
    }

    #[test]
    fn a_lone_byte_reads_in_either_form() {
        for bytes in [[0, 0, 0, 0xfe], [0xff, 0xff, 0xff, 0xfe], [0xfe, 0, 0, 0]] {
            let service = service(GRID, "s.flag", "Structure { Byte flag; } s;", &bytes).unwrap();
            assert_eq!(texts(&service.read("s/flag", &Region(vec![])).unwrap()), ["-2"]);
        }
    }

    #[test]
    fn a_sequence_is_a_table_of_the_columns_asked_for() {
        let dds = "Dataset { Sequence { Int32 a; Float64 b; String c; } q; } d;";
        let values =
            [&words(&[0x5a00_0000, 7, 2])[..], b"hi\0\0", &words(&[0x5a00_0000, 8, 0]), &[0xa5, 0, 0, 0]].concat();
        let service = service(dds, "q.a,q.c", "Sequence { Int32 a; String c; } q;", &values).unwrap();
        let scan = Scan::new(&Context::with_memory(1 << 20), vec![Column::Value(2), Column::Value(0)]);
        let batch = service.scan("", &scan).unwrap().next().unwrap().unwrap().collect().unwrap().remove(0);
        assert_eq!([texts(batch.column(0)), texts(batch.column(1))], [["hi", ""], ["7", "8"]]);
    }

    #[test]
    fn a_cut_description_or_a_servers_error_is_reported() {
        assert!((0..GRID.find("two").unwrap() - 1).all(|cut| dds::parse(&GRID[..cut]).is_err()));
        assert!((0..ATTRIBUTES.len()).all(|cut| das::parse(&ATTRIBUTES[..cut]).is_err()));
        let error = service("Error { code = 404; message = \"no such file\"; };", "", "", &[]).err().unwrap();
        assert_eq!(error.cause(), "the server refused: no such file");
    }
}
