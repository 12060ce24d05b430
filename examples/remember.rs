//! The library: writes a note to a vault, finds it, and undoes the write. `cargo run --example remember -- VAULT`

use rootnote::{Caller, Client, Lifetime, Places, Request, Vault};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("give a vault where `rootnote init` has been run")?;
    let places = Places::from_environment()?;
    // It uses the vault's daemon if that is running, and else runs the engine in this process.
    let client = Client::new(Vault::open(folder.as_ref(), places.clone())?, Lifetime::Brief);
    let mut caller = Caller::new(&places);
    caller.identity.name = Some("example".into());
    let call = |tool, arguments| client.call(Request::new(tool, arguments, caller.clone()), &mut |_progress| {});

    let written = call("create_note", json!({"title": "Kettle", "text": "Descale it every quarter."}))?;
    let found = call("recall", json!({"query": "descale the kettle"}))?;
    println!("{} is cited as {}", found["hits"][0]["path"], found["hits"][0]["cite"]);
    call("revert", json!({"change": written["change"]}))?;
    Ok(())
}
