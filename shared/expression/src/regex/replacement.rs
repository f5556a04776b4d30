//! The text that replaces a match, with Java's references to groups.

use super::pattern::{Match, Pattern};
use crate::cursor::Cursor;
use crate::error::Analyzed;

enum Piece {
    Character(char),
    Group(usize),
}

/// A replacement whose references fit a pattern.
pub struct Replacement(Vec<Piece>);

impl Replacement {
    pub fn new(text: &str, pattern: &Pattern) -> Analyzed<Self> {
        let mut cursor = Cursor(text);
        let mut pieces = Vec::new();
        while let Some(next) = cursor.advance() {
            pieces.push(match next {
                '\\' => Piece::Character(cursor.advance().ok_or("the replacement ends in a backslash")?),
                '$' => Piece::Group(
                    group(&mut cursor, pattern)
                        .ok_or("a $ in the replacement names no group; write \\\\$ for the character")?,
                ),
                plain => Piece::Character(plain),
            });
        }
        Ok(Self(pieces))
    }

    pub fn append(&self, found: &Match<'_>, result: &mut String) {
        for piece in &self.0 {
            match piece {
                Piece::Character(own) => result.push(*own),
                Piece::Group(number) => result.push_str(found.group(*number)),
            }
        }
    }
}

/// Reads `{name}` or a number. The number has as many digits as still name a group.
fn group(cursor: &mut Cursor<'_>, pattern: &Pattern) -> Option<usize> {
    if cursor.take("{") {
        let name = cursor.take_until("}")?;
        return Some(pattern.groups.iter().position(|own| own.as_deref() == Some(name))? + 1);
    }
    let mut number = None;
    while let Some(digit) = cursor.peek().and_then(|own| own.to_digit(10))
        && let Some(longer) = Some(number.unwrap_or(0) * 10 + digit as usize).filter(|own| *own <= pattern.groups.len())
    {
        number = Some(longer);
        cursor.advance();
    }
    number
}
