//! Reasoning that a model leaks into its reply.

const TAGS: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
];

/// The reasoning and the answer. A tag in the midst of an answer is part of that.
pub fn split(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let opened = TAGS.iter().find_map(|(open, close)| Some((text.strip_prefix(open)?, close)));
    // Some templates end with the opening tag, so that the reply has only the closing one.
    let only_closed = || text.split_once("\n</think>").filter(|it| !it.0.contains("<think>"));
    let (reasoning, answer) = opened
        .map(|(rest, close)| rest.split_once(close).unwrap_or((rest, "")))
        .or_else(only_closed)
        .unwrap_or(("", text));
    (reasoning.trim(), answer.trim_start())
}

/// What may be shown of a reply that has not ended.
pub fn answer_so_far(text: &str) -> &str {
    if TAGS.iter().any(|it| it.0.starts_with(text.trim_start())) { "" } else { split(text).1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_leading_reasoning_is_split_off() {
        assert_eq!(split("\n<think>\nHm.\n</think>\n\nYes."), ("Hm.", "Yes."));
        assert_eq!(split("Hm.\n</think>\nYes."), ("Hm.", "Yes."));
        assert_eq!(split("<thinking>Hm"), ("Hm", ""));
        for answer in ["Use `<think>` and `</think>`.", "So:\n```\n<think>\n</think>\n```"] {
            assert_eq!(split(answer), ("", answer));
        }
    }

    #[test]
    fn no_part_of_it_shows_while_it_streams() {
        let text = " <think>a < b</think> Yes";
        assert!((0..=text.len()).all(|end| "Yes".starts_with(answer_so_far(&text[..end]))));
    }
}
