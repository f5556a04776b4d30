//! The paths of `get_json_object`, such as `$.items[*].price`.

use super::json::Json;
use crate::cursor::Cursor;

enum Step {
    Key(String),
    Index(usize),
    Each,
}

/// How the values that a path finds are written. Spark has these rules from Hive.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A string is written without quotes, and a single match of `[*]` without brackets.
    Bare,
    Quoted,
    /// An array gives its elements, as it does after `[*][*]`.
    Flat,
}

/// A path into a JSON document.
pub struct JsonPath(Vec<Step>);

impl JsonPath {
    /// Reads a path. Returns `None` for one that can match nothing.
    pub fn new(path: &str) -> Option<Self> {
        let mut cursor = Cursor(path.trim_start());
        cursor.expect("$")?;
        let mut steps = Vec::new();
        while !cursor.is_at_end() {
            let key = |name: &str| Some(name.trim_start()).filter(|own| !matches!(*own, "" | "*")).map(str::to_owned);
            steps.push(if cursor.take("[*]") {
                Step::Each
            } else if cursor.take("['") {
                Step::Key(key(cursor.take_until("']").filter(|own| !own.contains(['\'', '?']))?)?)
            } else if cursor.take("[") {
                Step::Index(cursor.number(1..=18).filter(|_| cursor.take("]"))? as usize)
            } else {
                cursor.expect(".")?;
                Step::Key(key(cursor.take_while(|own| own != '.' && own != '['))?)
            });
        }
        Some(Self(steps))
    }

    pub fn find(&self, document: &Json) -> Option<String> {
        let mut found = Vec::new();
        follow(document, &self.0, Style::Bare, &mut found).then(|| found.join(" "))
    }
}

/// Writes what the steps lead to, and tells whether they lead to anything.
fn follow(json: &Json, steps: &[Step], style: Style, found: &mut Vec<String>) -> bool {
    let each = |elements: &[Json], steps, style| {
        let mut inner = Vec::new();
        let count = elements.iter().filter(|own| follow(own, steps, style, &mut inner)).count();
        (count, inner)
    };
    let (count, inner, has_brackets) = match (json, steps) {
        (Json::Text(text), []) if style == Style::Bare => (1, vec![text.clone()], false),
        (Json::Array(elements), []) if style == Style::Flat => {
            let (count, inner) = each(elements, steps, style);
            found.extend(inner);
            return count > 0;
        }
        (_, []) => (1, vec![format!("{json:#}")], false),
        (Json::Object(members), [Step::Key(key), rest @ ..]) => {
            let mut named = members.iter().filter(|(name, own)| name == key && !matches!(own, Json::Null));
            return named.any(|(_, own)| follow(own, rest, style, found));
        }
        (Json::Array(elements), [Step::Index(index), rest @ ..]) => {
            let style = if matches!(rest, [Step::Each, ..]) { Style::Quoted } else { style };
            return elements.get(*index).is_some_and(|own| follow(own, rest, style, found));
        }
        (Json::Array(elements), [Step::Each, Step::Each, rest @ ..]) => {
            let (count, inner) = each(elements, rest, Style::Flat);
            (count, inner, true)
        }
        (Json::Array(elements), [Step::Each, rest @ ..]) => {
            let (count, inner) = each(elements, rest, if style == Style::Flat { style } else { Style::Quoted });
            (count, inner, style == Style::Quoted || count > 1)
        }
        _ => return false,
    };
    if has_brackets {
        found.push(format!("[{}]", inner.join(",")));
    } else if count > 0 {
        found.push(inner.join(","));
    }
    count > 0
}
