//! The patterns of `LIKE`.

use headgate_sql::excerpt;

use crate::error::Analyzed;

#[derive(PartialEq)]
enum Piece {
    Character(char),
    AnyOne,
    AnyRun,
}

/// A pattern with `%` and `_`.
pub struct LikePattern(Vec<Piece>);

impl LikePattern {
    pub fn new(pattern: &str, escape: char) -> Analyzed<Self> {
        let mut pieces = Vec::new();
        let mut characters = pattern.chars();
        while let Some(next) = characters.next() {
            pieces.push(match next {
                _ if next == escape => {
                    let escaped = characters.next().filter(|own| ['%', '_', escape].contains(own));
                    Piece::Character(escaped.ok_or_else(|| {
                        format!("in the pattern '{}', {escape} must stand before %, _ or itself", excerpt(pattern))
                    })?)
                }
                '%' => Piece::AnyRun,
                '_' => Piece::AnyOne,
                plain => Piece::Character(plain),
            });
        }
        Ok(Self(pieces))
    }

    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut rest) = (self.0.iter(), text.chars());
        // Only the last `%` ever needs to take one more character.
        let mut retry = None;
        loop {
            let piece = pieces.next();
            if piece == Some(&Piece::AnyRun) {
                retry = Some((pieces.clone(), rest.clone()));
                continue;
            }
            match (piece, rest.next()) {
                (None, None) => return true,
                (Some(Piece::AnyOne), Some(_)) => {}
                (Some(Piece::Character(wanted)), Some(found)) if *wanted == found => {}
                _ => {
                    let Some((after_run, run_end)) = &mut retry else { return false };
                    if run_end.next().is_none() {
                        return false;
                    }
                    (pieces, rest) = (after_run.clone(), run_end.clone());
                }
            }
        }
    }
}
