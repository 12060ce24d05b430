//! Runs one function of a script, in a fresh Luau with no files, network or processes.

use std::cell::Cell;
use std::time::{Duration, Instant};

use mlua::chunk::ChunkMode;
use mlua::serde::SerializeOptions;
use mlua::{Function, Lua, LuaOptions, LuaSerdeExt, MultiValue, StdLib, VmState};
use serde_json::Value;

use super::{Event, Extension, values};
use crate::error::Result;
use crate::note::names;
use crate::records::Flaw;

const MOST_MEMORY: usize = 64 << 20;
const MOST_CALLS: usize = 100;
const CHUNK: &str = "main.luau";
/// mlua's `require` reads files, and the others load code or reach around the sandbox.
const REMOVED: [&str; 5] = ["require", "loadstring", "getfenv", "setfenv", "collectgarbage"];

/// Runs a tool for the script.
pub type Tools<'a> = &'a dyn Fn(&str, Value) -> Result<Value>;

impl Event {
    /// Every write waits for the first.
    pub fn patience(self) -> Duration {
        Duration::from_secs([1, 10][self as usize])
    }
}

/// Whether it compiles. None of it runs.
pub fn check(extension: &Extension) -> Result<(), Flaw> {
    let compiled = Lua::new_with(StdLib::NONE, LuaOptions::new()).and_then(|lua| load(&lua, extension).map(drop));
    compiled.map_err(|it| flaw(extension, &it, None))
}

/// Calls the event's function with `news`, and gives the text that it returns, if any.
pub fn run(
    extension: &Extension,
    event: Event,
    news: &Value,
    deadline: Instant,
    tools: Tools<'_>,
) -> Result<Option<String>, Flaw> {
    let (calls, late) = (Cell::new(0), format!("it ran over the limit of {} s", event.patience().as_secs()));
    let attempt = || {
        let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::UTF8 | StdLib::BIT | StdLib::OS;
        let (lua, late) = (Lua::new_with(libraries, LuaOptions::new())?, late.clone());
        lua.set_memory_limit(MOST_MEMORY)?;
        // It fails again at each later check, so `pcall` cannot outlast it.
        lua.set_interrupt(move |lua| {
            if Instant::now() < deadline { Ok(VmState::Continue) } else { Err(at_current_line(lua, &late)) }
        });
        lua.scope(|scope| {
            let call = scope.create_function(|lua, (tool, arguments): (String, mlua::Value)| {
                if calls.replace(calls.get() + 1) >= MOST_CALLS {
                    return Err(at_current_line(lua, "it is over the limit of 100 calls"));
                }
                let arguments =
                    Some(values::to_json(arguments)?).filter(|it| it.as_array().is_none_or(|it| !it.is_empty()));
                let result = tools(&tool, arguments.unwrap_or_default());
                to_lua(lua, &result.map_err(|it| at_current_line(lua, &it.with_next()))?)
            })?;
            let globals = lua.globals();
            REMOVED.iter().try_for_each(|it| globals.raw_remove(*it))?;
            globals.set("rootnote", lua.create_table_from([("call", call)])?)?;
            // Stdout may be a client's channel.
            globals.set("print", lua.create_function(|_, _: MultiValue| Ok(()))?)?;
            lua.sandbox(true)?;
            load(&lua, extension)?.call::<()>(())?;
            let missing = || mlua::Error::runtime(format!("it has no function {}", event.name()));
            let returned: mlua::Value =
                lua.globals().get::<Option<Function>>(event.name())?.ok_or_else(missing)?.call(to_lua(&lua, news)?)?;
            Ok(match returned {
                mlua::Value::String(text) => Some(names::shorten(&text.to_string_lossy(), 1_000)),
                mlua::Value::Boolean(false) => Some("it gives no reason".into()),
                _ => None,
            })
        })
    };
    attempt().map_err(|it| flaw(extension, &it, Some(event)))
}

/// As text only, since bytecode is never verified.
fn load(lua: &Lua, extension: &Extension) -> mlua::Result<Function> {
    lua.load(&extension.script().text).set_name(format!("={CHUNK}")).set_mode(ChunkMode::Text).into_function()
}

fn to_lua(lua: &Lua, value: &Value) -> mlua::Result<mlua::Value> {
    let options =
        SerializeOptions::new().serialize_none_to_null(false).serialize_unit_to_null(false).set_array_metatable(false);
    lua.to_value_with(value, options)
}

fn at_current_line(lua: &Lua, message: &str) -> mlua::Error {
    let line = (0..4).find_map(|level| lua.inspect_stack(level, |it| it.current_line()).flatten());
    mlua::Error::runtime(format!("{CHUNK}:{}: {message}", line.unwrap_or(1)))
}

/// Luau's messages start with the place.
fn flaw(extension: &Extension, error: &mlua::Error, event: Option<Event>) -> Flaw {
    let said = match error {
        mlua::Error::CallbackError { cause, .. } => return flaw(extension, cause, event),
        mlua::Error::MemoryError(_) => "it is over the limit of 64 MB of memory",
        mlua::Error::RuntimeError(said) | mlua::Error::SyntaxError { message: said, .. } => said,
        other => &other.to_string(),
    };
    let place = said.split_once(&format!("{CHUNK}:")).and_then(|it| it.1.split_once(':'));
    let first = said.split("\nstack traceback").next().unwrap_or(said);
    let message = place.filter(|_| first.starts_with(CHUNK)).and_then(|_| first.splitn(3, ':').nth(2)).unwrap_or(first);
    // Where Luau names no line, that of the function stands in.
    let script = extension.script();
    let mut flaw = script.flaw(event.and_then(|it| script.text.find(it.name())).unwrap_or(0), message.trim());
    flaw.line = place.and_then(|it| it.0.parse().ok()).unwrap_or(flaw.line);
    flaw
}
