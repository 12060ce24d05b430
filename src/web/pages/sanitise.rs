//! The one way from a note's HTML into a page.

use std::borrow::Cow;
use std::sync::LazyLock;

use ammonia::Builder;
use maud::{Markup, PreEscaped};
use url::Url;

/// Keeps a note's ids apart from the page's.
pub const ID_PREFIX: &str = "n-";
/// Stands for this server, to see where a browser would take a relative address.
const HERE: &str = "https://here.invalid/";

static RULES: LazyLock<Builder<'static>> = LazyLock::new(|| {
    let mut rules = Builder::default();
    rules
        .add_tags(["audio", "video", "input", "section"])
        .add_generic_attributes(["id", "dir"])
        .id_prefix(Some(ID_PREFIX))
        .add_tag_attributes("div", ["data-callout", "data-callout-fold", "data-math-style"])
        .add_tag_attributes("span", ["data-math-style"])
        .add_tag_attributes("details", ["open"])
        .add_tag_attributes("img", ["loading"])
        .add_tag_attributes("audio", ["src", "controls"])
        .add_tag_attributes("video", ["src", "controls", "width"])
        .add_tag_attributes("input", ["checked"])
        .set_tag_attribute_value("input", "type", "checkbox")
        .set_tag_attribute_value("input", "disabled", "")
        .add_allowed_classes("div", ["callout", "callout-title", "callout-content"])
        .add_allowed_classes("aside", ["embed"])
        .add_allowed_classes("section", ["footnotes"])
        .add_allowed_classes("a", ["tag"])
        .add_url_schemes(["data", "obsidian", "zotero"])
        .attribute_filter(address);
    rules
});

pub fn sanitise(html: &str) -> Markup {
    PreEscaped(RULES.clean(html).to_string())
}

/// Nothing is loaded from elsewhere, and inline data is only ever a picture.
fn address<'a>(tag: &str, attribute: &str, value: &'a str) -> Option<Cow<'a, str>> {
    let scheme = Url::parse(value).ok().map(|it| it.scheme().to_owned());
    let is_own = || Url::parse(HERE).and_then(|it| it.join(value)).is_ok_and(|it| it.as_str().starts_with(HERE));
    match (attribute, scheme.as_deref()) {
        ("src", Some("data")) if tag == "img" => Some(value.into()),
        ("src", _) if scheme.is_some() || !is_own() => None,
        ("href" | "cite", Some("data")) => None,
        ("href", None) if value.starts_with('#') => Some(format!("#{ID_PREFIX}{}", &value[1..]).into()),
        _ => Some(value.into()),
    }
}
