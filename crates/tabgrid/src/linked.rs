//! Links in each crate whose feature is on; `inventory` would otherwise lose it without a word.
//! For a format that is left out, registers what it takes to name the missing feature.

macro_rules! formats {
    ($($feature:literal $library:ident [$($name:literal),*] [$($magic:literal),*];)*) => {$(
        #[cfg(feature = $feature)]
        use $library as _;

        #[cfg(not(feature = $feature))]
        tabgrid_core::inventory::submit! {
            tabgrid_engine::LeftOut { feature: $feature, names: &[$($name),*], magic: &[$($magic),*] }
        }
    )*};
}

formats! {
    "arrow" tabgrid_arrow ["arrow", "arrows", "feather", "ipc"] [b"ARROW1"];
    "avro" tabgrid_avro ["avro"] [b"Obj\x01"];
    "csv" tabgrid_csv ["csv", "tsv"] [];
    "fst" tabgrid_fst ["fst"] [];
    "fwf" tabgrid_fwf ["fwf"] [];
    "hdf4" tabgrid_hdf4 ["hdf4", "hdf"] [b"\x0e\x03\x13\x01"];
    "hdf5" tabgrid_hdf5 ["hdf5", "h5", "he5"] [b"\x89HDF"];
    "json" tabgrid_json ["json", "jsonl", "ndjson"] [];
    "netcdf" tabgrid_netcdf ["netcdf", "nc", "nc4", "cdf"] [b"CDF\x01", b"CDF\x02", b"CDF\x05"];
    "npy" tabgrid_npy ["npy"] [b"\x93NUMPY"];
    "npz" tabgrid_npz ["npz"] [];
    "opendap" tabgrid_opendap ["opendap"] [];
    "orc" tabgrid_orc ["orc"] [];
    "parquet" tabgrid_parquet ["parquet", "parq", "pq"] [b"PAR1"];
    "raw" tabgrid_raw ["raw"] [];
    "rds" tabgrid_rds ["rds"] [];
    "sqlite" tabgrid_sqlite ["sqlite", "sqlite3"] [b"SQLite format 3"];
    "text" tabgrid_text ["text"] [];
    "tiff" tabgrid_tiff ["tiff", "tif"] [b"II*\0", b"MM\0*"];
    "xlsx" tabgrid_xlsx ["xlsx"] [];
    "xml" tabgrid_xml ["xml"] [];
    "zarr" tabgrid_zarr ["zarr"] [];
}

#[cfg(feature = "remote")]
use tabgrid_remote as _;
