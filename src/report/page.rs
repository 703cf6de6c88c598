//! The frame of every HTML report: one file, with no scripts and nothing fetched.

use super::Recipe;
use crate::files::one_line;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(super) fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

/// A sentence that is also printed in a terminal, with what it has between backticks set as code.
pub(super) fn prose(text: &str) -> Markup {
    let text = one_line(text);
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! { @for (place, piece) in text.split('`').enumerate() { @if place % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

pub(super) fn bullets(items: impl IntoIterator<Item = impl ToString>) -> Markup {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    html! { @if !items.is_empty() { ul { @for item in items { li { (prose(&item)) } } } } }
}

/// For a result that no policy bears on.
pub(super) fn command(command: &str) -> Markup {
    html! {
        h2 { "How to reproduce this" }
        p { "With dvasim " (crate::VERSION) ":" }
        pre { (one_line(command)) }
    }
}

pub(super) fn reproduction(recipe: &Recipe) -> Markup {
    html! {
        (command(&recipe.command))
        @if recipe.overrides.is_empty() {
            p { "The policy in force was the documented protocol, with no overrides." }
        } @else {
            p { "These overrides of the documented protocol were in force:" }
            (bullets(&recipe.overrides))
        }
    }
}
