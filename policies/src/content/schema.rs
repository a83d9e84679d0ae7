//! The outline of a CRD's schema, and the objects of a cluster template that are held to it.
//!
//! It knows fields, types, bounds and enumerations. Required fields, patterns and CEL rules depend
//! on webhooks and on the user's values, and are left to an API server.

use super::{
    Located,
    object::{Object, strings},
    variables::has_stand_in,
};
use crate::{
    prose::{listed, quoted},
    yaml::{Node, Type},
};

/// What every object has, and what users do not write.
const NOT_CHECKED: [&str; 4] = ["apiVersion", "kind", "metadata", "status"];

#[derive(Debug)]
pub(crate) enum Schema {
    Any,
    Boolean,
    Number {
        is_integer: bool,
        minimum: Option<i32>,
        maximum: Option<i32>,
    },
    /// With the values that it may have, if the schema lists them.
    String(Box<[String]>),
    List(Box<Schema>),
    /// A mapping whose keys the user chooses.
    Map(Box<Schema>),
    /// Its fields, sorted by name.
    Object(Box<[(Box<str>, Schema)]>),
}

impl Schema {
    pub(super) fn of_kind(root: &Node) -> Self {
        Self::new(root, &NOT_CHECKED)
    }

    fn new(node: &Node, left_out: &[&str]) -> Self {
        let is_set = |key| node.get(key).and_then(Node::boolean) == Some(true);
        if is_set("x-kubernetes-preserve-unknown-fields")
            || is_set("x-kubernetes-embedded-resource")
        {
            return Self::Any;
        }
        let bound = |key| i32::try_from(node.get(key)?.integer()?).ok();
        let inner = |key| Box::new(node.get(key).map_or(Self::Any, |it| Self::new(it, &[])));
        match node.text_at("type") {
            Some("boolean") => Self::Boolean,
            Some(name @ ("integer" | "number")) => Self::Number {
                is_integer: name == "integer",
                minimum: bound("minimum"),
                maximum: bound("maximum"),
            },
            Some("string") => Self::String(strings(node, "enum")),
            Some("array") => Self::List(inner("items")),
            Some("object") if node.get("additionalProperties").is_some() => {
                Self::Map(inner("additionalProperties"))
            }
            Some("object") => {
                let mut fields: Vec<(Box<str>, Self)> = Vec::new();
                for (key, schema) in node.entries_at("properties") {
                    if let Some(name) = key.text().filter(|name| !left_out.contains(name)) {
                        fields.push((name.into(), Self::new(schema, &[])));
                    }
                }
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                Self::Object(fields.into())
            }
            _ => Self::Any,
        }
    }

    pub(crate) fn check(&self, resource: &Resource) -> Mismatches {
        let mut mismatches = Mismatches::default();
        self.compare(&resource.body, "", &mut mismatches);
        mismatches
    }

    fn compare(&self, value: &Value, path: &str, found: &mut Mismatches) {
        let at = |text| Located {
            text,
            line: value.line,
        };
        match (self, &value.form) {
            (Self::Any, _) | (_, Form::Undecided) => {}
            (Self::List(schema), Form::List(items)) => {
                for item in items {
                    schema.compare(item, path, found);
                }
            }
            (Self::Map(schema), Form::Mapping(entries)) => {
                for (_, entry) in entries {
                    schema.compare(entry, path, found);
                }
            }
            (Self::Object(fields), Form::Mapping(entries)) => {
                for (key, entry) in entries {
                    let path = format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
                    match fields.binary_search_by(|(name, _)| name.cmp(key)) {
                        Ok(index) => fields[index].1.compare(entry, &path, found),
                        Err(_) => found.unknown.push(Located {
                            text: path,
                            line: entry.line,
                        }),
                    }
                }
            }
            (_, form) => {
                if let Some(fault) = self.fault(form) {
                    found.invalid.push(at(format!("{} {fault}", quoted(path))));
                }
            }
        }
    }

