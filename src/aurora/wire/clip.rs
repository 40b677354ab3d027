//! Cuts overlong strings out of JSON on its way to the decoder, which would hold each one whole.

use std::io::{self, Read};

/// As it is written, escapes and all.
const LONGEST_STRING: usize = 1 << 20;
/// A string that is shorter than this once decoded has not been clipped. An escape takes up to six
/// bytes.
pub const SURELY_WHOLE: usize = LONGEST_STRING / 8;

pub struct Clipped<R> {
    inner: R,
    /// The length so far of the string that is being read, if any is.
    length: Option<usize>,
    /// How many more bytes belong to the escape that is being read.
    escape_left: u8,
    is_dropping: bool,
}

impl<R> Clipped<R> {
    pub fn new(inner: R) -> Self {
        Self {
            inner,
            length: None,
            escape_left: 0,
            is_dropping: false,
        }
    }

    /// Whether a byte is passed on.
    #[inline]
    fn keeps(&mut self, byte: u8) -> bool {
        let Some(length) = &mut self.length else {
            self.length = (byte == b'"').then_some(0);
            return true;
        };
        *length += 1;
        match (self.escape_left, byte) {
            (0, b'"') => (self.length, self.is_dropping) = (None, false),
            (0, b'\\') => self.escape_left = Self::JUST_BEGUN,
            // The cut comes before a whole character.
            (0, _) => self.is_dropping |= *length > LONGEST_STRING && !(0x80..0xC0).contains(&byte),
            (Self::JUST_BEGUN, b'u') => self.escape_left = 4,
            (Self::JUST_BEGUN, _) => self.escape_left = 0,
            _ => self.escape_left -= 1,
        }
        !self.is_dropping
    }

    const JUST_BEGUN: u8 = u8::MAX;
}

impl<R: Read> Read for Clipped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let received = self.inner.read(buffer)?;
            let mut kept = 0;
            for position in 0..received {
                buffer[kept] = buffer[position];
                kept += usize::from(self.keeps(buffer[position]));
            }
            if kept > 0 || received == 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_string_is_cut_between_characters_and_the_rest_is_kept() {
        let unit = r#"é\"\ud83d\ude00x\\"#;
        for shift in 0..unit.len() {
            let long = " ".repeat(LONGEST_STRING - shift) + &unit.repeat(100);
            let json = format!(r#"["{long}", "{unit}"]"#);
            let [cut, short]: [String; 2] =
                serde_json::from_reader(io::BufReader::new(Clipped::new(json.as_bytes()))).unwrap();
            assert!((SURELY_WHOLE..LONGEST_STRING + unit.len()).contains(&cut.len()));
            assert_eq!(short, "é\"😀x\\");
        }
    }
}
