//! One field of a schema, or one parameter of a view: which values it takes, however people spell them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::note::{dates, names};

const TODAY: &str = "today";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Text,
    Number,
    Boolean,
    Date,
    Choice,
    List,
    Reference,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(default)]
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unique: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Value>,
    #[serde(default, alias = "values", alias = "options", skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// What a list's items are.
    #[serde(alias = "items", skip_serializing_if = "Option::is_none")]
    pub of: Option<Kind>,
    /// The type that a reference leads to.
    #[serde(alias = "target", skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

/// A rule as the schema has it, and how a value breaks it.
pub type Broken = (String, String);

impl Kind {
    pub fn name(self) -> &'static str {
        ["text", "number", "boolean", "date", "choice", "list", "reference"][self as usize]
    }
}

impl Field {
    /// Of its one value, or of each item.
    pub fn item_kind(&self) -> Kind {
        if self.kind == Kind::List { self.of.unwrap_or_default() } else { self.kind }
    }

    /// With its own values in their usual form, or why it makes no sense.
    pub(super) fn settled(mut self) -> Result<Self, String> {
        let kind = self.item_kind();
        let flaws = [
            (self.name.trim().is_empty() || self.name.contains(char::is_control), "is no name for a field"),
            (
                kind == Kind::List || (self.of.is_some() && self.kind != Kind::List),
                "has an `of` that is not a list's type of item",
            ),
            ((kind == Kind::Choice) == self.choices.is_empty(), "needs `choices` if it is a choice, and else none"),
            (
                (kind == Kind::Reference) == self.to.is_none(),
                "needs a type in `to` if it is a reference, and else none",
            ),
            (
                (self.min.is_some() || self.max.is_some()) && ![Kind::Number, Kind::Date].contains(&kind),
                "has a range, which only numbers and dates take",
            ),
            (self.unique && self.kind == Kind::List, "is a list, which cannot be unique"),
        ];
        flaws.into_iter().find(|it| it.0).map_or(Ok(()), |it| Err(it.1))?;
        // TOML's own dates arrive as a table of one string.
        for value in [&mut self.default, &mut self.min, &mut self.max].into_iter().flatten() {
            *value = value.as_object().and_then(|it| it.values().next()).unwrap_or(value).clone();
        }
        let bound = |it: &Option<Value>| {
            it.as_ref().map(|it| self.item(it).map_err(|why| format!("has a bound that {}", why.1))).transpose()
        };
        (self.min, self.max) = (bound(&self.min)?, bound(&self.max)?);
        if self.min.as_ref().zip(self.max.as_ref()).is_some_and(|(min, max)| compare(min, max).is_gt()) {
            return Err("has a `min` above its `max`".into());
        }
        self.initial()
            .map(|it| self.check(Some(&it)))
            .transpose()
            .map_err(|why| format!("has a default that {}", why.1))?;
        Ok(self)
    }

    /// Its type and rules, in a line.
    pub fn rules(&self) -> String {
        let bare = |it: &Value| it.as_str().map_or_else(|| it.to_string(), Into::into);
        let parts = [
            Some(self.of.map_or(self.kind.name().into(), |it| format!("list of {}", it.name()))),
            self.to.as_ref().map(|it| format!("to {it}")),
            (!self.choices.is_empty()).then(|| self.choices.join(" / ")),
            self.required.then(|| "required".into()),
            self.unique.then(|| "unique".into()),
            self.min.as_ref().map(|it| format!("from {}", bare(it))),
            self.max.as_ref().map(|it| format!("up to {}", bare(it))),
            self.default.as_ref().map(|it| format!("by default {}", bare(it))),
        ];
        parts.into_iter().flatten().collect::<Vec<String>>().join(", ")
    }

    /// What a new record gets.
    pub fn initial(&self) -> Option<Value> {
        let is_today = self.kind == Kind::Date && self.default.as_ref().is_some_and(|it| it == TODAY);
        if is_today { Some(crate::system::today().to_string().into()) } else { self.default.clone() }
    }

    /// The value in its usual form, or null if it is blank. Only its type is tested.
    pub fn read(&self, value: Option<&Value>) -> Result<Value, Broken> {
        let is_blank = |it: &&Value| it.is_null() || it.as_str().is_some_and(|it| it.trim().is_empty());
        let all = value.map_or(&[][..], items);
        let mut items = all.iter().filter(|it| !is_blank(it)).map(|it| self.item(it)).collect::<Result<Vec<_>, _>>()?;
        match (self.kind, items.len()) {
            (_, 0) => Ok(Value::Null),
            (Kind::List, _) => Ok(items.into()),
            (_, 1) => Ok(items.remove(0)),
            (kind, count) => Err((format!("type = \"{}\"", kind.name()), format!("has {count} values, and takes one"))),
        }
    }

    /// Like [`Self::read`], with all rules that need no other note.
    pub fn check(&self, value: Option<&Value>) -> Result<Value, Broken> {
        let read = self.read(value)?;
        if read.is_null() && self.required {
            return Err(("required = true".into(), "is missing".into()));
        }
        for item in items(&read) {
            let is = |how: &str| format!("is {}, which is {how}", shown(item));
            if let Some(min) = self.min.as_ref().filter(|it| compare(item, it).is_lt()) {
                return Err((format!("min = {min}"), is("too low")));
            }
            if let Some(max) = self.max.as_ref().filter(|it| compare(item, it).is_gt()) {
                return Err((format!("max = {max}"), is("too high")));
            }
            if !self.choices.is_empty() && !self.choices.iter().any(|it| item == it) {
                return Err((format!("choices = {}", Value::from(self.choices.clone())), is("none of the choices")));
            }
        }
        Ok(read)
    }