    /// What is wrong with a value that has no parts to compare, as the end of a sentence.
    fn fault(&self, form: &Form) -> Option<String> {
        let wanted = match self {
            Self::Any => return None,
            Self::Boolean => Type::Boolean,
            Self::Number { is_integer, .. } if *is_integer => Type::Integer,
            Self::Number { .. } => Type::Float,
            Self::String(_) => Type::String,
            Self::List(_) => Type::Sequence,
            Self::Map(_) | Self::Object(_) => Type::Mapping,
        };
        match (self, form) {
            (
                Self::Number {
                    minimum, maximum, ..
                },
                Form::Integer(number),
            ) => {
                if let Some(least) = minimum.filter(|least| *number < (*least).into()) {
                    return Some(format!("is {number}, and must be at least {least}"));
                }
                let most = maximum.filter(|most| *number > (*most).into())?;
                Some(format!("is {number}, and must be at most {most}"))
            }
            (Self::String(allowed), Form::Word(word)) => {
                if allowed.is_empty() || allowed.contains(word) {
                    return None;
                }
                let word = quoted(word);
                Some(format!("is {word}, and not one of {}", listed(allowed)))
            }
            _ if form.type_of() == wanted => None,
            _ => Some(format!(
                "has {} where {} belongs",
                form.type_of().described(),
                wanted.described()
            )),
        }
    }
}

#[derive(Default)]
pub(crate) struct Mismatches {
    /// The paths of the fields that the schema lacks.
    pub(crate) unknown: Vec<Located>,
    /// A phrase for each value that it refuses.
    pub(crate) invalid: Vec<Located>,
}

impl Mismatches {
    pub(crate) fn count(&self) -> usize {
        self.unknown.len() + self.invalid.len()
    }
}

/// An object of a cluster template.
#[derive(Debug)]
pub(crate) struct Resource {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) line: u64,
    body: Value,
}

impl Resource {
    /// Nothing for Kubernetes' own kinds, and where a variable decides the kind.
    pub(super) fn new(object: &Object) -> Option<Self> {
        if object.known_kind().is_some()
            || has_stand_in(object.api_version)
            || has_stand_in(object.kind)
        {
            return None;
        }
        Some(Self {
            group: object.group.into(),
            version: object.version.into(),
            kind: object.kind.into(),
            line: object.node.line,
            body: Value::new(object.node, &NOT_CHECKED),
        })
    }
}

#[derive(Debug)]
struct Value {
    line: u64,
    form: Form,
}

#[derive(Debug)]
enum Form {
    /// Nothing, or what only the user knows.
    Undecided,
    Integer(i64),
    /// A string that could be the member of an enumeration.
    Word(String),
    Scalar(Type),
    List(Box<[Value]>),
    Mapping(Box<[(Box<str>, Value)]>),
}

impl Value {
    fn new(node: &Node, left_out: &[&str]) -> Self {
        const LONGEST_WORD: usize = 64;
        let text = node.text().unwrap_or_default();
        let form = match node.type_of() {
            Type::Null => Form::Undecided,
            _ if has_stand_in(text) => Form::Undecided,
            Type::Integer => node.integer().map_or(Form::Undecided, Form::Integer),
            Type::String if (1..=LONGEST_WORD).contains(&text.len()) => Form::Word(text.into()),
            Type::Sequence => {
                let items = node.items().iter();
                Form::List(items.map(|item| Self::new(item, &[])).collect())
            }
            Type::Mapping => {
                let entries = node.entries().iter().filter_map(|(key, value)| {
                    let name = key.text()?;
                    if left_out.contains(&name) || has_stand_in(name) || value.is_null() {
                        return None;
                    }
                    let line = key.line;
                    let form = Self::new(value, &[]).form;
                    Some((name.into(), Self { line, form }))
                });
                Form::Mapping(entries.collect())
            }
            other => Form::Scalar(other),
        };
        Self {
            line: node.line,
            form,
        }
    }
}

impl Form {
    fn type_of(&self) -> Type {
        match self {
            Self::Undecided => Type::Null,
            Self::Integer(_) => Type::Integer,
            Self::Word(_) => Type::String,
            Self::Scalar(other) => *other,
            Self::List(_) => Type::Sequence,
            Self::Mapping(_) => Type::Mapping,
        }
    }
}
