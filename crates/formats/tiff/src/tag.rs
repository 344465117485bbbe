//! The numbers of the tags that are used, from TIFF 6.0, GeoTIFF 1.1 and GDAL.

pub const SUBFILE_TYPE: u16 = 254;
pub const WIDTH: u16 = 256;
pub const HEIGHT: u16 = 257;
pub const BITS_PER_SAMPLE: u16 = 258;
pub const COMPRESSION: u16 = 259;
pub const PHOTOMETRIC: u16 = 262;
pub const FILL_ORDER: u16 = 266;
pub const DESCRIPTION: u16 = 270;
pub const STRIP_OFFSETS: u16 = 273;
pub const SAMPLES_PER_PIXEL: u16 = 277;
pub const ROWS_PER_STRIP: u16 = 278;
pub const STRIP_LENGTHS: u16 = 279;
pub const PLANAR: u16 = 284;
pub const PREDICTOR: u16 = 317;
pub const COLOR_MAP: u16 = 320;
pub const TILE_WIDTH: u16 = 322;
pub const TILE_HEIGHT: u16 = 323;
pub const TILE_OFFSETS: u16 = 324;
pub const TILE_LENGTHS: u16 = 325;
pub const EXTRA_SAMPLES: u16 = 338;
pub const SAMPLE_FORMAT: u16 = 339;
pub const JPEG_TABLES: u16 = 347;
pub const SUBSAMPLING: u16 = 530;
pub const IMAGE_DEPTH: u16 = 32997;
pub const PIXEL_SCALE: u16 = 33550;
pub const TIE_POINTS: u16 = 33922;
pub const TRANSFORMATION: u16 = 34264;
pub const GEO_KEYS: u16 = 34735;
pub const GEO_DOUBLES: u16 = 34736;
pub const GEO_TEXT: u16 = 34737;
pub const GDAL_METADATA: u16 = 42112;
pub const GDAL_NODATA: u16 = 42113;

/// Bits of [`SUBFILE_TYPE`].
pub const REDUCED: u64 = 1;
pub const MASK: u64 = 4;

/// Values of [`PHOTOMETRIC`], by number.
pub const COLOR_MODELS: [&str; 9] =
    ["miniswhite", "minisblack", "rgb", "palette", "mask", "separated", "ycbcr", "", "cielab"];
pub const GRAY: u64 = 1;
pub const RGB: u64 = 2;
pub const YCBCR: u64 = 6;

/// Tags of text, under the names that GDAL gives them.
pub const TEXTS: [(u16, &str); 7] = [
    (269, "TIFFTAG_DOCUMENTNAME"),
    (DESCRIPTION, "TIFFTAG_IMAGEDESCRIPTION"),
    (305, "TIFFTAG_SOFTWARE"),
    (306, "TIFFTAG_DATETIME"),
    (315, "TIFFTAG_ARTIST"),
    (316, "TIFFTAG_HOSTCOMPUTER"),
    (33432, "TIFFTAG_COPYRIGHT"),
];
