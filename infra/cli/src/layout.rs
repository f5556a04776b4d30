//! This module lays rows out for the width of a terminal. No layout leaves anything out.
//!
//! Rows become a table if one fits, with their text wrapped between words. Otherwise each row gets a line for each
//! column. Output that goes to a pipe or a file has no width, and is never wrapped.

use comfy_table::{Table, presets};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Without a terminal, a single row that is wider than this gets a line for each column.
const WIDEST_ROW: usize = 110;
/// A column of a table is not wrapped to less than this, since a word to a line is hard to read.
const NARROWEST_COLUMN: usize = 16;
/// A value that does not fit beside its column's name stands under it, indented by this much.
const INDENT: usize = 2;

/// Returns the text for rows whose cells are already safe to print.
pub fn lay_out(names: &[String], rows: &[Vec<String>], terminal_width: Option<usize>) -> String {
    let natural = column_widths(names, rows, UnicodeWidthStr::width);
    let widths = match terminal_width {
        _ if table_width(&natural) <= terminal_width.unwrap_or(WIDEST_ROW) => Some(natural),
        _ if rows.len() == 1 => None,
        None => Some(natural),
        Some(width) => narrowed(names, rows, natural, width),
    };
    match widths {
        Some(widths) => table(names, rows, &widths),
        None => {
            let width = terminal_width.unwrap_or(usize::MAX);
            Vec::from_iter(rows.iter().map(|row| record(names, row, width))).join("\n\n")
        }
    }
}

/// Breaks text into lines between words, and inside a word only if it is longer than a line.
///
/// A link stays whole, so that it can be copied. The terminal folds it.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    if text.width() <= width || is_link(text) {
        return vec![text.to_owned()];
    }
    let mut lines = Vec::new();
    let mut line = String::new();
    for (index, word) in text.split(' ').enumerate() {
        if index > 0 && line.width() + 1 + word.width() <= width {
            line.push(' ');
        } else if !line.is_empty() {
            lines.push(std::mem::take(&mut line));
        }
        for character in word.chars() {
            if word.width() > width && !line.is_empty() && line.width() + character.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line));
            }
            line.push(character);
        }
    }
    lines.push(line);
    lines
}

fn is_link(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !text.contains(' ')
}

fn longest_word(text: &str) -> usize {
    text.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0)
}

fn column_widths(names: &[String], rows: &[Vec<String>], measure: fn(&str) -> usize) -> Vec<usize> {
    let mut widths = Vec::from_iter(names.iter().map(|name| measure(name).max(1)));
    for row in rows {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = measure(cell).max(*width));
    }
    widths
}

/// Each column has a space on both sides and a rule on its left, and one more rule closes the table.
fn table_width(columns: &[usize]) -> usize {
    columns.iter().map(|width| width + 3).sum::<usize>() + 1
}

/// Narrows the widest columns until the table fits. Returns `None` if that would break a word.
fn narrowed(names: &[String], rows: &[Vec<String>], natural: Vec<usize>, width: usize) -> Option<Vec<usize>> {
    let least = column_widths(names, rows, longest_word);
    let capped_at =
        |cap: usize| Vec::from_iter(natural.iter().zip(&least).map(|(natural, least)| cap.min(*natural).max(*least)));
    (NARROWEST_COLUMN..=width).rev().map(capped_at).find(|widths| table_width(widths) <= width)
}

fn table(names: &[String], rows: &[Vec<String>], widths: &[usize]) -> String {
    let wrapped =
        |row: &[String]| Vec::from_iter(row.iter().zip(widths).map(|(cell, width)| wrap(cell, *width).join("\n")));
    let mut table = Table::new();
    table.load_preset(presets::UTF8_FULL_CONDENSED).set_header(wrapped(names));
    table.add_rows(rows.iter().map(|row| wrapped(row)));
    table.to_string()
}

/// Lays one row out with a line for each column.
fn record(names: &[String], row: &[String], width: usize) -> String {
    let margin = names.iter().map(|name| name.width()).max().unwrap_or(0) + 2;
    let room = width.saturating_sub(margin);
    let mut lines = Vec::new();
    for (name, value) in names.iter().zip(row) {
        if room > 0 && longest_word(value) <= room {
            let labels = std::iter::once(name.as_str()).chain(std::iter::repeat(""));
            let beside = |(label, line): (&str, String)| format!("{label}{}{line}", " ".repeat(margin - label.width()));
            lines.extend(labels.zip(wrap(value, room)).map(beside));
        } else {
            lines.extend(wrap(name, width));
            let under = wrap(value, width.saturating_sub(INDENT)).into_iter().filter(|line| !line.is_empty());
            lines.extend(under.map(|line| format!("{:INDENT$}{line}", "")));
        }
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}
