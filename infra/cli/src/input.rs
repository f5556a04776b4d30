//! This module reads scripts and configuration files as text.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs::UTF_8;

/// Reads a file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        return decode(&bytes).context("standard input");
    }
    bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    decode(&bytes).with_context(|| path.display().to_string())
}

/// Decodes UTF-8, or UTF-16 that has a byte-order mark, and makes every line end a line feed. No other encoding is
/// guessed, since a wrong guess could change a name.
fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, malformed) = UTF_8.decode(bytes);
    if text.contains('\0') {
        bail!("it has NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8");
    }
    if malformed {
        let line = text.split('\u{fffd}').next().map_or(0, |before| before.matches('\n').count()) + 1;
        bail!("line {line} is not valid {}; save it as UTF-8", encoding.name());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
