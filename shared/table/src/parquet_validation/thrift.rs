//! A walk over Thrift's compact encoding that allocates nothing for what the bytes claim.

use std::io;
use std::io::Read;

use super::defect::Checked;

const DEEPEST: usize = 32;
const CUT_SHORT: &str = "its metadata is cut short";

/// Reads one struct, and calls `see` with each integer in it and the ids of the fields that lead there. The end of a
/// struct is passed as `None`.
pub fn walk(source: &mut impl Read, mut see: impl FnMut(&[i64], Option<i64>) -> Checked) -> Checked {
    Walk { source, path: Vec::new(), see: &mut see }.fields(0)
}

/// Returns the offset of the struct's field `field`, if that is an empty list that names no type for its members.
pub fn untyped_list(encoded: &[u8], field: i64) -> Option<usize> {
    let mut rest = encoded;
    let mut id = 0;
    loop {
        let mut walk = Walk { source: &mut rest, path: Vec::new(), see: &mut |_, _| Ok(()) };
        let kind;
        (id, kind) = walk.next_field(id).ok()??;
        if id == field {
            return (kind == 9 && rest.first() == Some(&0)).then(|| encoded.len() - rest.len());
        }
        if !matches!(kind, 1 | 2) {
            walk.value(kind, 0).ok()?;
        }
    }
}

/// The state of a walk: its source, the field ids that lead to the current value, and its callback.
struct Walk<'a, R> {
    source: &'a mut R,
    path: Vec<i64>,
    see: &'a mut dyn FnMut(&[i64], Option<i64>) -> Checked,
}

impl<R: Read> Walk<'_, R> {
    fn fields(&mut self, depth: usize) -> Checked {
        let mut id = 0_i64;
        while let Some((next, kind)) = self.next_field(id)? {
            id = next;
            // A boolean field has its value in its type code, so no bytes follow.
            if !matches!(kind, 1 | 2) {
                self.path.push(id);
                self.value(kind, depth)?;
                self.path.pop();
            }
        }
        (self.see)(&self.path, None)
    }

    /// Reads the next field's id and type code, or `None` at the struct's end.
    fn next_field(&mut self, last_id: i64) -> Checked<Option<(i64, u8)>> {
        let head = self.byte()?;
        Ok(match (head >> 4, head & 0xf) {
            (_, 0) => None,
            (0, kind) => Some((self.signed()?, kind)),
            (step, kind) => Some((last_id.saturating_add(step.into()), kind)),
        })
    }

    /// Reads one value. This takes at least one byte, so no count can outlast the source.
    fn value(&mut self, kind: u8, depth: usize) -> Checked {
        match kind {
            _ if depth > DEEPEST => Err("its metadata is nested too deep"),
            1..=3 => self.skip(1),
            4..=6 => self.signed().and_then(|number| (self.see)(&self.path, Some(number))),
            7 => self.skip(8),
            8 => self.unsigned().and_then(|length| self.skip(length)),
            9 | 10 => {
                let head = self.byte()?;
                let count = if head >> 4 == 0xf { self.unsigned()? } else { (head >> 4).into() };
                (0..count).try_for_each(|_| self.value(head & 0xf, depth + 1))
            }
            12 => self.fields(depth + 1),
            _ => Err("its metadata has a type that Parquet does not use"),
        }
    }

    fn byte(&mut self) -> Checked<u8> {
        let mut byte = [0];
        self.source.read_exact(&mut byte).map(|()| byte[0]).map_err(|_| CUT_SHORT)
    }

    fn skip(&mut self, length: u64) -> Checked {
        let skipped = io::copy(&mut self.source.take(length), &mut io::sink());
        skipped.is_ok_and(|skipped| skipped == length).then_some(()).ok_or(CUT_SHORT)
    }

    fn unsigned(&mut self) -> Checked<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("its metadata has an endless number")
    }

    fn signed(&mut self) -> Checked<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }
}
