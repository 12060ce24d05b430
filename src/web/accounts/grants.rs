//! What an account has let in: its browsers, its scripts and its apps. Each holds a token, of which only the hash is kept.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Account, Register, Right};
use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::note::names;
use crate::web::secret;

pub const SIGN_IN_LASTS: SignedDuration = SignedDuration::from_hours(30 * 24);
pub const ACCESS_LASTS: SignedDuration = SignedDuration::from_hours(1);
/// Since its last refresh.
const APP_LASTS: SignedDuration = SignedDuration::from_hours(90 * 24);
const MOST_OF_A_KIND: usize = 100;
const LONGEST_NAME: usize = 80;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub account: String,
    pub name: String,
    pub may_write: bool,
    token: String,
    pub created: Timestamp,
    expires: Option<Timestamp>,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    SignIn { has_second_factor: bool },
    Personal,
    App(App),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct App {
    /// The hash of its `client_id`.
    client: String,
    /// Where the person was sent back to, which says more about it than its name.
    pub returns_to: String,
    audience: String,
    access_expires: Timestamp,
    /// The hash of the part that all its refresh tokens share, which tells a replayed one from a guess.
    family: String,
    refresh: String,
}

impl App {
    pub fn new(client_id: &str, returns_to: String, audience: String) -> Self {
        let (family, refresh, access_expires) = Default::default();
        Self { client: secret::hash(client_id), returns_to, audience, access_expires, family, refresh }
    }
}

pub struct Tokens {
    pub access: String,
    pub refresh: String,
    pub may_write: bool,
}

impl Grant {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|it| it <= Timestamp::now())
    }

    pub fn is_sign_in(&self) -> bool {
        matches!(self.kind, Kind::SignIn { .. })
    }

    /// Whether its token opens the tools at `resource`.
    pub fn opens(&self, resource: &str) -> bool {
        match &self.kind {
            Kind::SignIn { .. } => false,
            Kind::Personal => true,
            Kind::App(app) => app.audience == resource && app.access_expires > Timestamp::now(),
        }
    }

    /// One day of it.
    pub fn session(&self) -> String {
        secret::id_from(&format!("{} {}", self.id, crate::system::today()))
    }

    fn new_token(&mut self) -> String {
        let token = format!("rn_{}_{}", self.id, secret::random());
        self.token = secret::hash(&token);
        token
    }

    /// Ends the tokens that an app has had so far.
    fn rotate(&mut self, family: &str) -> Option<Tokens> {
        let Kind::App(app) = &mut self.kind else { return None };
        let (now, refresh) = (Timestamp::now(), format!("rn_{}_{family}_{}", self.id, secret::random()));
        (app.family, app.refresh) = (secret::hash(family), secret::hash(&refresh));
        (app.access_expires, self.expires) = (now + ACCESS_LASTS, Some(now + APP_LASTS));
        Some(Tokens { access: self.new_token(), refresh, may_write: self.may_write })
    }

    fn is_family_of(&self, token: &str) -> bool {
        matches!((&self.kind, token.split('_').nth(2)), (Kind::App(app), Some(family)) if secret::fits(family, &app.family))
    }
}

impl Register {
    /// The grant that `token` is the current one of, and its account as it is now.
    pub fn holder(&self, token: &str) -> Option<(&Grant, &Account)> {
        let grant = &self.grants[self.named_by(token)?];
        Some((grant, self.active(&grant.account)?)).filter(|_| secret::fits(token, &grant.token))
    }

    pub fn sign_in(&mut self, account: &str, has_second_factor: bool) -> Result<String> {
        let grant =
            self.grant(crate::system::random_id(), account, "Browser", true, Kind::SignIn { has_second_factor })?;
        grant.expires = Some(grant.created + SIGN_IN_LASTS);
        Ok(grant.new_token())
    }

    pub fn personal_token(&mut self, account: &str, name: &str, may_write: bool) -> Result<String> {
        if may_write && !self.account(account)?.may(Right::Write) {
            return Err(Error::refused(format!("the account {account} may not write"), "Make a token that only reads"));
        }
        self.grant(crate::system::random_id(), account, name, may_write, Kind::Personal).map(Grant::new_token)
    }

    pub fn connect(
        &mut self,
        id: String,
        account: &str,
        name: &str,
        may_write: bool,
        app: App,
    ) -> Result<Option<Tokens>> {
        Ok(self.grant(id, account, name, may_write, Kind::App(app))?.rotate(&secret::random()))
    }

