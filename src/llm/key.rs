//! The endpoint's key, which no file of rootnote's ever holds.

use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::system;
use crate::vault::assistant::AssistantSettings;
use crate::vault::variable;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn find(settings: &AssistantSettings) -> Result<Option<String>> {
    let key = match (&settings.key_variable, &settings.key_command) {
        (Some(name), _) => variable(name).map(|it| it.to_string_lossy().into_owned()).ok_or_else(|| {
            // The name is left out, since it may be the key itself, put there by mistake.
            Error::failed(
                "the variable that `key_variable` names is not set",
                "Set it to the key, or use `key_command`",
            )
        })?,
        (_, Some(command)) => from_command(command)?,
        _ => return Ok(None),
    };
    let key = key.trim_start_matches('\u{feff}').trim().lines().next().unwrap_or_default().trim();
    let is_fit = !key.is_empty() && key.bytes().all(|it| it.is_ascii_graphic());
    let unfit = || Error::failed("the assistant's key is empty, or is not one word", "Give the key alone");
    is_fit.then(|| Some(key.to_owned())).ok_or_else(unfit)
}

fn from_command(line: &str) -> Result<String> {
    // What it printed may be the key, so none of that is repeated.
    let failed = |how: &dyn std::fmt::Display| {
        Error::failed(
            format!("the assistant's `key_command` failed: {how}"),
            "Run it by hand, and see that it prints the key",
        )
    };
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or_else(|| failed(&"it is empty, or has an open quote"))?;
    let output = system::process::run(Command::new(program).args(arguments), std::io::empty(), Some(PATIENCE));
    match output.map_err(|cause| failed(&cause))? {
        output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        output => Err(failed(&output.status)),
    }
}
