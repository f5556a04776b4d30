//! This module checks what a YAML parser's events show and its values do not: tags, depth, and folded lines.

use std::panic;

use anyhow::{Result, anyhow, bail};
use headgate_sql::folds_into_comment;
use libyaml_safer::{EventData, Parser, ScalarStyle};

const DEEPEST: usize = 50;
/// These are the line breaks of YAML 1.1, except for the carriage return, which reading the file has removed.
const LINE_BREAKS: [char; 4] = ['\n', '\u{85}', '\u{2028}', '\u{2029}'];

/// A `Document` is a file that is valid YAML, has no tag, and is not nested too deep.
pub struct Document {
    /// The values that, as SQL, would lose lines to a comment.
    hazards: Vec<Scalar>,
}

struct Scalar {
    line: u64,
    value: String,
}

impl Document {
    pub fn check(text: &str) -> Result<Self> {
        let scalars = scalars_of(text)?;
        // YAML folds a single line break only, so with each one doubled a value keeps its lines.
        let with_lines = scalars_of(&text.replace(LINE_BREAKS, "\n\n"))?;
        let pairs = scalars.into_iter().zip(with_lines);
        let hazards = pairs.filter(|(folded, with_lines)| folds_into_comment(&folded.value, &with_lines.value));
        Ok(Self { hazards: hazards.map(|(folded, _)| folded).collect() })
    }

    /// Refuses `sql`, one of the file's values, if folding has made a `--` comment swallow its later lines. The value
    /// is found by its text, so that one behind an alias is found too.
    pub fn check_comments_in(&self, sql: &str) -> Result<()> {
        match self.hazards.iter().find(|hazard| hazard.value.trim() == sql.trim()) {
            Some(Scalar { line, .. }) => bail!(
                "at line {line}: YAML folds this value's lines into one, so its -- comment would hide the SQL of the \
                 later lines; write the value in a | block, which keeps its lines, or write the comment as /* ... */"
            ),
            None => Ok(()),
        }
    }
}

/// Lists the file's scalars. It catches the parser's panic where a comma follows a tag, as in `[!a, b]`.
fn scalars_of(text: &str) -> Result<Vec<Scalar>> {
    let mut line = 1;
    let reporter = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| read_events(text, &mut line)));
    panic::set_hook(reporter);
    outcome.unwrap_or_else(|_| Err(tag_refusal(format!("at or after line {line}"))))
}

/// Walks through the events, and keeps `line` at the line of the latest one.
fn read_events(text: &str, line: &mut u64) -> Result<Vec<Scalar>> {
    // The parser needs the last line to end.
    let ended = format!("{text}\n");
    let mut parser = Parser::new();
    parser.set_input(ended.as_bytes());
    let mut scalars = Vec::new();
    let mut depth = 0_usize;
    let mut closing_quote = None;
    for event in parser {
        let event = event.map_err(|error| malformed(text, &error, closing_quote))?;
        *line = event.start_mark.line + 1;
        match event.data {
            EventData::Scalar { tag: Some(_), .. }
            | EventData::SequenceStart { tag: Some(_), .. }
            | EventData::MappingStart { tag: Some(_), .. } => return Err(tag_refusal(format!("at line {line}"))),
            EventData::Scalar { value, style, .. } => {
                let is_quoted = matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted);
                closing_quote = is_quoted.then_some(event.end_mark.line);
                scalars.push(Scalar { line: *line, value });
            }
            EventData::SequenceStart { .. } | EventData::MappingStart { .. } => depth += 1,
            EventData::SequenceEnd | EventData::MappingEnd => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            bail!("at line {line}: its lists and maps are nested too deep: the limit is {DEEPEST}");
        }
    }
    Ok(scalars)
}

/// Words the refusal of a tag without quoting it, since in the reference server's file it may be a token.
fn tag_refusal(position: String) -> anyhow::Error {
    anyhow!(
        "{position}: YAML takes this ! for a tag, which is no part of the value; write NOT for a negation, put other \
         text that starts with ! in quotes, and leave out tags such as !!str"
    )
}

