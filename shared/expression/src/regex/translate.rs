//! Translates a pattern from Java's syntax. Flags are applied here, because Java's cover ASCII alone by default.

use super::classes::{self, Flags, OTHER_LINE_ENDS, class, escaped};
use crate::cursor::Cursor;
use crate::error::{Analyzed, unsupported};

const DEEPEST: usize = 30;

/// A pattern in the syntax of `fancy-regex`, with the name of each capturing group that has one.
pub struct Translation {
    pub text: String,
    pub groups: Vec<Option<String>>,
}

/// What an escape stands for.
enum Escape {
    Character(char),
    Class(String),
}

pub fn translate(pattern: &str) -> Analyzed<Translation> {
    let unquoted = without_quoting(pattern);
    let mut translator = Translator { cursor: Cursor(&unquoted), flags: Flags::default(), groups: Vec::new() };
    let text = translator.alternatives(0)?;
    if !translator.cursor.is_at_end() {
        return Err("it has a ) too many".to_owned());
    }
    Ok(Translation { text, groups: translator.groups })
}

/// Replaces each `\Q...\E` with escapes of its characters.
fn without_quoting(pattern: &str) -> String {
    let mut cursor = Cursor(pattern);
    let mut unquoted = String::new();
    while let Some(next) = cursor.advance() {
        if next == '\\' && cursor.take("Q") {
            let quoted = cursor.take_until("\\E").unwrap_or_else(|| cursor.take_while(|_| true));
            unquoted.extend(quoted.chars().map(escaped));
        } else {
            unquoted.push(next);
            unquoted.extend(if next == '\\' { cursor.advance() } else { None });
        }
    }
    unquoted
}

struct Translator<'a> {
    cursor: Cursor<'a>,
    flags: Flags,
    groups: Vec<Option<String>>,
}

