//! Values that a file holds as text. They are checked while it is read, so that an error has a line.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use chrono::TimeDelta;
use headgate_catalog::{IpFilter, Name, Parameter, Prefix, SharedName, TableName};
use headgate_core::policy::ends_in_folded_comment;
use headgate_statements::{format_duration, format_parameter, parse_duration, parse_parameter};
use ipnet::IpNet;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, PartialEq)]
pub struct Written<T>(pub T);

pub trait Text: Sized {
    fn read(text: &str) -> Result<Self, String>;
    fn write(&self) -> String;
}

macro_rules! text {
    ($type:ty, $read:expr, $write:expr) => {
        impl Text for $type {
            fn read(text: &str) -> Result<Self, String> {
                $read(text)
            }

            fn write(&self) -> String {
                $write(self)
            }
        }
    };
}

text!(Name, |text| Name::new(text).map_err(|error| error.to_string()), Name::to_string);
text!(Prefix, |text| Prefix::parse(text).map_err(|error| error.to_string()), Prefix::to_string);
text!(Parameter, parse_parameter, format_parameter);
text!(IpNet, IpFilter::parse_network, IpNet::to_string);
text!(TimeDelta, parse_duration, |duration: &TimeDelta| format_duration(*duration));
text!(
    SharedName,
    |text| dotted(text, "schema.table").map(|[schema, table]| SharedName { schema, table }),
    SharedName::to_string
);
text!(
    TableName,
    |text| dotted(text, "catalog.schema.table").map(|[catalog, schema, table]| TableName { catalog, schema, table }),
    TableName::to_string
);

fn dotted<const PARTS: usize>(text: &str, form: &str) -> Result<[Name; PARTS], String> {
    let parts: Vec<_> = text.split('.').map(Name::read).collect::<Result<_, _>>()?;
    parts.try_into().map_err(|_| format!("{text:?} is not of the form {form}"))
}

impl<T: Text> Written<T> {
    pub fn parse(text: &str) -> Result<T, String> {
        T::read(text)
    }
}

impl<T> Deref for Written<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Text> Serialize for Written<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.0.write())
    }
}

impl<'de, T: Text> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Reader<T>(PhantomData<T>);
        impl<T: Text> Visitor<'_> for Reader<T> {
            type Value = Written<T>;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("text")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
                T::read(text).map(Written).map_err(E::custom)
            }
        }
        input.deserialize_str(Reader(PhantomData))
    }
}

/// A plain map would keep the last of two values without a word.
pub fn distinct_keys<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    struct Reader;
    impl<'de> Visitor<'de> for Reader {
        type Value = BTreeMap<String, String>;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a map of names to text")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut entries: M) -> Result<Self::Value, M::Error> {
            let mut map = BTreeMap::new();
            while let Some((key, value)) = entries.next_entry::<String, String>()? {
                if map.insert(key.clone(), value).is_some() {
                    return Err(M::Error::custom(format!("the property {key:?} is given twice")));
                }
            }
            Ok(map)
        }
    }
    input.deserialize_map(Reader)
}

/// Without the white space around it. A last comment that has SQL inside keeps its line break, which is all that tells
/// it from one that folding has extended.
pub fn trimmed(sql: &str) -> String {
    let has_line_break = sql.trim_end_matches([' ', '\t']).ends_with('\n');
    let ending = if has_line_break && ends_in_folded_comment(sql.trim()) { "\n" } else { "" };
    format!("{}{ending}", sql.trim())
}

/// An empty list would read as "none" and share all.
pub fn not_empty<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let items = Vec::from_iter(Vec::<String>::deserialize(input)?.iter().map(|item| trimmed(item)));
    if items.is_empty() {
        Err(D::Error::custom("a list of columns or partitions cannot be empty; leave it out to share all"))
    } else {
        Ok(items)
    }
}
