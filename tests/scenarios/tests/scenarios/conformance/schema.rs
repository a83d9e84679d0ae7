//! The keywords that GitHub's descriptions use. The API's is OpenAPI 3.0, which JSON Schema validators do not read.

use serde_json::{Value, json};

/// Follows `$ref`.
pub(super) fn resolve<'a>(root: &'a Value, mut value: &'a Value) -> &'a Value {
    while let Some(reference) = value["$ref"].as_str() {
        value = root.pointer(&reference[1..]).expect(reference);
    }
    value
}

pub(super) fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Each way in which `value`, which is found at `place`, does not fit.
pub(super) fn faults(root: &Value, schema: &Value, value: &Value, place: &str) -> Vec<String> {
    let schema = resolve(root, schema);
    if value.is_null() && schema["nullable"] == true {
        return Vec::new();
    }
    let mut found: Vec<_> = own_faults(schema, value)
        .into_iter()
        .map(|fault| format!("{place} {fault}"))
        .collect();
    found.extend(each(&schema["allOf"]).flat_map(|part| faults(root, part, value, place)));
    // GitHub's alternatives overlap, so `oneOf` cannot mean exactly one.
    for alternatives in [&schema["anyOf"], &schema["oneOf"]] {
        let nearest = each(alternatives)
            .map(|one| faults(root, one, value, place))
            .min_by_key(Vec::len);
        found.extend(nearest.unwrap_or_default());
    }
    found.extend(
        each(value).flat_map(|item| faults(root, &schema["items"], item, &format!("{place}[]"))),
    );
    for (name, field) in value.as_object().into_iter().flatten() {
        let schema = schema["properties"]
            .get(name)
            .unwrap_or(&schema["additionalProperties"]);
        found.extend(faults(root, schema, field, &format!("{place}.{name}")));
    }
    found
}

fn own_faults(schema: &Value, value: &Value) -> Vec<String> {
    let mut types = each(&schema["type"])
        .chain([&schema["type"]])
        .filter_map(Value::as_str)
        .peekable();
    let length = value
        .as_str()
        .map(|text| text.chars().count())
        .or(value.as_array().map(Vec::len))
        .unwrap_or(0);
    let longest = schema["maxLength"].as_u64().or(schema["maxItems"].as_u64());
    let is_malformed = |text: &str| match schema["format"].as_str() {
        Some("date-time") => text.parse::<jiff::Timestamp>().is_err(),
        Some("uri") => text.parse::<reqwest::Url>().is_err(),
        _ => false,
    };
    let rules = [
        (*schema == false, "is not allowed".to_owned()),
        (
            types.peek().is_some() && !types.any(|name| has_type(value, name)),
            format!("is not {}", schema["type"]),
        ),
        (
            schema["enum"]
                .as_array()
                .is_some_and(|all| !all.contains(value)),
            format!("cannot be {}", value.as_str().unwrap_or("that")),
        ),
        (
            longest.is_some_and(|longest| length as u64 > longest),
            "is too long".into(),
        ),
        (
            value.as_str().is_some_and(is_malformed),
            format!("is not a {}", schema["format"]),
        ),
    ];
    let missing = each(&schema["required"])
        .filter_map(Value::as_str)
        .filter(|name| value.is_object() && value.get(name).is_none());
    let broken = rules
        .into_iter()
        .filter_map(|(is_broken, fault)| is_broken.then_some(fault));
    broken
        .chain(missing.map(|name| format!("lacks {name}")))
        .collect()
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    let root = json!({"id": {"type": "integer"}});
    let schema = json!({"type": "object", "required": ["id", "url"], "additionalProperties": false, "properties": {
        "id": {"$ref": "#/id"},
        "closed_at": {"type": "string", "nullable": true},
        "created_at": {"allOf": [{"type": ["string", "null"], "format": "date-time"}]},
        "labels": {"items": {"oneOf": [{"type": "string", "maxLength": 2}, {"type": "object"}]}},
        "state": {"enum": ["open"]},
    }});
    let value = json!({"closed_at": null, "created_at": "now", "id": "1", "labels": [{}, "long"], "other": 1, "state": "ajar"});
    let expected = [
        "it lacks url",
        r#"it.created_at is not a "date-time""#,
        r#"it.id is not "integer""#,
        "it.labels[] is too long",
        "it.other is not allowed",
        "it.state cannot be ajar",
    ];
    assert_eq!(faults(&root, &schema, &value, "it"), expected);
}
