//! The few kinds of expression that charts write an image's name with. Any other has no value here.

use std::{iter::Peekable, sync::LazyLock};

use regex::Regex;

use super::values::{MAX_TEXT, Value, Values};

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""[^"]*"|[()|]|[^\s()|]+"#).expect("the pattern is valid"));

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) values: &'a Values,
    /// The path that `.` stands for, which is empty at the top. Nothing when it is not known.
    pub(super) dot: Option<&'a str>,
    /// The same for `$`.
    pub(super) root: Option<&'a str>,
}

impl Scope<'_> {
    pub(super) fn evaluate(self, expression: &str) -> Option<Value> {
        // This bounds the recursion too.
        if expression.len() > MAX_TEXT {
            return None;
        }
        let tokens = TOKEN.find_iter(expression).map(|token| token.as_str());
        let mut tokens = tokens.peekable();
        let value = self.pipeline(&mut tokens)?;
        tokens.next().is_none().then_some(value)
    }

    /// The full path of a field such as `.tag` or `$.Values.image`.
    pub(super) fn path(self, field: &str) -> Option<String> {
        let path = match field {
            _ if field.contains([' ', '|']) => return None,
            "." => self.dot?.into(),
            "$" => self.root?.into(),
            _ if field.starts_with("$.") => format!("{}{}", self.root?, &field[1..]),
            _ if field.starts_with('.') => format!("{}{field}", self.dot?),
            _ => return None,
        };
        (path.len() <= MAX_TEXT).then_some(path)
    }

    fn pipeline<'t>(self, tokens: &mut Peekable<impl Iterator<Item = &'t str>>) -> Option<Value> {
        let mut piped = None;
        loop {
            let function = tokens.next_if(|token| token.starts_with(char::is_alphabetic));
            let mut arguments = Vec::new();
            while let Some(token) = tokens.next_if(|token| !matches!(*token, "|" | ")")) {
                arguments.push(self.operand(token, tokens)?);
            }
            arguments.extend(piped);
            piped = Some(call(function, &arguments).filter(|value| value.text.len() <= MAX_TEXT)?);
            if tokens.next_if_eq(&"|").is_none() {
                return piped;
            }
        }
    }

    fn operand<'t>(
        self,
        token: &str,
        tokens: &mut Peekable<impl Iterator<Item = &'t str>>,
    ) -> Option<Value> {
        if token == "(" {
            let value = self.pipeline(tokens)?;
            return (tokens.next()? == ")").then_some(value);
        }
        match token.strip_prefix('"') {
            Some(quoted) => Some(Value::text(quoted.strip_suffix('"')?)),
            // The context that `tpl` is given.
            None if self.path(token)?.is_empty() => Some(Value::truth(true)),
            None => self.values.get(&self.path(token)?),
        }
    }
}

fn call(function: Option<&str>, arguments: &[Value]) -> Option<Value> {
    let first_that = |is_true: bool| {
        let found = arguments.iter().find(|value| value.is_true == is_true);
        found.or(arguments.last()).cloned()
    };
    match (function, arguments) {
        (None, [value]) | (Some("required"), [_, value]) => Some(value.clone()),
        // The quotes around an image's name do not matter here.
        (Some("quote" | "squote" | "toString" | "trim"), [value]) => Some(Value::text(&value.text)),
        (Some("default"), [fallback, value]) => {
            Some(if value.is_true { value } else { fallback }.clone())
        }
        (Some("or" | "coalesce"), _) => first_that(true),
        (Some("and"), _) => first_that(false),
        (Some("not" | "empty"), [value]) => Some(Value::truth(!value.is_true)),
        (Some("eq"), [left, right]) => Some(Value::truth(left.text == right.text)),
        (Some("ne"), [left, right]) => Some(Value::truth(left.text != right.text)),
        (Some("tpl"), [value, _]) if !value.text.contains("{{") => Some(Value::text(&value.text)),
        (Some("trimPrefix"), [prefix, Value { text, .. }]) => {
            Some(Value::text(text.strip_prefix(&prefix.text).unwrap_or(text)))
        }
        (Some("printf"), [format, rest @ ..]) => {
            let mut text = format.text.replace("%v", "%s");
            for argument in rest {
                text = text.replacen("%s", &argument.text, 1);
            }
            Some(Value::text(text))
        }
        _ => None,
    }
}