/// Words a syntax error with its likely cause. `closing_quote` is the line on which the last value ended, if that value
/// was in quotes.
fn malformed(text: &str, error: &libyaml_safer::Error, closing_quote: Option<u64>) -> anyhow::Error {
    let Some(mark) = error.problem_mark() else { return anyhow!("{error}") };
    let line = mark.line + 1;
    let column = mark.column + 1;
    if error.context().is_some_and(|context| context.ends_with(" tag")) || error.problem().contains("tag handle") {
        return tag_refusal(format!("at line {line}"));
    }
    let source = text.lines().nth(mark.line as usize).unwrap_or_default();
    let hint = if source.trim_start_matches(' ').starts_with('\t') {
        " (that line is indented with a tab; YAML takes spaces only)"
    } else if source.starts_with("```") {
        " (that line is a Markdown fence; remove it)"
    } else if text.contains(":\u{a0}") {
        " (a colon in the file is followed by a no-break space; YAML takes a plain one)"
    } else if closing_quote == Some(mark.line) {
        " (YAML ends a value that starts with a quote at the closing one; write such SQL in a | block, and a \
         column's name without double quotes)"
    } else {
        ""
    };
    let context = error.context().zip(error.context_mark()).map(|(context, mark)| format!(", {context} at {mark}"));
    anyhow!("{} at line {line} column {column}{}{hint}", error.problem(), context.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Document::check(text).err().map(|error| error.to_string()).unwrap_or_default()
    }

    /// Returns the refusal, if any, of the value of `body`.
    fn comment_refusal(text: &str) -> Option<String> {
        let values: serde_norway::Value = serde_norway::from_str(text).unwrap();
        let checked = Document::check(text).unwrap().check_comments_in(values["body"].as_str().unwrap());
        checked.err().map(|error| error.to_string())
    }

    #[test]
    fn any_tag_is_refused() {
        for text in [
            "- ! (region = 'US')",
            "- !(region = 'US')",
            "- !(region=\"US\")",
            "body: !hidden",
            "body: ! >\n  hidden",
            "body:\n  ! hidden",
            "body: &a !x hidden",
            "body: !!str hidden",
            "body: !e!x hidden",
            "body: !<tag:yaml.org,2002:str> hidden",
            "! body: hidden",
            "partitions: ! [a]",
            "partitions: [a, ! b]",
            "partitions: [!a, b]",
            "{\"body\": ! hidden}",
            "--- !!map\nbody: hidden",
        ] {
            assert!(refusal(text).contains("for a tag"), "{text}: {}", refusal(text));
        }
        assert!(refusal("a: 1\nb: ! c").starts_with("at line 2"));
    }

    #[test]
    fn an_exclamation_mark_inside_a_value_is_no_tag() {
        for text in
            ["body: a != 1", "body: '! a'", "body: |\n  ! a", "body: >\n  ! a", "body: a AND\n  ! b", "# ! a", ""]
        {
            assert_eq!(refusal(text), "", "{text}");
        }
    }

    #[test]
    fn a_comment_that_folding_extends_is_refused() {
        for text in [
            "body: >\n  n > 0 -- no tests\n  AND r = 'EU'\n",
            "body: >-\n  -- no tests\n  n > 0",
            "body: n > 0 -- no tests\n  AND r = 'EU'",
            "body: n > 0 --\n  AND active",
            "body: 'n > 0 -- don''t\n  AND r = ''EU'''",
            "body: \"n > 0 -- no tests\n  AND r = 'EU'\"",
            "body: \"n > 0 -- no tests \\\n  AND r = 'EU'\"",
            "body: >\n  n > 0 -- no tests\n  AND r = 'EU'\n\n  AND n < 9\n",
            "body: >\n  n > 0 -- no tests\u{85}  AND r = 'EU'\n",
            "other: &sql >\n  n > 0 -- no tests\n  AND r = 'EU'\nbody: *sql",
        ] {
            assert!(
                comment_refusal(text).is_some_and(|message| message.starts_with("at line 1: YAML folds")),
                "{text}"
            );
        }
    }

    #[test]
    fn a_comment_that_ends_with_its_line_passes() {
        for text in [
            "body: |\n  n > 0 -- no tests\n  AND r = 'EU'\n",
            "body: >\n  n > 0\n  AND r = 'EU' -- no others\n",
            "body: >\n  n > 0 -- no tests\n  -- and no others\n",
            "body: >\n  n > 0 -- no tests\n\n  AND r = 'EU'\n",
            "body: >\n  n > 0 -- no tests\n    AND r = 'EU'\n",
            "body: >\n  r <> 'a -- b'\n  AND `c--d` > 0 /* -- */\n  AND n > 0\n",
            "body: >\n  r <> 'a\n  -- b'\n  AND n > 0\n",
            "body: \"n > 0 -- no tests\\nAND r = 'EU'\"",
            "comment: >\n  Sales -- the daily\n  ones\nbody: n > 0",
        ] {
            assert_eq!(comment_refusal(text), None, "{text}");
        }
    }

    #[test]
    fn fifty_levels_pass_and_one_more_does_not() {
        for (opening, closing) in [("[", "]"), ("{a: ", "}"), ("- ", "")] {
            let nested = |depth| refusal(&(opening.repeat(depth) + &closing.repeat(depth)));
            assert_eq!(nested(DEEPEST), "");
            assert!(nested(DEEPEST + 1).contains("nested too deep") && nested(20_000).contains("nested too deep"));
        }
    }

    #[test]
    fn a_fault_of_syntax_is_told_its_likely_cause() {
        assert!(refusal("```yaml\nshares: []\n```").contains("Markdown fence"));
        assert!(refusal("- name:\u{a0}s\n  tables: []").contains("no-break space"));
        assert!(refusal("partitions:\n- \"region\" <> 'US'").contains("without double quotes"));
    }
}
