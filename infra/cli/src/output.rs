//! This module writes to the terminal, and escapes whatever in users' text a terminal would act on.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use headgate_admin::escape::{printable, printable_json};
use serde_json::Value;

use crate::layout::lay_out;
use crate::progress::beside_bar;

/// Returns the number of columns of the terminal that standard output goes to, if it goes to one.
pub fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// Prints JSON objects that have the same keys, as a table or as one JSON array.
pub fn print_rows(rows: &[Value], as_json: bool) -> Result<()> {
    if as_json {
        return print(&printable_json(&rows)?);
    }
    let Some(Value::Object(first)) = rows.first() else { return print("No rows.") };
    let names = Vec::from_iter(first.keys().map(|name| printable(name)));
    let cells = |row: &Value| Vec::from_iter(first.keys().map(|name| printable(&cell(&row[name]))));
    print(&lay_out(&names, &Vec::from_iter(rows.iter().map(cells)), terminal_width()))
}

/// Writes a JSON value as the text of a table cell.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Object(members) => {
            members.iter().map(|(key, value)| format!("{key}={}", cell(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// Prints a line. A reader that has gone, such as `head`, is no error, so that it does not stop a script halfway.
pub fn print(text: &str) -> Result<()> {
    try_print(text).map(drop)
}

/// Prints a line, and returns whether anyone is still reading.
pub fn try_print(text: &str) -> Result<bool> {
    match beside_bar(|| writeln!(std::io::stdout(), "{text}")) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write to standard output"),
    }
}

/// Writes a document to a file or to standard output. `text` ends in a newline, and has already escaped users' text.
pub fn write_document(file: Option<&Path>, text: &str) -> Result<()> {
    match file {
        Some(file) => std::fs::write(file, text).with_context(|| format!("cannot write {}", file.display())),
        None => print(text.strip_suffix('\n').unwrap_or(text)),
    }
}

/// Prints an error, a warning or advice on standard error.
pub fn tell(message: &str) {
    for line in message.lines() {
        drop(beside_bar(|| writeln!(std::io::stderr(), "{}", printable(line))));
    }
}
