//! `hook`: turns a client's event into the `context` operation, and the answer into that client's form.
//!
//! A hook holds up the person's prompt, and exit code 2 would block it. So whatever goes wrong, it says nothing and exits 0.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::daemon::{Client, Lifetime};
use crate::ops::inject::{Inject, Injected, Moment};
use crate::ops::{Caller, Identity, LARGEST_REQUEST, Operation, Patience, Request, to_json, typed};
use crate::setup::Client as ClientName;
use crate::vault::{Places, Upward, Vault, variable};

/// Leaves the process time to start and to end within a second.
const PATIENCE: Duration = Duration::from_millis(850);
const TIME_TO_PRINT: Duration = Duration::from_millis(30);
const LONGEST_TEXT: usize = 20_000;

pub fn run(vault: Option<PathBuf>, client: Option<String>) {
    static PRINTING: Mutex<()> = Mutex::new(());
    // A test of what is printed must not depend on how busy the machine is.
    let patience = if crate::system::fault("patient-hook") { 100 * PATIENCE } else { PATIENCE };
    let deadline = jiff::Timestamp::now().as_millisecond() + (patience - TIME_TO_PRINT).as_millis() as i64;
    std::thread::spawn(move || {
        std::thread::sleep(patience);
        let _printing = PRINTING.try_lock_for(TIME_TO_PRINT);
        std::process::exit(0)
    });
    std::panic::set_hook(Box::new(|_| {}));
    let print = |output: Value| {
        let _printing = PRINTING.lock();
        let _ = writeln!(std::io::stdout(), "{output}");
    };
    let _ = crate::system::contain_panic(|| Ok(answer(vault, client.as_deref(), deadline, print)));
}

/// It prints before the engine closes, should that run in this process.
fn answer(vault: Option<PathBuf>, named: Option<&str>, deadline: i64, print: impl FnOnce(Value)) -> Option<()> {
    let mut input = Vec::new();
    std::io::stdin().take(LARGEST_REQUEST as u64).read_to_end(&mut input).ok()?;
    let payload: Value = serde_json::from_str(String::from_utf8_lossy(&input).trim_start_matches('\u{feff}')).ok()?;
    let field = |names: &[&str]| names.iter().find_map(|name| payload[name].as_str());
    let event = field(&["hook_event_name", "hookEventName"])?;
    // Cursor and VS Code also run the hooks in Claude Code's settings.
    let is_cursor = payload.get("cursor_version").is_some() || event.starts_with(char::is_lowercase);
    let is_vs_code = named == Some(ClientName::VsCode.name()) || payload.get("hookEventName").is_some();
    let moment = match (event.to_ascii_lowercase().as_str(), field(&["source", "trigger"])) {
        ("sessionstart", Some("resume" | "reload")) => Moment::Resume,
        ("sessionstart", _) => Moment::Start,
        ("userpromptsubmit" | "beforesubmitprompt", _) if is_cursor || is_vs_code => Moment::ClosedPrompt,
        ("userpromptsubmit" | "beforeagent", _) => Moment::Prompt,
        ("stop" | "afteragent" | "afteragentresponse", _) => Moment::Reply,
        ("precompress", Some("auto")) => Moment::MaybeCompacting,
        ("precompress" | "precompact", _) => Moment::Compacting,
        ("sessionend", _) => Moment::End,
        _ => return None,
    };
    let text = match moment {
        Moment::Reply => field(&["last_assistant_message", "prompt_response", "text"])?,
        // Run without a terminal, Gemini CLI puts the briefing before the prompt.
        _ => field(&["prompt"]).and_then(|it| it.rsplit("</hook_context>").next()).unwrap_or_default(),
    };
    let inject = Inject {
        moment,
        session: field(&["conversation_id", "session_id", "sessionId"]).map(Into::into),
        client: named.unwrap_or("an agent").into(),
        text: text[..text.floor_char_boundary(LONGEST_TEXT)].into(),
        deadline: Some(deadline),
    };

    let folder =
        payload["workspace_roots"][0].as_str().or(field(&["cwd"])).map(PathBuf::from).filter(|it| it.is_absolute());
    let folder = Identity::given_project().or(folder);
    let vault = vault.or(variable("ROOTNOTE_VAULT").map(Into::into)).map(std::path::absolute).transpose().ok()?;
    let places = Places::from_environment().ok()?;
    // A vault that the project lies in is found from there.
    let _ = folder.as_ref().map(std::env::set_current_dir);
    let vault = Vault::locate(vault.as_deref(), Upward::InitialisedHere, places).ok()?;
    let mut caller = Caller { patience: Patience::Hook, ..Caller::new(vault.places()) };
    caller.identity = folder.into_iter().fold(caller.identity, |identity, folder| identity.working_in(&folder));
    caller.identity.calls_tools = true;
    let client = Client::with_daemon(vault, Lifetime::Brief);
    let injected =
        client.call(Request::new(Inject::NAME, to_json(&inject), caller), &mut |_| {}).and_then(typed::<Injected>);
    let text = injected.inspect_err(|error| tracing::warn!(event = "failure", cause = %error)).ok()?.text;
    if !text.is_empty() {
        let usual = json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } });
        print(if is_cursor { json!({ "additional_context": text }) } else { usual });
    }
    Some(())
}
