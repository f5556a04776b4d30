//! Finds dates without quotes. SQL reads `2024-01-01` as the number 2022, which every date and every date code exceeds.

use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

/// A whole number, and the sign that joins it to the one before.
#[derive(Clone, Copy)]
struct Part<'a> {
    digits: &'a str,
    sign: Option<Sign>,
    span: Span,
    has_point: bool,
}

/// The `-`, `/` or `.` between two numbers, and whether it has a space beside it.
#[derive(Clone, Copy)]
struct Sign {
    character: char,
    has_space: bool,
}

/// Refuses numbers that are joined like the parts of a date. The error has their place.
pub fn check_dates(tokens: &[TokenWithSpan]) -> Result<(), (Span, String)> {
    let parts = parts_of(tokens);
    let whole_dates = parts.windows(3).filter(|run| is_date(run));
    match whole_dates.chain(parts.windows(2).filter(|run| is_month(run))).next() {
        Some(run) => Err((Span::union_iter(run.iter().map(|part| part.span)), advice(run))),
        None => Ok(()),
    }
}

fn parts_of(tokens: &[TokenWithSpan]) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut follows_number = false;
    let mut character = None;
    let mut has_space = false;
    let mut end = Location::empty();
    for TokenWithSpan { token, span } in tokens.iter().filter(|own| !matches!(own.token, Token::Whitespace(_))) {
        has_space |= std::mem::replace(&mut end, span.end) != span.start;
        let number = match token {
            Token::Minus | Token::Div if follows_number && character.is_none() => {
                character = Some(if *token == Token::Minus { '-' } else { '/' });
                continue;
            }
            Token::Number(number, _) => number.as_str(),
            // The end of 2024-01-01T10 is one word.
            Token::Word(word) if word.quote_style.is_none() => word.value.split(['T', 't']).next().unwrap_or_default(),
            _ => "",
        };
        follows_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        // The tokens of 2024.01.01 are 2024.01 and .01.
        for digits in number.split('.').filter(|_| follows_number) {
            if !digits.is_empty() {
                let sign = character.map(|character| Sign { character, has_space });
                parts.push(Part { digits, sign, span: *span, has_point: number.contains('.') });
                has_space = false;
            }
            character = Some('.');
        }
        character = None;
        has_space = false;
    }
    parts
}

impl Part<'_> {
    fn is_up_to(&self, most: u32) -> bool {
        self.digits.len() <= 2 && self.digits.parse().is_ok_and(|number: u32| (1..=most).contains(&number))
    }

    fn is_year(&self) -> bool {
        self.digits.len() == 4 && self.digits.parse().is_ok_and(|year: u32| matches!(year, 1500..3000 | 9999))
    }

    /// Whether the number has a leading zero, which nobody writes in arithmetic.
    fn is_padded(&self) -> bool {
        self.digits.len() > 1 && self.digits.starts_with('0')
    }
}

