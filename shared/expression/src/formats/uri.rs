//! The parts of a URL as Java's `URI` finds them: as they are written, with nothing normalized.

use std::net::{Ipv4Addr, Ipv6Addr};

/// A URL's parts.
#[derive(Default)]
pub struct Uri<'a> {
    pub scheme: Option<&'a str>,
    pub authority: Option<&'a str>,
    pub user: Option<&'a str>,
    pub host: Option<&'a str>,
    pub path: Option<&'a str>,
    pub query: Option<&'a str>,
    pub fragment: Option<&'a str>,
}

impl<'a> Uri<'a> {
    /// Takes a URL apart. Returns `None` if it has a character that must be escaped.
    pub fn parse(text: &'a str) -> Option<Self> {
        let cut = |text: &'a str, sign| text.split_once(sign).map_or((text, None), |(start, rest)| (start, Some(rest)));
        let (mut rest, fragment) = cut(text, '#');
        let mut own = Self { fragment, ..Self::default() };
        if let Some((scheme, after)) = rest.split_once(':').filter(|(scheme, _)| !scheme.contains(['/', '?'])) {
            let is_name = scheme.chars().all(|own| own.is_ascii_alphanumeric() || "+-.".contains(own));
            (is_name && scheme.starts_with(char::is_alphabetic) && !after.is_empty()).then_some(())?;
            (own.scheme, rest) = (Some(scheme), after);
        }
        if own.scheme.is_some() && !rest.starts_with('/') {
            return (is_legal(rest, "/?[]") && fragment.is_none_or(|own| is_legal(own, "/?[]"))).then_some(own);
        }
        (rest, own.query) = cut(rest, '?');
        if let Some(after) = rest.strip_prefix("//") {
            let authority;
            (authority, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
            own.authority = Some(authority).filter(|own| !own.is_empty());
            (own.user, own.host) = server(authority).map_or((None, None), |(user, host)| (user, Some(host)));
            let is_followed = !after.is_empty() || own.query.is_some() || fragment.is_some();
            (is_followed && (own.host.is_some() || is_legal(authority, ""))).then_some(())?;
        }
        own.path = Some(rest);
        (is_legal(rest, "/") && [own.query, fragment].iter().flatten().all(|own| is_legal(own, "/?[]"))).then_some(own)
    }
}

fn is_legal(part: &str, further: &str) -> bool {
    let is_allowed = |own: char| match own.is_ascii() {
        true => own.is_ascii_alphanumeric() || "_-!.~'()*,;:$&+=@%".contains(own) || further.contains(own),
        false => !own.is_control() && !own.is_whitespace(),
    };
    part.chars().all(is_allowed) && has_whole_escapes(part)
}

/// Tells whether two hexadecimal digits follow each `%`.
pub fn has_whole_escapes(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|own| own.get(..2).is_some_and(|own| own.bytes().all(|digit| digit.is_ascii_hexdigit())))
}

/// Reads an authority as a user and a host. Java finds neither where the host's name is not a proper one.
fn server(authority: &str) -> Option<(Option<&str>, &str)> {
    let (user, rest) = authority.split_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
    let end = if rest.starts_with('[') { rest.find(']')? + 1 } else { rest.find(':').unwrap_or(rest.len()) };
    let (host, port) = rest.split_at(end);
    let is_port =
        |own: &str| own.is_empty() || (own.bytes().all(|own| own.is_ascii_digit()) && own.parse::<i32>().is_ok());
    let is_label = |own: &str| {
        own.trim_matches('-') == own
            && !own.is_empty()
            && own.chars().all(|own| own.is_ascii_alphanumeric() || own == '-')
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_host = match host.strip_prefix('[') {
        Some(address) => address.trim_end_matches(']').parse::<Ipv6Addr>().is_ok(),
        None if host.parse::<Ipv4Addr>().is_ok() => true,
        None => {
            name.split('.').all(is_label)
                && name.rsplit_once('.').is_none_or(|(_, last)| last.starts_with(char::is_alphabetic))
        }
    };
    let is_valid = is_host && (port.is_empty() || port.strip_prefix(':').is_some_and(is_port));
    (is_valid && user.is_none_or(|own| is_legal(own, ""))).then_some((user, host))
}
