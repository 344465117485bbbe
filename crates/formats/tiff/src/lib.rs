//! TIFF and BigTIFF with GeoTIFF's georeferencing. It is written as Cloud Optimized GeoTIFF.

mod block;
mod cog;
mod directory;
mod geo;
mod image;
mod metadata;
mod predictor;
mod read;
mod scene;
mod tag;
mod tiles;
mod write;

use tabgrid_core::{AttributeSupport, Capabilities, Kind, Registration, Structure, Types, inventory};

const HOLDS: Capabilities = Capabilities {
    ranks: (2, 3),
    named_dimensions: true,
    marks_unlimited: false,
    attributes: AttributeSupport::Lists,
    codecs: &["gzip", "zstd"],
    usual_codecs: &["gzip"],
    partial_reads: true,
    read_by: &["GDAL", "QGIS", "Python", "R"],
    ..Capabilities::grid(Structure::Variables, Types::NUMBERS.and(&[Kind::Complex]))
};

inventory::submit! {
    Registration::new("tiff", "TIFF and GeoTIFF images; written as Cloud Optimized GeoTIFF", read::open)
        .extensions(&["tif", "tiff"])
        .magic(&[b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"])
        .read_options(&[
            ("overview", "read this reduced copy of the image, from 1 for the largest"),
            ("stack", "`true` reads equal pages as one variable with a `page` dimension"),
        ])
        .writer(write::create, HOLDS)
        .write_options(&[
            ("tile", "the side of a tile, a multiple of 16 (default 512)"),
            ("overviews", "`false` writes no reduced copies"),
            ("bands", "`last` takes an array of rows, columns and bands (default `first`)"),
        ])
}

#[cfg(test)]
tabgrid_conformance::suite!("tiff");