impl Translator<'_> {
    /// Translates up to the end of the pattern or of the open group.
    fn alternatives(&mut self, depth: usize) -> Analyzed<String> {
        let mut text = String::new();
        while let Some(next) = self.next_but(')') {
            let atom = match next {
                '|' => {
                    text.push('|');
                    continue;
                }
                '(' => self.group(depth + 1)?,
                '[' => self.class(depth + 1).map(|own| self.in_case(own))?,
                '\\' => self.escaped_atom()?,
                '.' if self.flags.dot_matches_all => "(?s:.)".to_owned(),
                '.' => format!(r"[^\n\r{OTHER_LINE_ENDS}]"),
                '^' if self.flags.multiline => format!(r"(?:(?:\A|(?<=[\n{OTHER_LINE_ENDS}])|(?<=\r)(?!\n))(?!\z))"),
                '^' => r"\A".to_owned(),
                '$' if self.flags.multiline => format!(r"(?:\z|(?=[\r{OTHER_LINE_ENDS}])|(?<!\r)(?=\n))"),
                '$' => before_last_line_end(),
                '*' | '+' | '?' | '{' => return Err(format!("its {next} repeats nothing")),
                plain => self.character(plain),
            };
            text += &atom;
            text += &self.quantifier()?;
        }
        Ok(text)
    }

    fn skip_comments(&mut self) {
        while self.flags.has_comments {
            self.cursor.take_while(|own| own.is_ascii_whitespace() || own == '\u{b}');
            if !self.cursor.take("#") {
                break;
            }
            self.cursor.take_while(|own| own != '\n' && own != '\r');
        }
    }

    fn next_but(&mut self, end: char) -> Option<char> {
        self.skip_comments();
        if self.cursor.peek() == Some(end) { None } else { self.cursor.advance() }
    }

    fn quantifier(&mut self) -> Analyzed<String> {
        self.skip_comments();
        let mut text = if let Some(sign) = ["*", "+", "?"].into_iter().find(|sign| self.cursor.take(sign)) {
            sign.to_owned()
        } else if self.cursor.take("{") {
            let counts = self.cursor.take_until("}").unwrap_or_default();
            let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
            match (least.parse::<u32>(), most.parse::<u32>()) {
                (Ok(least), Ok(most)) if least <= most => format!("{{{least},{most}}}"),
                (Ok(least), _) if most.is_empty() => format!("{{{least},}}"),
                _ => return Err("its { starts no count; write \\\\{ for the character".to_owned()),
            }
        } else {
            return Ok(String::new());
        };
        text.extend(["?", "+"].into_iter().find(|mode| self.cursor.take(mode)));
        Ok(text)
    }

    fn character(&self, character: char) -> String {
        match character {
            _ if self.flags.ignores_case => {
                self.in_case(class(&classes::range(character, character, self.flags), false))
            }
            _ if character.is_ascii_alphanumeric() => character.to_string(),
            _ => escaped(character),
        }
    }

    fn in_case(&self, class: String) -> String {
        if self.flags.ignores_case && self.flags.unicode_case { format!("(?i:{class})") } else { class }
    }

    fn group(&mut self, depth: usize) -> Analyzed<String> {
        check_depth(depth)?;
        let outer = self.flags;
        let opening = if let Some(kind) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|own| self.cursor.take(own))
        {
            kind
        } else if self.cursor.take("?<") {
            let name = self.cursor.take_while(|own| own.is_ascii_alphanumeric());
            let is_new = !self.groups.contains(&Some(name.to_owned()));
            if !(name.starts_with(|own: char| own.is_ascii_alphabetic()) && is_new && self.cursor.take(">")) {
                return Err("a group needs a name of its own, of letters and digits".to_owned());
            }
            self.groups.push(Some(name.to_owned()));
            ""
        } else if self.cursor.take("?") {
            self.read_flags()?;
            if self.cursor.take(")") {
                return Ok(String::new());
            }
            self.cursor.expect(":").ok_or("it has an unknown kind of group")?;
            "?:"
        } else {
            self.groups.push(None);
            ""
        };
        let inner = self.alternatives(depth)?;
        self.cursor.expect(")").ok_or("it lacks a )")?;
        self.flags = outer;
        Ok(format!("({opening}{inner})"))
    }

    fn read_flags(&mut self) -> Analyzed<()> {
        let mut is_set = true;
        for letter in self.cursor.take_while(|own| own.is_ascii_alphabetic() || own == '-').chars() {
            match letter {
                '-' => is_set = false,
                'i' => self.flags.ignores_case = is_set,
                'm' => self.flags.multiline = is_set,
                's' => self.flags.dot_matches_all = is_set,
                'u' => self.flags.unicode_case = is_set,
                'U' => (self.flags.unicode_classes, self.flags.unicode_case) = (is_set, is_set),
                'x' => self.flags.has_comments = is_set,
                _ => return Err(unsupported(format!("the flag {letter}"), "use i, m, s, u, U or x")),
            }
        }
        Ok(())
    }

    fn class(&mut self, depth: usize) -> Analyzed<String> {
        check_depth(depth)?;
        let is_negated = self.cursor.take("^");
        let mut members = if self.cursor.take("]") { escaped(']') } else { String::new() };
        while let Some(next) = self.next_but(']') {
            let first = match next {
                '[' => Escape::Class(self.class(depth + 1)?),
                '&' if self.cursor.take("&") => {
                    if members.is_empty() || self.cursor.0.starts_with([']', '&']) {
                        return Err(unsupported("&& without two sides", "write \\\\& for the character"));
                    }
                    Escape::Class("&&".to_owned())
                }
                '\\' => self.escape()?,
                plain => Escape::Character(plain),
            };
            members += &match first {
                Escape::Class(own) => own,
                Escape::Character(first) => classes::range(first, self.end_of_range(first)?, self.flags),
            };
        }
        self.cursor.expect("]").ok_or("it lacks a ]")?;
        Ok(class(&members, is_negated))
    }

    fn end_of_range(&mut self, first: char) -> Analyzed<char> {
        if self.cursor.0.starts_with("-]") || self.cursor.0.starts_with("-[") || !self.cursor.take("-") {
            return Ok(first);
        }
        let next = self.cursor.advance().ok_or("it lacks a ]")?;
        match if next == '\\' { self.escape()? } else { Escape::Character(next) } {
            Escape::Character(last) if first <= last => Ok(last),
            _ => Err("a range in it has no proper end".to_owned()),
        }
    }

    /// Translates what follows a backslash outside a class.
    fn escaped_atom(&mut self) -> Analyzed<String> {
        // Java 17 takes every letter and digit for part of a word here, although `\w` is ASCII alone.
        let word = if self.flags.unicode_classes { r"\w" } else { r"[\p{L}\p{Nd}\p{Mn}_]" };
        let before = self.cursor;
        Ok(match self.cursor.advance() {
            Some('A') => r"\A".to_owned(),
            Some('z') => r"\z".to_owned(),
            Some('Z') => before_last_line_end(),
            Some('b') => format!("(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"),
            Some('B') => format!("(?:(?<={word})(?={word})|(?<!{word})(?!{word}))"),
            Some('R') => format!(r"(?:\r\n|[\n\x0B\x0C\r{OTHER_LINE_ENDS}])"),
            Some('k') if self.cursor.take("<") => {
                let name = self.cursor.take_until(">").map(str::to_owned);
                let position = self.groups.iter().position(|own| name.is_some() && *own == name);
                self.back_reference(position.ok_or("it refers to a group that it does not have")? + 1)
            }
            Some(digit @ '1'..='9') => {
                let mut group = digit as usize - '0' as usize;
                while let Some(longer) =
                    self.cursor.peek().and_then(|own| Some(group * 10 + own.to_digit(10)? as usize))
                    && longer <= self.groups.len()
                {
                    group = longer;
                    self.cursor.advance();
                }
                self.back_reference(group)
            }
            _ => {
                self.cursor = before;
                match self.escape()? {
                    Escape::Character(own) => self.character(own),
                    Escape::Class(own) => own,
                }
            }
        })
    }

    fn back_reference(&self, group: usize) -> String {
        format!("(?{}:\\k<{group}>)", if self.flags.ignores_case { "i" } else { "" })
    }

    /// Reads an escape that means the same inside and outside a class.
    fn escape(&mut self) -> Analyzed<Escape> {
        let letter = self.cursor.advance().ok_or("it ends in a backslash")?;
        if let Some(own) = classes::shorthand(letter, self.flags) {
            return Ok(Escape::Class(own));
        }
        let code = match letter {
            'p' | 'P' => {
                let name = match self.cursor.take("{") {
                    true => self.cursor.take_until("}").map(str::to_owned),
                    false => self.cursor.advance().map(String::from),
                };
                let members = classes::property(&name.ok_or("it lacks a }")?, self.flags)?;
                return Ok(Escape::Class(class(&members, letter == 'P')));
            }
            't' => Some(9),
            'n' => Some(10),
            'f' => Some(12),
            'r' => Some(13),
            'a' => Some(7),
            'e' => Some(27),
            'c' => self.cursor.advance().map(|own| u32::from(own) ^ 64),
            '0' => {
                let most = if self.cursor.0.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                self.code(8, self.cursor.0.chars().take(most).take_while(|own| own.is_digit(8)).count())
            }
            'x' if self.cursor.take("{") => {
                self.cursor.take_until("}").and_then(|own| u32::from_str_radix(own, 16).ok())
            }
            'x' => self.code(16, 2),
            'u' => self.code(16, 4),
            _ if letter.is_ascii_alphanumeric() => None,
            _ => Some(letter.into()),
        };
        let instead = "write the character itself, or \\\\x{...} with its code";
        code.and_then(char::from_u32)
            .map(Escape::Character)
            .ok_or_else(|| unsupported(format!("this \\{letter}"), instead))
    }

    fn code(&mut self, radix: u32, length: usize) -> Option<u32> {
        let (digits, rest) = self.cursor.0.split_at_checked(length)?;
        self.cursor = Cursor(rest);
        u32::from_str_radix(digits, radix).ok()
    }
}

/// Java's `$`, which also matches before a line break that ends the text.
fn before_last_line_end() -> String {
    format!(r"(?:\z|(?=(?:\r\n|[\r{OTHER_LINE_ENDS}])\z)|(?<!\r)(?=\n\z))")
}

fn check_depth(depth: usize) -> Analyzed<()> {
    if depth > DEEPEST { Err(format!("its brackets are nested more than {DEEPEST} deep")) } else { Ok(()) }
}
