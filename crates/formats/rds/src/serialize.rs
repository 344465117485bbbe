//! The pieces of R's serialization, big-endian.

use arrow::array::{Array, StringArray};
use tabgrid_rvector::Storage;

use crate::object::{NO_LENGTH, code, flag};

pub fn code_of(storage: Storage) -> u8 {
    match storage {
        Storage::Logical => code::LOGICAL,
        Storage::Integer => code::INTEGER,
        Storage::Double | Storage::Integer64 => code::DOUBLE,
        Storage::Complex => code::COMPLEX,
        Storage::Raw => code::RAW,
        Storage::Text => code::TEXT,
    }
}

#[derive(Default)]
pub struct Serializer(pub Vec<u8>);

impl Serializer {
    pub fn words(&mut self, words: &[u32]) {
        self.0.extend(words.iter().flat_map(|word| word.to_be_bytes()));
    }

    pub fn header(&mut self, version: u32) {
        const R_2_3: u32 = 0x0002_0300;
        const R_3_5: u32 = 0x0003_0500;
        self.0.extend(b"X\n");
        self.words(&[version, R_3_5, if version == 2 { R_2_3 } else { R_3_5 }]);
        if version > 2 {
            self.words(&[5]);
            self.0.extend(b"UTF-8");
        }
    }

    pub fn begin(&mut self, code: u8, flags: u32, length: u64) {
        match i32::try_from(length) {
            Ok(_) => self.words(&[u32::from(code) | flags, length as u32]),
            Err(_) => self.words(&[u32::from(code) | flags, NO_LENGTH, (length >> 32) as u32, length as u32]),
        }
    }

    #[inline]
    fn string(&mut self, text: Option<&str>) {
        let mark = text.map_or(0, |text| if text.is_ascii() { flag::ASCII } else { flag::UTF8 });
        let length = text.map_or(NO_LENGTH, |text| text.len() as u32);
        self.0.extend_from_slice(&(u64::from(u32::from(code::STRING) | mark) << 32 | u64::from(length)).to_be_bytes());
        self.0.extend_from_slice(text.unwrap_or_default().as_bytes());
    }

    /// The elements of a vector of text, without its beginning.
    pub fn strings(&mut self, texts: &StringArray) {
        self.0.reserve(8 * texts.len() + (texts.offsets()[texts.len()] - texts.offsets()[0]) as usize);
        texts.iter().for_each(|text| self.string(text));
    }

    pub fn texts(&mut self, texts: &[&str]) {
        self.begin(code::TEXT, 0, texts.len() as u64);
        texts.iter().for_each(|text| self.string(Some(text)));
    }

    pub fn integers(&mut self, integers: &[u32]) {
        self.begin(code::INTEGER, 0, integers.len() as u64);
        self.words(integers);
    }

    /// Starts an attribute. Its value comes next, and [`null`](Self::null) follows the last.
    pub fn tag(&mut self, name: &str) -> &mut Self {
        self.words(&[u32::from(code::PAIRS) | flag::HAS_TAG, code::SYMBOL.into()]);
        self.string(Some(name));
        self
    }

    pub fn null(&mut self) {
        self.words(&[code::NULL.into()]);
    }
}
