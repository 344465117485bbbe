//! Decodes one chunk. The input is a filter, a count of settings, five settings, the decoded length, then the chunk.

#![no_main]

use tabgrid_chunked::{Chain, Filter};
use tabgrid_core::pipeline::guard;

libfuzzer_sys::fuzz_target!(init: tabgrid_fuzz::forgive_dependencies(), |bytes: &[u8]| {
    let Some((&[filter, count, ref settings @ .., low, high], stored)) = bytes.split_first_chunk::<9>() else { return };
    let id = Filter::HDF5_IDS[usize::from(filter) % Filter::HDF5_IDS.len()];
    // The top few values stand for the largest settings.
    let settings = settings.map(|setting| if setting < 250 { setting.into() } else { u32::MAX >> (255 - setting) });
    if let Some(chain) = Chain::from_hdf5([(id, &settings[..usize::from(count % 6)])], 4) {
        let _ = guard(|| chain.decode(stored, 0, &mut vec![0; u16::from_le_bytes([low, high]).into()]));
    }
});
