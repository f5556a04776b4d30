//! The formats of `to_char` and `to_number`, such as `S$9,999.00`.

use headgate_sql::excerpt;

use crate::cursor::Cursor;
use crate::decimal::exact;
use crate::error::Analyzed;
use crate::types::{MOST_DIGITS, Type};

/// A way to show the sign.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `S` shows a plus or a minus.
    Always,
    /// `MI` shows a minus or a space.
    Minus,
    /// `PR` puts a negative number in angle brackets.
    Brackets,
}

/// A format for a decimal.
pub struct NumberFormat {
    leading_sign: Option<Sign>,
    has_dollar: bool,
    /// The groups of digits before the point: how many each has, and whether it shows leading zeros.
    groups: Vec<(usize, bool)>,
    /// The digits after the point, if there is one.
    fraction: Option<usize>,
    trailing_sign: Option<Sign>,
}

impl NumberFormat {
    pub fn new(format: &str) -> Analyzed<Self> {
        Self::read(&format.to_uppercase().replace('G', ",").replace('D', ".")).ok_or_else(|| {
            format!("'{}' is no format for a number; write one such as 'S$9,999.00' or '000MI'", excerpt(format))
        })
    }

    fn read(format: &str) -> Option<Self> {
        let mut cursor = Cursor(format);
        let sign = |cursor: &mut Cursor<'_>| {
            let signs = [("S", Sign::Always), ("MI", Sign::Minus), ("PR", Sign::Brackets)];
            signs.into_iter().find(|(text, _)| cursor.take(text)).map(|(_, sign)| sign)
        };
        let leading_sign = sign(&mut cursor);
        let has_dollar = cursor.take("$");
        let whole = cursor.take_while(|own| matches!(own, '0' | '9' | ','));
        let groups = whole.split(',').filter(|_| !whole.is_empty()).map(|own| (own.len(), own.starts_with('0')));
        let fraction = cursor.take(".").then(|| cursor.take_while(|own| matches!(own, '0' | '9')).len());
        let own =
            Self { leading_sign, has_dollar, groups: groups.collect(), fraction, trailing_sign: sign(&mut cursor) };
        let is_valid = cursor.is_at_end()
            && own.groups.iter().all(|(count, _)| *count > 0)
            && (1..=MOST_DIGITS.into()).contains(&(own.whole_digits() + own.scale()))
            && leading_sign.is_none_or(|sign| sign != Sign::Brackets && Some(sign) != own.trailing_sign);
        is_valid.then_some(own)
    }

    pub fn whole_digits(&self) -> usize {
        self.groups.iter().map(|(count, _)| count).sum()
    }

    fn scale(&self) -> usize {
        self.fraction.unwrap_or(0)
    }

    pub fn data_type(&self) -> Type {
        Type::Decimal((self.whole_digits() + self.scale()) as u8, self.scale() as u8)
    }

    /// Reads text as the unscaled digits of [`Self::data_type`].
    pub fn parse(&self, text: &str) -> Option<i128> {
        let mut cursor = Cursor(text);
        let is_minus = |cursor: &mut Cursor<'_>, sign| match sign {
            Some(Sign::Always) => cursor.sign() < 0,
            Some(Sign::Minus) => cursor.take("-"),
            _ => false,
        };
        let digits = |cursor: &mut Cursor<'_>, is_expected: bool| {
            let run =
                cursor.take_while(|own| is_expected && (own.is_ascii_digit() || own.is_whitespace() || own == ','));
            String::from_iter(run.split_whitespace())
        };
        let has_bracket = self.trailing_sign == Some(Sign::Brackets) && cursor.take("<");
        let mut is_negative = has_bracket ^ is_minus(&mut cursor, self.leading_sign);
        (!self.has_dollar || cursor.take("$") || cursor.is_at_end()).then_some(())?;
        let whole = digits(&mut cursor, !self.groups.is_empty());
        let has_point = self.fraction.is_some() && cursor.take(".");
        let fraction = digits(&mut cursor, has_point && self.scale() > 0);
        is_negative ^= is_minus(&mut cursor, self.trailing_sign);

        let mut given = whole.rsplit(',').map(str::len);
        let groups_fit = self.groups.iter().rev().all(|&(count, is_exact)| {
            let length = given.next().unwrap_or(0);
            length == count || (length < count && !is_exact)
        });
        let fits = groups_fit && (whole.is_empty() || given.next().is_none()) && fraction.len() <= self.scale();
        (fits && (!has_bracket || cursor.take(">")) && cursor.is_at_end()).then_some(())?;
        let digits = format!("{}{fraction:0<width$}", whole.replace(',', ""), width = self.scale());
        digits.parse::<i128>().ok().map(|own| if is_negative { -own } else { own })
    }

    /// Prints a decimal. One with too many digits has `#` for each.
    pub fn format(&self, unscaled: i128, scale: u8) -> String {
        let plain = exact(unscaled.abs(), scale).to_plain_string();
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let (mut whole, mut fraction) =
            (whole.trim_start_matches('0').to_owned(), fraction.trim_end_matches('0').to_owned());
        if whole.len() > self.whole_digits() || fraction.len() > self.scale() {
            (whole, fraction) = ("#".repeat(self.whole_digits()), "#".repeat(self.scale()));
        }
        let mut out = Printer { text: String::new(), is_negative: unscaled < 0 };
        if out.is_negative && self.trailing_sign == Some(Sign::Brackets) {
            out.text.push('<');
        }
        out.sign(self.leading_sign);
        out.text.extend(self.has_dollar.then_some('$'));
        let mut digits = std::iter::repeat_n(' ', self.whole_digits() - whole.len()).chain(whole.chars());
        for (position, &(count, shows_zeros)) in self.groups.iter().enumerate() {
            if position > 0 {
                out.push(if out.text.ends_with(|own: char| own.is_ascii_digit()) { ',' } else { ' ' });
            }
            digits.by_ref().take(count).for_each(|own| out.push(if own == ' ' && shows_zeros { '0' } else { own }));
        }
        if let Some(width) = self.fraction {
            if let Some(start) = out.text.strip_suffix(' ') {
                out.text = format!("{start}0");
            }
            out.text += &format!(".{fraction:0<width$}");
        }
        out.sign(self.trailing_sign);
        out.blank_lone_point();
        if matches!(out.text.as_str(), "" | "+" | "-") { "0".to_owned() } else { out.text }
    }
}

/// Text in which a sign stays next to the digits, whatever spaces pad them.
struct Printer {
    text: String,
    is_negative: bool,
}

impl Printer {
    fn push(&mut self, next: char) {
        let kept = if next == ' ' { self.text.trim_end_matches(['+', '-', '<']) } else { &self.text };
        self.text.insert(kept.len(), next);
    }

    fn sign(&mut self, sign: Option<Sign>) {
        let mark = match (sign, self.is_negative) {
            (None, _) => return,
            (Some(Sign::Minus), false) => return self.text.push(' '),
            (Some(Sign::Brackets), false) => return self.text.push_str("  "),
            (Some(Sign::Brackets), true) => '>',
            (_, true) => '-',
            (_, false) => '+',
        };
        self.blank_lone_point();
        self.text.insert(self.text.trim_end_matches(' ').len(), mark);
    }

    fn blank_lone_point(&mut self) {
        if self.text.trim_end_matches(' ').ends_with('.') {
            self.text = self.text.replace('.', " ");
        }
    }
}