fn is_date(run: &[Part<'_>]) -> bool {
    let [first, second @ Part { sign: Some(one), .. }, third @ Part { sign: Some(other), .. }] = run else {
        return false;
    };
    let lengths = [first, second, third].map(|part| part.digits.len());
    if one.character != other.character
        || (one.character != '.' && run.iter().any(|part| part.has_point))
        || !matches!(lengths, [4, 1..=2, 1..=2] | [1..=2, 1..=2, 2 | 4])
    {
        return false;
    }
    let is_day_and_month = |one: &Part<'_>, other: &Part<'_>| {
        (one.is_up_to(12) && other.is_up_to(31)) || (one.is_up_to(31) && other.is_up_to(12))
    };
    let is_tight = !one.has_space && !other.has_space;
    let is_written_as_date = is_tight || !lengths.contains(&1);
    run.iter().any(Part::is_padded)
        || match lengths {
            [4, ..] => is_written_as_date && first.is_year() && second.is_up_to(12) && third.is_up_to(31),
            [.., 4] => is_written_as_date && is_day_and_month(first, second) && third.is_year(),
            _ => is_tight && (is_day_and_month(first, second) || (second.is_up_to(12) && third.is_up_to(31))),
        }
}

/// Whether two numbers spell a month, as in `2024-01`, which is a common partition value too.
fn is_month(run: &[Part<'_>]) -> bool {
    let [first, second @ Part { sign: Some(Sign { character: sign @ ('-' | '/'), has_space }), .. }] = run else {
        return false;
    };
    if first.has_point || second.has_point {
        return false;
    }
    [(first, second), (second, first)].into_iter().any(|(year, month)| {
        // A round number, as in 2400/12, is more likely divided.
        let is_written_as_month = month.is_padded() || !(*has_space || (*sign == '/' && year.digits.ends_with("00")));
        year.is_year() && month.digits.len() == 2 && month.is_up_to(12) && is_written_as_month
    })
}

fn advice(run: &[Part<'_>]) -> String {
    let mut written = String::new();
    for part in run {
        written.extend(part.sign.filter(|_| !written.is_empty()).map(|sign| sign.character));
        written += part.digits;
    }
    let spelling = match Vec::from_iter(run.iter().map(|part| part.digits))[..] {
        [year, month, day] if year.len() == 4 => {
            let date = format!("{year}-{month:0>2}-{day:0>2}");
            format!("'{date}', or {} for a column of numbers", date.replace('-', ""))
        }
        [_, _, _] => "it in quotes as year, month and day, such as '2024-12-31'".to_owned(),
        _ => format!("'{written}'"),
    };
    format!("{written} is a date without quotes, which SQL reads as arithmetic; write {spelling}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lexer::tokens_of;

    fn refusal(text: &str) -> Option<String> {
        check_dates(&tokens_of(text)).err().map(|(_, message)| message)
    }

    #[test]
    fn a_date_is_refused_in_every_spelling_and_place() {
        let spellings = "2024-01-01, 2024-1-1, 2024-12-31, 2024/01/01, 2024/1/1, 01/02/2024, 1/2/2024, 12/31/2024, \
            31-12-2024, 31.12.2024, 2024.01.01, 12/31/24, 24-12-31, 1/2/24, 2024 - 01 - 01, 2024 - 12 - 31, \
            2024 / 1 / 01, 2024-01-01T10:00:00, 2024-01-01 10:00:00, 0001-01-01, 9999-12-31, 1500-1-1, 2999-1-1, \
            2024-02-45, 2024-01, 2024-12, 2024/12, 01/2024, 2024 - 01";
        let places =
            ["d >= _", "d>=_", "d = DATE _", "d IN (1, _)", "d BETWEEN _ AND e", "f(_)", "CAST(_ AS DATE)", "_-1"];
        for spelling in spellings.split(", ") {
            for text in places.map(|place| place.replace('_', spelling)) {
                assert!(refusal(&text).is_some_and(|message| message.contains("without quotes")), "{text}");
            }
        }
    }

    #[test]
    fn arithmetic_and_text_pass() {
        let honest = "2024 - 1, 2024-1, 2024 - 12, 2024-13, 2024 - 1 - 1, 100-10-5, 1000/10/5, 1499-1-1, 3000-1-1, \
            86400/24/60, 2400/12, 60/60/24, 2048/16/4, 10-5-2, 20 - 10 - 10, 2024 - n - 01, 2024.01, 1.05 - 0.01, 2024.5-10.01, \
            0.01/0.02/0.03, 1.01-2024.01, 2024*01*01, '2024-01-01', \"2024-01-01\", `2024-01-01`, DATE '2024-01-01' - 1, \
            1 -- 2024-01-01, 1 /* 2024-01-01 */";
        for text in honest.split(", ") {
            assert_eq!(refusal(text), None, "{text}");
        }
    }

    #[test]
    fn the_refusal_has_the_right_spelling() {
        assert!(refusal("d > 2024/1/2").unwrap().ends_with("write '2024-01-02', or 20240102 for a column of numbers"));
        assert!(refusal("d > 01/02/2024").unwrap().contains("year, month and day"));
        assert!(refusal("d > 2024-01").unwrap().ends_with("write '2024-01'"));
    }
}