    /// A refresh token that comes a second time has been copied, so it ends the grant.
    pub fn refresh(&mut self, token: &str, client_id: &str, resource: &str) -> Option<Tokens> {
        let at = self.named_by(token).filter(|&at| self.grants[at].is_family_of(token))?;
        let Kind::App(app) = &self.grants[at].kind else { return None };
        if !secret::fits(token, &app.refresh) {
            self.grants.remove(at);
            return None;
        }
        if !secret::fits(client_id, &app.client) || app.audience != resource {
            return None;
        }
        self.grants[at].rotate(token.split('_').nth(2)?)
    }

    /// Takes any of a grant's tokens.
    pub fn revoke_by_token(&mut self, token: &str) {
        self.grants.retain(|it| !secret::fits(token, &it.token) && !it.is_family_of(token));
    }

    fn named_by(&self, token: &str) -> Option<usize> {
        let id = token.split('_').nth(1)?;
        self.grants.iter().position(|it| it.id == id && !it.has_expired())
    }

    fn grant(&mut self, id: String, account: &str, name: &str, may_write: bool, kind: Kind) -> Result<&mut Grant> {
        let (account, name) = (self.account(account)?.clone(), shown_name(name));
        if account.archived {
            return Err(Error::refused(format!("the account {} is archived", account.name), "Unarchive it first"));
        }
        if name.is_empty() {
            return Err(Error::refused("the token has no name", "Name it after the script that will use it"));
        }
        let is_alike = |it: &Grant| {
            it.account == account.name && std::mem::discriminant(&it.kind) == std::mem::discriminant(&kind)
        };
        if self.grants.iter().filter(|it| is_alike(it)).count() >= MOST_OF_A_KIND {
            let too_many = || Error::refused("that is over the limit of 100 tokens or apps", "Revoke some first");
            let oldest_sign_in = self.grants.iter().position(|it| is_alike(it) && it.is_sign_in());
            self.grants.remove(oldest_sign_in.ok_or_else(too_many)?);
        }
        let (account, token, created) = (account.name, String::new(), Timestamp::now());
        Ok(self.grants.push_mut(Grant { id, account, name, may_write, token, created, expires: None, kind }))
    }
}

/// On one line, and without the characters that make a name read as another.
pub fn shown_name(name: &str) -> String {
    let is_directional = |it| matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    names::shorten(one_line(name).replace(is_directional, "").trim(), LONGEST_NAME)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::stored;

    fn stored(access_expires: &str) -> String {
        let [browser, script, app, family, refresh, client] =
            ["rn_a_1", "rn_b_2", "rn_c_3", "f", "rn_c_f_4", "client"].map(secret::hash);
        // Format 1, as it is in users' state folders.
        format!(
            r#"{{"format":1,"accounts":[{{"name":"Owner","passphrase":"$argon2id$","capabilities":["read","admin"],"archived":false,"created":"2027-01-02T00:00:00Z","totp":{{"secret":"AAAA","last_step":7}},"passkeys":[]}}],"grants":[{{"id":"a","account":"Owner","name":"Browser","may_write":true,"token":"{browser}","created":"2027-01-02T00:00:00Z","expires":"2027-01-02T00:00:01Z","kind":"sign_in","has_second_factor":true}},{{"id":"b","account":"Owner","name":"script","may_write":false,"token":"{script}","created":"2027-01-02T00:00:00Z","expires":null,"kind":"personal"}},{{"id":"c","account":"Owner","name":"App","may_write":true,"token":"{app}","created":"2027-01-02T00:00:00Z","expires":"2999-01-01T00:00:00Z","kind":"app","client":"{client}","returns_to":"app.example","audience":"https://notes.example/mcp","access_expires":"{access_expires}","family":"{family}","refresh":"{refresh}"}}]}}"#
        )
    }

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did_and_its_tokens_expire() {
        let (scratch, resource) = (tempfile::NamedTempFile::new().unwrap(), "https://notes.example/mcp");
        let text = stored("2027-01-02T00:00:01Z");
        std::fs::write(&scratch, &text).unwrap();
        let mut register: Register = stored::load(scratch.path()).unwrap();
        assert_eq!(stored::to_text(&register), text);
        assert!(register.holder("rn_a_1").is_none());
        let opens = |register: &Register, token| register.holder(token).unwrap().0.opens(resource);
        assert!(opens(&register, "rn_b_2") && !opens(&register, "rn_c_3"));
        let renewed = register.refresh("rn_c_f_4", "client", resource).unwrap();
        assert!(opens(&register, &renewed.access));
    }
}
