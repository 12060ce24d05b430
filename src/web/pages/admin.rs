//! All accounts, and what each may do.

use std::collections::BTreeSet;

use axum::response::Response;
use maud::{Markup, html};

use super::sign_in::new_passphrase_field;
use super::{form, hidden};
use crate::error::{Error, Result};
use crate::web::accounts::{Right, passphrase};
use crate::web::visit::Visit;

pub fn page(visit: &Visit) -> Result<Response> {
    let content = html! {
        h1 { "Accounts" }
        @for account in visit.site.store.read()?.accounts {
            section.card {
                h2 { (account.name) " "
                    @if account.archived { span.badge { "archived" } " " }
                    @if account.factors.count() == 0 { span.badge.warn { "no second factor" } }
                }
                (form(visit, "/admin/change", html! {
                    (hidden("name", &account.name))
                    (choices(|it| account.may(it)))
                    .actions {
                        button name="do" value="save" { "Save" }
                        @if account.archived { button name="do" value="unarchive" { "Unarchive" } }
                        @else if account.name != visit.account().name { button name="do" value="archive" { "Archive" } }
                    }
                }))
            }
        }
        h2 { "Add an account" }
        (form(visit, "/admin/add", html! {
            label { "Name" input name="name" autocomplete="off" required; }
            (new_passphrase_field("passphrase", "First passphrase"))
            (choices(|it| it <= Right::Write))
            button.primary { "Add account" }
        }))
    };
    Ok(super::page(visit, "Accounts", content))
}

fn choices(is_on: impl Fn(Right) -> bool) -> Markup {
    html! {
        .actions role="group" aria-label="Capabilities" {
            @for right in Right::ALL { label.choice { input type="checkbox" name="may" value=(right.name()) checked[is_on(right)]; (right.name()) } }
        }
    }
}

fn chosen(visit: &Visit) -> BTreeSet<Right> {
    Right::ALL.into_iter().filter(|right| visit.all("may").any(|it| it == right.name())).collect()
}

pub fn add(visit: &Visit) -> Result<Response> {
    let (name, hashed) = (visit.field("name").trim(), passphrase::hash(visit.field("passphrase"))?);
    visit.site.store.change(|it| it.add(name, hashed, Some(chosen(visit))))?;
    Ok(visit.redirect_saying("/admin", format!("The account {name} is added.")))
}

pub fn change(visit: &Visit) -> Result<Response> {
    let name = visit.field("name");
    visit.site.store.change(|register| {
        match visit.field("do") {
            action @ ("archive" | "unarchive") => register.set_archived(name, action == "archive")?,
            _ => register.set_rights(name, chosen(visit))?,
        }
        if !register.active(&visit.account().name).is_some_and(|it| it.may(Right::Admin)) {
            return Err(Error::refused(
                "that would shut you out of this page",
                "Have another admin do it, or use `rootnote user`",
            ));
        }
        Ok(visit.redirect_saying("/admin", format!("The account {name} is changed.")))
    })
}
