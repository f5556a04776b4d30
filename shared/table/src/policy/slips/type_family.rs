//! Type families: as much of a value's type as it takes to tell a time from a number, without a query engine.

use sqlparser::ast::{DataType as Sql, StructField};

use crate::schema::DataType;

const TIME_FUNCTIONS: &str = "add_months date date_add date_sub date_trunc dateadd from_utc_timestamp last_day \
    make_date next_day to_date to_timestamp to_utc_timestamp trunc";
const NUMBER_FUNCTIONS: &str = "abs acos array_size ascii asin atan atan2 avg bit_and bit_count bit_get bit_length \
    bit_or bit_xor bitmap_bit_position bitmap_bucket_number bitmap_count bitwise_not cardinality cbrt ceil ceiling \
    char_length character_length corr cos count count_if covar_pop covar_samp crc32 csc cume_dist date_diff date_part \
    datediff datepart day dayofmonth dayofweek degrees dense_rank exp expm1 factorial floor getbit grouping hour hypot \
    instr len length levenshtein ln locate log log10 log2 median minute mod month nanvl negative ntile octet_length \
    percent_rank pi pmod pow power quarter radians rank rint round row_number sec second shiftleft shiftright \
    shiftrightunsigned sign signum sin size sqrt stddev stddev_pop stddev_samp sum tan try_sum unix_date unix_micros \
    unix_millis unix_seconds var_pop var_samp variance weekday weekofyear width_bucket xxhash64 year";
const NUMBER_TYPES: &str =
    "bigint byte dec decimal double float int int2 int4 int8 integer long numeric real short smallint tinyint";

/// A family of types.
#[derive(Clone, Debug, PartialEq)]
pub enum TypeFamily {
    /// A date, or a timestamp with or without a zone.
    Time,
    Number,
    /// Text that was cast from a value of this family.
    Text(Box<TypeFamily>),
    /// An array with elements of this family, or a map with values of it.
    Collection(Box<TypeFamily>),
    /// A struct, with the names of its fields in lower case.
    Struct(Vec<(String, TypeFamily)>),
    /// A column whose table's schema is not at hand, and which may be anything.
    Unknown,
    Other,
}

pub fn is_listed(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|own| own == name)
}

impl TypeFamily {
    pub fn of_column(data_type: &DataType) -> Self {
        match data_type {
            DataType::Struct { fields } => Self::Struct(
                fields.iter().map(|field| (field.name.to_lowercase(), Self::of_column(&field.data_type))).collect(),
            ),
            DataType::Array { element_type: member, .. } | DataType::Map { value_type: member, .. } => {
                Self::Collection(Box::new(Self::of_column(member)))
            }
            _ => data_type.primitive().map_or(Self::Other, Self::named),
        }
    }

    /// The family that a value of this one has after a cast.
    pub fn cast(self, to: &Sql) -> Self {
        match (to, self) {
            (Sql::String(_) | Sql::Varchar(_) | Sql::Char(_) | Sql::Text, own @ Self::Text(_)) => own,
            (Sql::String(_) | Sql::Varchar(_) | Sql::Char(_) | Sql::Text, own) => Self::Text(Box::new(own)),
            (Sql::Struct(fields, _), _) => {
                let name = |field: &StructField| field.field_name.as_ref().map(|name| name.value.to_lowercase());
                let family = |field: &StructField| Self::Other.cast(&field.field_type);
                Self::Struct(fields.iter().map(|field| (name(field).unwrap_or_default(), family(field))).collect())
            }
            _ => Self::named(&to.to_string().to_lowercase()),
        }
    }

    /// Whether a value of this family has the field `name`, which is in lower case.
    pub fn has_field(&self, name: &str) -> bool {
        match self {
            Self::Struct(fields) => fields.iter().any(|(own, _)| own == name),
            Self::Collection(member) => member.has_field(name),
            _ => false,
        }
    }

    fn named(type_name: &str) -> Self {
        match type_name.split(['(', ' ']).next().unwrap_or_default() {
            "date" | "timestamp" | "timestamp_ntz" => Self::Time,
            name if is_listed(name, NUMBER_TYPES) => Self::Number,
            _ => Self::Other,
        }
    }

    pub fn of_call(name: &str, arguments: Vec<Self>) -> Self {
        if let Some(first) = Self::first_branch(name) {
            let common = Self::common(arguments.into_iter().skip(first));
            return if name == "array" { Self::Collection(Box::new(common)) } else { common };
        }
        let first = arguments.into_iter().next().unwrap_or(Self::Other);
        match name {
            "min" | "max" | "nullif" | "first_value" | "last_value" | "nth_value" | "lag" | "lead" => first,
            "array_distinct" | "slice" | "map_values" => first,
            "array_min" | "array_max" | "element_at" | "flatten" => first.member(None),
            "collect_list" | "collect_set" | "array_repeat" => Self::Collection(Box::new(first)),
            "string" => first.cast(&Sql::String(None)),
            _ if is_listed(name, TIME_FUNCTIONS) => Self::Time,
            _ if is_listed(name, NUMBER_FUNCTIONS) => Self::Number,
            _ => Self::Other,
        }
    }

    /// For a function that brings its arguments to one type, the position from which it does so.
    pub fn first_branch(function: &str) -> Option<usize> {
        match function {
            "coalesce" | "nvl" | "ifnull" | "greatest" | "least" | "array" => Some(0),
            "if" | "nvl2" => Some(1),
            _ => None,
        }
    }

    /// The family of a value that may come from any of these branches.
    pub fn common(branches: impl IntoIterator<Item = Self>) -> Self {
        let mut telling = Vec::from_iter(branches.into_iter().filter(|branch| *branch.uncast() != Self::Other));
        telling.dedup();
        if telling.iter().any(|branch| *branch.uncast() == Self::Unknown) {
            return Self::Unknown;
        }
        if telling.contains(&Self::Time) {
            return Self::Time;
        }
        telling.pop().filter(|_| telling.is_empty()).unwrap_or(Self::Other)
    }

    /// A struct's field of this name, or a collection's member.
    pub fn member(self, name: Option<&str>) -> Self {
        match self {
            Self::Collection(member) => *member,
            Self::Struct(fields) => {
                let name = name.map(str::to_lowercase);
                fields.into_iter().find(|(own, _)| Some(own) == name.as_ref()).map_or(Self::Other, |(_, family)| family)
            }
            Self::Unknown => Self::Unknown,
            _ => Self::Other,
        }
    }

    fn uncast(&self) -> &Self {
        if let Self::Text(source) = self { source } else { self }
    }

    /// Whether comparing the two may compare a time with a number.
    pub fn clashes_with(&self, other: &Self) -> bool {
        match (self.uncast(), other.uncast()) {
            (Self::Other, _) | (_, Self::Other) => false,
            (Self::Time, Self::Number) | (Self::Number, Self::Time) | (Self::Unknown, _) | (_, Self::Unknown) => true,
            (Self::Collection(one), Self::Collection(other)) => one.clashes_with(other),
            (Self::Struct(one), Self::Struct(other)) => {
                one.iter().zip(other).any(|((_, one), (_, other))| one.clashes_with(other))
            }
            _ => false,
        }
    }
}
