//! Where each client keeps the user's settings, and what goes into them.

use std::env;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Launch, Part};
use crate::error::{Error, Result};
use crate::system::files::is_executable;
use crate::vault::variable;

const SECONDS: u32 = 3;
const PI_EXTENSION: &str = include_str!("pi.ts");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    Gemini,
    VsCode,
    Pi,
}

pub struct Homes {
    home: PathBuf,
    /// Where desktop applications keep their settings.
    applications: PathBuf,
}

impl Homes {
    pub fn from_environment() -> Result<Self> {
        use etcetera::BaseStrategy;
        let base =
            etcetera::choose_base_strategy().map_err(|_| Error::failed("there is no home folder", "Set HOME"))?;
        let home = base.home_dir().to_owned();
        let applications =
            if cfg!(target_os = "macos") { home.join("Library/Application Support") } else { base.config_dir() };
        Ok(Self { home, applications })
    }

    fn moved_by(&self, name: &str, default: &str) -> PathBuf {
        variable(name).map_or_else(|| self.home.join(default), PathBuf::from)
    }
}

impl Client {
    pub const ALL: [Self; 7] =
        [Self::ClaudeCode, Self::ClaudeDesktop, Self::Codex, Self::Cursor, Self::Gemini, Self::VsCode, Self::Pi];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Codex => "codex",
            Self::Cursor => "cursor",
            Self::Gemini => "gemini",
            Self::VsCode => "vscode",
            Self::Pi => "pi",
        }
    }

    /// Whether it has a folder of settings here, or a program on the path.
    pub fn is_present(self, homes: &Homes) -> bool {
        let program = match self {
            Self::ClaudeCode => "claude",
            Self::VsCode => "code",
            _ => self.name(),
        };
        let has_program = |it: PathBuf| is_executable(&it.join(program).with_extension(env::consts::EXE_EXTENSION));
        self.folder(homes).is_dir() || env::split_paths(&variable("PATH").unwrap_or_default()).any(has_program)
    }

    /// What the person still has to do.
    pub fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Pi => "Start a new conversation.",
            Self::ClaudeDesktop | Self::Cursor | Self::VsCode => "Restart it.",
            Self::Codex => "Start Codex, and trust the new hooks in /hooks; it skips them until then.",
            Self::Gemini => "Start a new conversation in a folder that Gemini CLI trusts.",
        }
    }

    fn folder(self, homes: &Homes) -> PathBuf {
        match self {
            Self::ClaudeCode => homes.moved_by("CLAUDE_CONFIG_DIR", ".claude"),
            Self::ClaudeDesktop => homes.applications.join("Claude"),
            Self::Codex => homes.moved_by("CODEX_HOME", ".codex"),
            Self::Cursor => homes.home.join(".cursor"),
            Self::Gemini => homes.moved_by("GEMINI_CLI_HOME", "").join(".gemini"),
            Self::VsCode => homes.applications.join("Code/User"),
            Self::Pi => homes.moved_by("PI_CODING_AGENT_DIR", ".pi/agent"),
        }
    }

    pub(super) fn parts(self, homes: &Homes, launch: &Launch) -> Vec<(PathBuf, Part)> {
        let (file, command) = (|name: &str| self.folder(homes).join(name), launch.hook_command(self));
        let server = |more: Value| Part::Server("mcpServers", more);
        let handler = |timeout: u32| json!({ "type": "command", "command": command, "timeout": timeout });
        let grouped =
            |events, timeout| Part::Hooks { events, handler: handler(timeout), is_grouped: true, version: None };
        let usual_hooks = grouped(&["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"], SECONDS);
        match self {
            Self::ClaudeCode => vec![
                (homes.moved_by("CLAUDE_CONFIG_DIR", "").join(".claude.json"), server(json!({ "type": "stdio" }))),
                (file("settings.json"), usual_hooks),
            ],
            Self::ClaudeDesktop => vec![(file("claude_desktop_config.json"), server(json!({})))],
            Self::Codex => vec![(file("config.toml"), Part::TomlServer), (file("hooks.json"), usual_hooks)],
            Self::Cursor => {
                let events = &["sessionStart", "beforeSubmitPrompt", "afterAgentResponse", "sessionEnd"];
                let hooks =
                    Part::Hooks { events, handler: json!({ "command": command }), is_grouped: false, version: Some(1) };
                // It does not start a server in the project's folder.
                let project = json!({ "env": { "ROOTNOTE_PROJECT": "${workspaceFolder}" } });
                vec![(file("mcp.json"), server(project)), (file("hooks.json"), hooks)]
            }
            Self::Gemini => {
                let hooks = grouped(
                    &["SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd"],
                    1_000 * SECONDS,
                );
                vec![(file("settings.json"), server(json!({}))), (file("settings.json"), hooks)]
            }
            Self::VsCode => {
                let hooks =
                    json!({ "hooks": { "SessionStart": [handler(SECONDS)], "UserPromptSubmit": [handler(SECONDS)] } });
                vec![
                    (file("mcp.json"), Part::Server("servers", json!({ "type": "stdio" }))),
                    (
                        homes.moved_by("COPILOT_HOME", ".copilot").join("hooks/rootnote.json"),
                        Part::Whole { text: format!("{hooks:#}\n"), sign: "hook --client vscode" },
                    ),
                ]
            }
            Self::Pi => {
                let launched = json!({ "command": launch.hook_arguments(self), "variables": launch.variables });
                let extension = PI_EXTENSION.replacen(
                    "{ command: [\"rootnote\", \"hook\"], variables: {} }",
                    &launched.to_string(),
                    1,
                );
                vec![
                    (file("mcp.json"), server(json!({ "exposure": "direct" }))),
                    (
                        file("extensions/rootnote.ts"),
                        Part::Whole { text: extension, sign: "Written by `rootnote setup pi`" },
                    ),
                ]
            }
        }
    }
}
