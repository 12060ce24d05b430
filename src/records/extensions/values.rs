//! A script's values as JSON. No interrupt reaches this, so it has bounds of its own.

use mlua::Value as Lua;
use serde_json::{Map, Value};

const LARGEST: usize = 8 << 20;

const DEEPEST: usize = 20;
/// What each value counts as at least, so that a table which holds another many times over ends soon.
const BYTES_A_VALUE: usize = 64;

pub fn to_json(value: Lua) -> mlua::Result<Value> {
    let mut room = LARGEST;
    convert(value, DEEPEST, &mut room)
}

fn convert(value: Lua, depth: usize, room: &mut usize) -> mlua::Result<Value> {
    let size = BYTES_A_VALUE + value.as_string().map_or(0, |it| it.as_bytes().len());
    let left = room.checked_sub(size).filter(|_| depth > 0);
    *room = left.ok_or_else(|| mlua::Error::runtime("the arguments are over the limit of 8 MB, or of 20 levels"))?;
    Ok(match value {
        Lua::Nil => Value::Null,
        Lua::Boolean(it) => it.into(),
        Lua::Integer(it) => it.into(),
        Lua::Number(it) => it.into(),
        Lua::String(it) => it.to_string_lossy().into(),
        // An empty table is taken for a list.
        Lua::Table(table) if table.raw_len() > 0 || table.is_empty() => {
            Value::Array(table.sequence_values().map(|it| convert(it?, depth - 1, room)).collect::<mlua::Result<_>>()?)
        }
        Lua::Table(table) => {
            let mut map = Map::new();
            for pair in table.pairs::<Lua, Lua>() {
                let (key, value) = pair?;
                let key = convert(key, depth - 1, room)?;
                map.insert(key.as_str().map_or_else(|| key.to_string(), Into::into), convert(value, depth - 1, room)?);
            }
            // Tables have no order, and a note's fields should get the same one each time.
            map.sort_keys();
            map.into()
        }
        other => return Err(mlua::Error::runtime(format!("a {} cannot be an argument", other.type_name()))),
    })
}