    fn item(&self, value: &Value) -> Result<Value, Broken> {
        let kind = self.item_kind();
        let text = match value {
            Value::String(text) => Some(text.trim().to_owned()),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
            _ => None,
        };
        let read = text.as_deref().and_then(|text| match kind {
            Kind::Text | Kind::List => Some(value.as_str().unwrap_or(text).into()),
            Kind::Reference => Some(text.into()),
            Kind::Number if value.is_number() => Some(value.clone()),
            Kind::Number => text
                .parse::<i64>()
                .map(Value::from)
                .ok()
                .or_else(|| serde_json::Number::from_f64(text.parse().ok()?).map(Into::into)),
            Kind::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" | "1" => Some(true.into()),
                "false" | "no" | "off" | "0" => Some(false.into()),
                _ => None,
            },
            Kind::Date => as_date(text).map(Into::into),
            Kind::Choice => {
                Some(self.choices.iter().find(|it| names::fold(it) == names::fold(text)).map_or(text, |it| it).into())
            }
        });
        read.ok_or_else(|| {
            let why = match kind {
                Kind::Date if text.as_deref().is_some_and(dates::is_ambiguous) => dates::AMBIGUOUS.into(),
                Kind::Text => "which is not text".into(),
                _ => format!("which is not a {}", kind.name()),
            };
            (
                format!("{} = \"{}\"", if self.kind == Kind::List { "of" } else { "type" }, kind.name()),
                format!("is {}, {why}", shown(value)),
            )
        })
    }
}

/// Text as it is typed on a command line or in a form: JSON if it reads back the same, and else text.
pub fn as_typed(text: &str) -> Value {
    // `[[2031]]` is a link, and `1.10` is not the number 1.1.
    let is_faithful =
        |json: &Value| !text.starts_with("[[") && (!json.is_number() || json.to_string().as_str() == text);
    serde_json::from_str(text).ok().filter(is_faithful).unwrap_or_else(|| text.into())
}

/// As ISO 8601, with its time if it has one.
pub(super) fn as_date(text: &str) -> Option<String> {
    let time = dates::time(text)
        .map(|it| format!("T{}{}", it.to_ascii_uppercase(), if it.ends_with(':') { "00" } else { "" }));
    Some(format!("{}{}", dates::parse(text)?, time.unwrap_or_default()))
}

/// A list's items, or else the one value unless that is null.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

pub fn items_mut(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Null => &mut [],
        Value::Array(items) => items,
        one => std::slice::from_mut(one),
    }
}

/// A date is compared only as closely as its `bound` is given, so that a last day counts to its end.
fn compare(value: &Value, bound: &Value) -> Ordering {
    match (value.as_str().zip(bound.as_str()), value.as_f64().zip(bound.as_f64())) {
        (Some((date, bound)), _) => date.bytes().take(bound.len()).cmp(bound.bytes()),
        (_, numbers) => numbers.and_then(|(a, b)| a.partial_cmp(&b)).unwrap_or(Ordering::Equal),
    }
}

pub(super) fn shown(value: &Value) -> String {
    names::shorten(&value.to_string(), 80)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn field(rules: Value) -> Field {
        Field { name: "f".into(), ..serde_json::from_value(rules).unwrap() }.settled().unwrap()
    }

    #[test]
    fn a_value_reads_the_same_however_it_is_spelt() {
        for (rules, spellings, wanted) in [
            (json!({"type": "number"}), json!([3, "3", " 3 ", [3]]), json!(3)),
            (json!({"type": "boolean"}), json!([true, "Yes", "TRUE"]), json!(true)),
            (
                json!({"type": "date", "max": "2031-04-19"}),
                json!(["19.4.2031", "April 19, 2031", "2031/04/19"]),
                json!("2031-04-19"),
            ),
            (
                json!({"type": "date", "max": "2031-04-19"}),
                json!(["2031-04-19 14:30", "2031-04-19T14:30"]),
                json!("2031-04-19T14:30"),
            ),
            (json!({"type": "choice", "choices": ["Open"]}), json!(["open", "OPEN "]), json!("Open")),
            (json!({"type": "list", "of": "number"}), json!([1, ["1", null, ""]]), json!([1])),
            (json!({"type": "text"}), json!([null, " ", []]), Value::Null),
        ] {
            spellings
                .as_array()
                .unwrap()
                .iter()
                .for_each(|it| assert_eq!(field(rules.clone()).check(Some(it)), Ok(wanted.clone())));
        }
        for no_number in ["3,5", "NaN", "inf", "3 ml"] {
            assert!(field(json!({"type": "number"})).read(Some(&no_number.into())).is_err());
        }
        assert!(field(json!({"type": "date"})).read(Some(&"04/09/2031".into())).unwrap_err().1.contains("two ways"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn reading_twice_changes_nothing(kind in "text|number|boolean|date|list", text in "([0-9]{1,4}|[-/.:eT ]|2031-04-19|yes|pm|é){0,5}") {
            let field = field(json!({"type": kind}));
            if let Ok(once) = field.read(Some(&text.into())) {
                prop_assert_eq!(field.read(Some(&once)), Ok(once));
            }
        }
    }
}
