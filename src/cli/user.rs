//! `serve`, and `user` for its accounts.

use std::collections::BTreeSet;
use std::io::IsTerminal;

use clap::Subcommand;
use serde::Serialize;
use serde_json::json;

use super::print;
use super::session::ensure_person_if_confined;
use super::terminal::{self, FAINT, HEADING, PATH, PLAIN, Text};
use crate::error::{Error, Result};
use crate::vault::Vault;
use crate::web;
use crate::web::accounts::{Account, Register, Right, Store, passphrase};

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum UserCommand {
    /// Add an account; the passphrase is asked for, or read from stdin
    Add {
        /// The name to sign in with, which its changes carry
        name: String,
        /// What it may do [default: everything for the first account, else read,write]
        #[arg(long, value_enum, value_delimiter = ',', value_name = "LIST")]
        capabilities: Option<Vec<Right>>,
    },
    /// Set a passphrase, lift a lockout, and revoke the account's sign-ins, apps and tokens
    Passwd {
        /// The account
        name: String,
        /// Also remove its passkeys and its authenticator
        #[arg(long)]
        reset_factors: bool,
    },
    /// Show or set what an account may do
    Capabilities {
        /// The account
        name: String,
        /// All that it may do from now on
        #[arg(value_enum, value_delimiter = ',', value_name = "CAPABILITY")]
        capabilities: Vec<Right>,
    },
    /// List the accounts
    List,
    /// Shut an account out, with all its sign-ins, apps and tokens
    Archive {
        /// The account
        name: String,
    },
    /// Let an archived account sign in again
    Unarchive {
        /// The account
        name: String,
    },
    /// Print a new personal token, for a script to send to /mcp
    Token {
        /// The account
        name: String,
        /// The client's name on its changes
        #[arg(default_value = "script")]
        label: String,
        /// Let it write too
        #[arg(long)]
        write: bool,
    },
}

#[derive(Serialize)]
struct Shown {
    name: String,
    capabilities: BTreeSet<Right>,
    archived: bool,
    second_factors: usize,
}

impl Shown {
    fn of(account: &Account) -> Self {
        let Account { name, capabilities, archived, factors, .. } = account.clone();
        Self { name, capabilities, archived, second_factors: factors.count() }
    }

    fn render(out: &mut Text, shown: &Self) {
        let capabilities: Vec<_> = shown.capabilities.iter().map(|it| it.name()).collect();
        let remarks = [(shown.archived, "  archived"), (shown.second_factors == 0, "  no second factor")];
        let remarks: String = remarks.into_iter().filter(|it| it.0).map(|it| it.1).collect();
        out.add(HEADING, &shown.name).add(PLAIN, format!("  {}", capabilities.join(","))).line(FAINT, remarks);
    }
}

pub fn serve(vault: Vault, listen: &str, json: bool) -> Result<()> {
    ensure_person_if_confined(&vault)?;
    let root = vault.root().to_owned();
    web::serve(vault, listen, |listening| {
        print(listening, json, |out, listening| {
            out.add(PLAIN, format!("Serving {} at ", root.display())).line(PATH, &listening.url);
            out.add(PLAIN, "Agents connect to ").line(PATH, &listening.mcp);
            if let Some(setup) = &listening.setup {
                out.add(PLAIN, "Create the first account at ").line(PATH, setup);
            }
        })
    })
}

pub fn run(vault: &Vault, command: UserCommand, json: bool) -> Result<()> {
    ensure_person_if_confined(vault)?;
    let store = Store::of(vault);
    let change = |name: &str, change: &dyn Fn(&mut Register) -> Result<()>| {
        let shown = store.change(|register| change(register).and_then(|()| Ok(Shown::of(register.account(name)?))))?;
        print(&shown, json, Shown::render)
    };
    match command {
        UserCommand::Add { name, capabilities } => {
            let hashed = store.read()?.ensure_free(&name).and_then(|()| new_passphrase())?;
            change(&name, &|it| it.add(&name, hashed.clone(), capabilities.clone().map(BTreeSet::from_iter)))
        }
        UserCommand::Passwd { name, reset_factors } => {
            let hashed = store.read()?.account(&name).and_then(|_| new_passphrase())?;
            change(&name, &|register| {
                let account = register.account(&name)?;
                account.passphrase.clone_from(&hashed);
                if reset_factors {
                    account.factors = Default::default();
                }
                register.revoke_all(&name, |_| true)
            })
        }
        UserCommand::Capabilities { name, capabilities } if capabilities.is_empty() => change(&name, &|_| Ok(())),
        UserCommand::Capabilities { name, capabilities } => {
            change(&name, &|it| it.set_rights(&name, capabilities.iter().copied().collect()))
        }
        UserCommand::Archive { name } => change(&name, &|it| it.set_archived(&name, true)),
        UserCommand::Unarchive { name } => change(&name, &|it| it.set_archived(&name, false)),
        UserCommand::List => {
            let users: Vec<_> = store.read()?.accounts.iter().map(Shown::of).collect();
            print(&json!({ "users": users }), json, |out, _| {
                users.iter().for_each(|it| Shown::render(out, it));
                if users.is_empty() {
                    out.line(FAINT, "There is no account yet. `rootnote user add NAME` makes one.");
                }
            })
        }
        UserCommand::Token { name, label, write } => {
            let token = store.change(|it| it.personal_token(&name, &label, write))?;
            if json {
                terminal::print_json(&json!({ "token": token }))
            } else {
                terminal::print((token + "\n").as_bytes())
            }
        }
    }
}

/// Its hash. It is never an argument, which other users of the machine could see.
fn new_passphrase() -> Result<String> {
    let unread = |cause| Error::io("read the passphrase", &cause);
    if !std::io::stdin().is_terminal() {
        let line = std::io::stdin().lines().next().transpose().map_err(unread)?;
        let none = || Error::refused("there is no passphrase on stdin", "Run it in a terminal, or pipe one line in");
        return passphrase::hash(line.ok_or_else(none)?.trim_start_matches('\u{feff}'));
    }
    let terminal = console::Term::stderr();
    let ask = |prompt| terminal.write_str(prompt).and_then(|()| terminal.read_secure_line()).map_err(unread);
    let first = ask("Passphrase: ")?;
    let hashed = passphrase::hash(&first)?;
    (ask("Once more: ")? == first)
        .then_some(hashed)
        .ok_or_else(|| Error::refused("the two passphrases differ", "Try again"))
}
