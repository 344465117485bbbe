//! The compressors that are one library call: deflate in its three framings, Zstandard, bzip2 and LZF.

use std::cell::RefCell;
use std::io::Read;

use libdeflater::{CompressionError, CompressionLvl, Compressor, DecompressionError, Decompressor};
use tabgrid_core::Result;
use zstd::zstd_safe::zstd_sys::{ZSTD_ErrorCode, ZSTD_getErrorCode};
use zstd::zstd_safe::{self, CCtx, DCtx, WriteBuf};

use super::{copy, corrupt, overflow, unencodable};
use crate::Scratch;

thread_local! {
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
    static DEFLATER: RefCell<Option<(i32, Compressor)>> = const { RefCell::new(None) };
    static ZSTD_DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static ZSTD_ENCODER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
}

fn inflate(codec: &str, run: impl FnOnce(&mut Decompressor) -> Result<usize, DecompressionError>) -> Result<usize> {
    INFLATER.with_borrow_mut(run).map_err(|error| match error {
        DecompressionError::InsufficientSpace => overflow(),
        DecompressionError::BadData => corrupt(codec, "it does not decode or its checksum differs"),
    })
}

type Deflate = fn(&mut Compressor, &[u8], &mut [u8]) -> Result<usize, CompressionError>;

fn deflate(input: &[u8], level: i32, run: Deflate) -> Result<Vec<u8>> {
    DEFLATER.with_borrow_mut(|kept| {
        kept.take_if(|(kept_level, _)| *kept_level != level);
        let (_, compressor) =
            kept.get_or_insert_with(|| (level, Compressor::new(CompressionLvl::new(level).unwrap_or_default())));
        let mut out = Scratch::new(compressor.gzip_compress_bound(input.len()));
        let wrote = run(compressor, input, &mut out).map_err(|why| unencodable("deflate", why))?;
        Ok(out[..wrote].to_vec())
    })
}

pub fn zlib_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    inflate("zlib", |inflater| inflater.zlib_decompress(input, out))
}

/// Decodes one gzip member.
pub fn gzip_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    inflate("gzip", |inflater| inflater.gzip_decompress(input, out))
}

/// Decodes deflate with no header or checksum.
pub fn deflate_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    inflate("deflate", |inflater| inflater.deflate_decompress(input, out))
}

pub fn zlib_encode(input: &[u8], level: i32) -> Result<Vec<u8>> {
    deflate(input, level, Compressor::zlib_compress)
}

pub fn gzip_encode(input: &[u8], level: i32) -> Result<Vec<u8>> {
    deflate(input, level, Compressor::gzip_compress)
}

pub fn deflate_encode(input: &[u8], level: i32) -> Result<Vec<u8>> {
    deflate(input, level, Compressor::deflate_compress)
}

pub fn zstd_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    zstd_decode_to(input, out)
}

/// Decodes into the spare capacity of `out`, which need not be cleared first.
pub fn zstd_decode_onto(input: &[u8], out: &mut Vec<u8>) -> Result<usize> {
    let start = out.len() as u64;
    let mut end = std::io::Cursor::new(out);
    end.set_position(start);
    zstd_decode_to(input, &mut end)
}

fn zstd_decode_to(input: &[u8], out: &mut (impl WriteBuf + ?Sized)) -> Result<usize> {
    ZSTD_DECODER.with_borrow_mut(|decoder| decoder.decompress(out, input)).map_err(|code| {
        // SAFETY: the call only does arithmetic on a code that the library has just returned.
        match unsafe { ZSTD_getErrorCode(code) } {
            ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall => overflow(),
            _ => corrupt("zstd", zstd_safe::get_error_name(code)),
        }
    })
}

/// Encodes one frame that records its size. Level 0 is the library's default.
pub fn zstd_encode(input: &[u8], level: i32) -> Result<Vec<u8>> {
    let mut out = Scratch::new(zstd_safe::compress_bound(input.len()));
    let wrote = ZSTD_ENCODER.with_borrow_mut(|encoder| encoder.compress(&mut out[..], input, level));
    Ok(out[..wrote.map_err(|code| unencodable("zstd", zstd_safe::get_error_name(code)))?].to_vec())
}

pub fn bzip2_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let mut decoded = Vec::new();
    let mut decoder = bzip2::bufread::BzDecoder::new(input).take(out.len() as u64 + 1);
    decoder.read_to_end(&mut decoded).map_err(|why| corrupt("bzip2", why))?;
    copy(&decoded, out)
}

pub fn bzip2_encode(input: &[u8], level: u32) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    bzip2::bufread::BzEncoder::new(input, bzip2::Compression::new(level.clamp(1, 9))).read_to_end(&mut out)?;
    Ok(out)
}

pub fn lzf_decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    match lzf::decompress(input, out.len()) {
        Ok(decoded) => copy(&decoded, out),
        Err(lzf::LzfError::BufferTooSmall) => Err(overflow()),
        Err(why) => Err(corrupt("LZF", why)),
    }
}

/// Data that LZF cannot shrink is written as runs of literals, which any decoder reads.
pub fn lzf_encode(input: &[u8]) -> Vec<u8> {
    const LONGEST_RUN: usize = 32;
    lzf::compress(input).unwrap_or_else(|_| {
        input.chunks(LONGEST_RUN).flat_map(|run| [run.len() as u8 - 1].into_iter().chain(run.iter().copied())).collect()
    })
}
