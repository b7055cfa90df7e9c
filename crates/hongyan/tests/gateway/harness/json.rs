//! Comparing and changing JSON by example.

use jiff::Timestamp;
use serde_json::Value;

/// Equality, except that an object may hold more fields than the example names.
pub(crate) fn has(value: &Value, example: &Value) -> bool {
    match (value, example) {
        (Value::Object(fields), Value::Object(wanted)) => {
            wanted.iter().all(|(name, example)| fields.get(name).is_some_and(|value| has(value, example)))
        }
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(value, example)| has(value, example))
        }
        _ => value == example,
    }
}

#[track_caller]
pub(crate) fn assert_has(value: &Value, example: Value) {
    assert!(has(value, &example), "expected {example}\nfound {value}");
}

/// Lays `changes` over `value`: objects by name, lists by place. Null removes a field.
pub(super) fn merge(value: &mut Value, changes: Value) {
    if value.is_null() && changes.is_object() {
        *value = Value::Object(Default::default());
    }
    match (value, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                merge(fields.entry(name).or_insert(Value::Null), change);
            }
            fields.retain(|_, field| !field.is_null());
        }
        (Value::Array(items), Value::Array(changes)) => {
            items.resize(changes.len(), Value::Null);
            items.iter_mut().zip(changes).for_each(|(item, change)| merge(item, change));
        }
        (value, change) => *value = change,
    }
}

#[track_caller]
pub(crate) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

#[track_caller]
pub(crate) fn time(value: &Value) -> Timestamp {
    string(value).parse().unwrap()
}

/// The string at a JSON pointer, from each item of a list.
pub(crate) fn column(list: &Value, pointer: &str) -> Vec<String> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| string(item.pointer(pointer).unwrap_or_else(|| panic!("no {pointer} in {item}")))).collect()
}
