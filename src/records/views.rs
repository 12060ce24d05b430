//! Views: saved queries, whose parameters are bound and never spliced in.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::definition::{self, Definition};
use super::sql::Fault;
use super::{Field, Flaw};
use crate::error::{Error, Result};
use crate::note::names;
use crate::vault::Vault;

pub struct View {
    pub description: Option<String>,
    pub sql: String,
    pub params: Vec<Field>,
    pub file: Definition,
    pub hash: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<u32>,
    description: Option<String>,
    sql: String,
    #[serde(default)]
    params: BTreeMap<String, Field>,
}

/// Each with its name and path.
pub fn all(vault: &Vault) -> impl Iterator<Item = (String, String, Result<View, Flaw>)> {
    definition::named(vault, "views").map(|(name, path)| {
        let view = Definition::read(vault, &path).and_then(View::of);
        (name, path, view)
    })
}

impl View {
    fn of(file: Definition) -> Result<Self, Flaw> {
        let Written { description, sql, params, .. } = file.parse()?;
        Ok(Self { description, sql, params: file.fields("params", params)?, hash: definition::hash(&[&file]), file })
    }

    /// A value for each parameter.
    pub fn bind(&self, given: &Map<String, Value>) -> Result<Map<String, Value>> {
        let known: Vec<_> = self.params.iter().map(|it| it.name.as_str()).collect();
        if let Some(stray) = given.keys().find(|it| !known.contains(&it.as_str())) {
            let next = if known.is_empty() { "Give none".into() } else { format!("Use {}", known.join(", ")) };
            return Err(Error::refused(format!("the view has no parameter \"{}\"", names::shorten(stray, 80)), next));
        }
        let bound =
            |param: &Field| match param.check(given.get(&param.name).cloned().or_else(|| param.initial()).as_ref()) {
                Ok(value) => Ok((param.name.clone(), value)),
                Err((rule, how)) => Err(Error::refused(
                    format!("the parameter {} {how}, against the rule `{rule}`", param.name),
                    format!("Give {} a value that fits", param.name),
                )),
            };
        self.params.iter().map(bound).collect()
    }

    /// A fault in its query, at its line in the file.
    pub fn locate(&self, fault: Fault) -> Result<Flaw> {
        let Fault::InQuery { error, offset } = fault else { return Err(fault.into()) };
        let start = self.file.start_of(&["sql"]);
        let mut flaw = self.file.flaw(start, error.with_next());
        // TOML drops a line break that follows the opening quotes.
        let opening = ["\"\"\"\n", "'''\n"].iter().any(|it| self.file.text[start..].starts_with(it));
        flaw.line += u32::from(opening) + self.sql.bytes().take(offset).filter(|&it| it == b'\n').count() as u32;
        Ok(flaw)
    }
}
