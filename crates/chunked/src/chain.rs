//! Filters one after another. Invariant: decoding succeeds only if it gives exactly the chunk's bytes.

use tabgrid_core::{Codec, Result};

use crate::{Filter, Scratch, codec};

/// Filters in the order in which they are applied when writing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chain(pub Vec<Filter>);

impl Chain {
    /// The chain of these HDF5 filter ids and client data; `None` if any of them is not ours.
    pub fn from_hdf5<'a>(filters: impl IntoIterator<Item = (u32, &'a [u32])>, width: usize) -> Option<Self> {
        filters.into_iter().map(|(id, data)| Filter::from_hdf5(id, data, width)).collect::<Option<_>>().map(Self)
    }

    pub fn codecs(&self, width: usize) -> Vec<Codec> {
        self.0.iter().map(|filter| filter.to_codec(width)).collect()
    }

    pub fn can_encode(&self) -> bool {
        self.0.iter().all(Filter::can_encode)
    }

    /// Applies every filter, so the chunk's filter mask is 0.
    pub fn encode(&self, chunk: &[u8]) -> Result<Vec<u8>> {
        Self::encode_with(&self.0, chunk)
    }

    /// As [`encode`](Self::encode), for a chunk of numbers of `width` bytes.
    pub fn encode_numbers(&self, chunk: &[u8], width: usize) -> Result<Vec<u8>> {
        match self.0[..] {
            [Filter::Zstd { level }] if width == 4 => codec::zstd_encode_numbers(chunk, width, level),
            _ => self.encode(chunk),
        }
    }

    fn encode_with(filters: &[Filter], input: &[u8]) -> Result<Vec<u8>> {
        match filters {
            [] => Ok(input.to_vec()),
            [last] => last.encode(input),
            [Filter::Shuffle { width }, rest @ ..] => {
                let mut planes = Scratch::new(input.len());
                codec::shuffle(input, *width, &mut planes);
                match rest {
                    [Filter::Zlib { level }] => codec::zlib_encode_planes(&planes, *width, *level),
                    _ => Self::encode_with(rest, &planes),
                }
            }
            [first, rest @ ..] => Self::encode_with(rest, &first.encode(input)?),
        }
    }

    /// Fills all of `out` from `stored`. Bit `n` of `mask` is set if filter `n` was skipped for this chunk.
    pub fn decode(&self, stored: &[u8], mask: u32, out: &mut [u8]) -> Result<()> {
        let applied = |(number, _): &(usize, &Filter)| *number >= 32 || mask >> number & 1 == 0;
        let mut filters = self.0.iter().enumerate().filter(applied).map(|(_, filter)| filter);
        let Some(innermost) = filters.next() else {
            return codec::expect_size(codec::copy(stored, out)?, out.len());
        };
        let mut between: Option<Scratch> = None;
        for filter in filters.rev() {
            // The filters further in may have added a checksum, or failed to compress.
            let mut next = Scratch::new(out.len() + out.len() / 8 + 1024);
            let wrote = filter.decode(between.as_deref().unwrap_or(stored), &mut next)?;
            next.truncate(wrote);
            between = Some(next);
        }
        codec::expect_size(innermost.decode(between.as_deref().unwrap_or(stored), out)?, out.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn filters() -> Vec<Filter> {
        let known = Filter::HDF5_IDS.iter().filter_map(|&id| Filter::from_hdf5(id, &[], 4));
        known.filter(Filter::can_encode).chain([Filter::Gzip { level: 1 }]).collect()
    }

    #[test]
    fn a_filter_survives_its_hdf5_form() {
        for filter in filters() {
            let back = filter.to_hdf5(100).and_then(|(id, data)| Filter::from_hdf5(id, &data, 4));
            assert_eq!(back, Some(filter).filter(|filter| !matches!(filter, Filter::Gzip { .. })));
        }
    }

    #[test]
    fn a_masked_filter_is_skipped() {
        let chain = Chain(vec![Filter::Shuffle { width: 2 }, Filter::Zlib { level: 1 }]);
        let mut out = [0; 4];
        chain.decode(b"acbd", 0b10, &mut out).unwrap();
        assert_eq!(&out, b"abcd");
    }

    #[test]
    fn an_unknown_size_is_found() {
        for filter in filters() {
            let stored = filter.encode(&[7; 100_000]).unwrap();
            assert_eq!(codec::decode_growing(&stored, |input, out| filter.decode(input, out)).unwrap(), [7; 100_000]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_chunk_comes_back_whole_or_not_at_all(
            chain in prop::collection::vec(prop::sample::select(filters()), 0..4).prop_map(Chain),
            chunk in prop::collection::vec(prop_oneof![Just(0u8), any::<u8>()], 1..600),
        ) {
            let stored = chain.encode(&chunk).unwrap();
            let mut out = vec![0; chunk.len() + 1];
            prop_assert!(chain.decode(&stored, 0, &mut out).is_err());
            out.pop();
            prop_assert!(chain.decode(&stored[..stored.len() / 2], 0, &mut out).is_err());
            chain.decode(&stored, 0, &mut out).unwrap();
            prop_assert_eq!(out, chunk);
        }
    }
}
