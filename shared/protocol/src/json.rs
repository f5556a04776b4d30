//! JSON that stays on one line for every client.

use std::io;
use std::io::Write;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Python splits lines on these characters too, and `serde_json` leaves them raw.
const LINE_SEPARATORS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// A JSON formatter that also escapes the [`LINE_SEPARATORS`].
struct OneLine;

/// Text that is known to need no escapes, and too long to be searched for them in every line.
#[derive(Clone, Copy)]
pub struct Verbatim<'a>(pub &'a str);

impl Serialize for Verbatim<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_bytes(self.0.as_bytes())
    }
}

impl Formatter for OneLine {
    /// Only [`Verbatim`] writes bytes.
    fn write_byte_array<W: ?Sized + Write>(&mut self, out: &mut W, text: &[u8]) -> io::Result<()> {
        [b"\"", text, b"\""].into_iter().try_for_each(|part| out.write_all(part))
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.is_ascii() {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| {
            if LINE_SEPARATORS.contains(&c) { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") }
        })
    }
}

/// Escapes text that is full of quotes, as statistics are, several times faster than `serde_json` does.
pub fn escaped<'a>(text: &str, buffer: &'a mut Vec<u8>) -> serde_json::Result<Verbatim<'a>> {
    buffer.clear();
    // Without an early exit, the compiler tests many bytes at once.
    let inside = if text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte)) {
        buffer.resize(2 * text.len(), b'\\');
        let room = buffer.as_mut_slice();
        let mut length = 0;
        for byte in text.bytes() {
            length += usize::from((byte == b'"') | (byte == b'\\'));
            if let Some(place) = room.get_mut(length) {
                *place = byte;
            }
            length += 1;
        }
        0..length
    } else {
        text.serialize(&mut Serializer::with_formatter(&mut *buffer, OneLine))?;
        1..buffer.len() - 1
    };
    str::from_utf8(buffer.get(inside).unwrap_or_default()).map(Verbatim).map_err(serde::ser::Error::custom)
}

/// Appends `value` and a newline.
pub fn write_line(out: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, OneLine))?;
    out.push(b'\n');
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_fast_escape_gives_what_the_plain_one_does() {
        let mut buffer = b"left over".to_vec();
        for text in [r#"{"a":"\"\\"}"#, "", "\"\"", "no quote", "\"é\u{2028}\"", "\"\t\u{7f}\\"] {
            let mut fast = Vec::new();
            let mut plain = Vec::new();
            super::write_line(&mut fast, &super::escaped(text, &mut buffer).unwrap()).unwrap();
            super::write_line(&mut plain, &text).unwrap();
            assert_eq!(fast, plain, "{text}");
        }
    }

    #[test]
    fn every_line_separator_is_escaped() {
        let mut out = Vec::new();
        super::write_line(&mut out, &"é\u{85}\u{2028}\u{2029}\n\u{b}\u{1c}").unwrap();
        let expected = "\"é\\u0085\\u2028\\u2029\\n\\u000b\\u001c\"\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
