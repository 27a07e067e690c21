//! The fields of a server's form: how each is put to the user, and what an answer is worth.

use rmcp::model::ElicitationSchema;
use serde_json::{Value, json};

use crate::text;

const MAX_LABEL_BYTES: usize = 300;

pub struct Field {
    pub name: String,
    pub is_required: bool,
    schema: Value,
}

impl Field {
    /// The form's fields, in the server's order.
    pub fn all(form: &ElicitationSchema) -> Vec<Self> {
        let names = form.property_order.clone();
        let names = names.unwrap_or_else(|| form.properties.keys().cloned().collect());
        let field = |name: String| {
            let is_required = form.required.iter().flatten().any(|it| *it == name);
            Some(Self { schema: json!(form.properties.get(&name)?), is_required, name })
        };
        names.into_iter().filter_map(field).collect()
    }

    pub fn title(&self) -> String {
        text::clip(self.schema["title"].as_str().unwrap_or(&self.name), MAX_LABEL_BYTES)
    }

    /// The title, with what the server says of the field.
    pub fn label(&self) -> String {
        let about = self.schema["description"].as_str().map(|it| text::clip(it, MAX_LABEL_BYTES));
        self.title() + &about.map(|it| format!(": {it}")).unwrap_or_default()
    }

    pub fn default(&self) -> Option<Value> {
        self.schema.get("default").filter(|it| !it.is_null()).cloned()
    }

    pub fn takes_several(&self) -> bool {
        self.schema["type"] == "array"
    }

    /// The values to choose from, each with its label. Empty for a field that is typed.
    pub fn choices(&self) -> Vec<(String, Value)> {
        if self.schema["type"] == "boolean" {
            return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
        }
        let schema = if self.takes_several() { &self.schema["items"] } else { &self.schema };
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let plain = list("enum").enumerate().map(|(at, value)| (&schema["enumNames"][at], value));
        let titled = list("oneOf").chain(list("anyOf")).map(|it| (&it["title"], &it["const"]));
        let choice = |(title, value): (&Value, &Value)| {
            let label = title.as_str().or(value.as_str()).unwrap_or_default();
            (text::clip(label, MAX_LABEL_BYTES), value.clone())
        };
        plain.chain(titled).map(choice).collect()
    }

    /// A value in the words that the user chose it by.
    pub fn show(&self, value: &Value) -> String {
        match (self.choices().into_iter().find(|(_, it)| it == value), value) {
            (Some((label, _)), _) => label,
            (None, Value::Array(items)) => {
                Vec::from_iter(items.iter().map(|it| self.show(it))).join(", ")
            }
            (None, Value::String(text)) => text.clone(),
            (None, other) => other.to_string(),
        }
    }

    /// The value for the user's own words. The error says what the field takes.
    pub fn parse(&self, typed: &str) -> Result<Value, String> {
        let choices = self.choices();
        let chosen = |word: &str| {
            let is_meant = |it: &str| it.to_lowercase() == word.trim().to_lowercase();
            let mut all = choices.iter();
            let found =
                all.find(|(label, it)| is_meant(label) || it.as_str().is_some_and(is_meant));
            found.map(|(_, value)| value.clone()).ok_or("Choose from the list.")
        };
        let value = match self.schema["type"].as_str() {
            Some("array") => typed.split(',').map(chosen).collect::<Result<_, _>>()?,
            _ if !choices.is_empty() => chosen(typed)?,
            Some("integer") => typed.parse::<i64>().map_err(|_| "Type a whole number.")?.into(),
            Some("number") => Value::Number(typed.parse().map_err(|_| "Type a number, like 1.5.")?),
            _ => typed.into(),
        };
        self.check(value)
    }

    /// Returns `value` if it is within the field's bounds, and in its format.
    pub fn check(&self, value: Value) -> Result<Value, String> {
        let (size, [low, high], unit) = match &value {
            Value::String(it) => {
                (it.chars().count() as f64, ["minLength", "maxLength"], " characters")
            }
            Value::Array(it) => (it.len() as f64, ["minItems", "maxItems"], " of them"),
            other => (other.as_f64().unwrap_or_default(), ["minimum", "maximum"], ""),
        };
        if let Some(low) = self.schema[low].as_f64().filter(|low| size < *low) {
            return Err(format!("It takes at least {low}{unit}."));
        } else if let Some(high) = self.schema[high].as_f64().filter(|high| size > *high) {
            return Err(format!("It takes at most {high}{unit}."));
        }
        let words = value.as_str().unwrap_or_default();
        let is_address =
            |(user, host): (&str, &str)| !user.is_empty() && url::Host::parse(host).is_ok();
        let example = match self.schema["format"].as_str() {
            Some("email") if !words.split_once('@').is_some_and(is_address) => "name@example.com",
            Some("uri") if url::Url::parse(words).is_err() => "https://example.com",
            Some("date") if jiff::civil::Date::strptime("%F", words).is_err() => "2030-12-31",
            Some("date-time") if words.parse::<jiff::Timestamp>().is_err() => {
                "2030-12-31T18:00:00Z"
            }
            _ => return Ok(value),
        };
        Err(format!("Type it like {example}."))
    }
}
