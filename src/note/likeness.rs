//! Whether two texts say the same: how much they overlap, and the small differences that make another fact.

use foldhash::{HashMap, HashSet};

use super::{Note, diff, names, sections};

/// A shorter text, such as "To do", is no statement that could be repeated.
const FEWEST_TRIGRAMS: usize = 14;
const NEGATIONS: &str = "not no never none nor neither nobody nothing nowhere without cannot cant dont doesnt didnt isnt \
    arent wasnt werent wont wouldnt shouldnt mustnt couldnt hasnt havent hadnt except unless nicht kein keine keinen nie \
    ohne pas jamais sans aucun nunca sin não nao sem non mai senza niet geen nooit не нет без";
const NEGATING_SIGNS: &str = "不没未无非沒無";
const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand \
    million billion dozen once twice half first second third fourth fifth sixth seventh eighth ninth tenth";
const DATES: &str = "monday tuesday wednesday thursday friday saturday sunday january february march april june july \
    august september october november december today tomorrow yesterday hourly daily nightly weekly monthly quarterly yearly";
/// These come and go with the wording.
const FILLERS: &str = "a an the this that these those which it its is are be been has have also then just really very";
/// Words of one group stand for each other. Any other word in another's place may make another fact.
const SYNONYMS: &str = "in into inside within|through over via|every each|about around roughly|because since as|\
    keep kept retain|store save|need require|run ran execute|use utilise utilize|start begin|finish complete|big large|\
    quick fast rapid|delete remove|happen occur|choose chose chosen pick select|show display|check verify confirm|\
    usual normal typical general|try attempt|go goes|send sent|make made create|say said state mention";
/// A title of such words names no subject.
const EMPTY_TITLE_WORDS: &str = "a an the of for on to and in note notes fact copy again new old original duplicate";
/// A text this short often leaves its subject to the title.
const LONGEST_WITHOUT_SUBJECT: usize = 100;

/// A note's text without front matter and title heading.
pub fn body<'a>(note: &Note<'a>) -> &'a str {
    let title = note.sections.iter().find(|it| it.level > 0 || !note.text[it.range.clone()].trim().is_empty());
    note.text[title.filter(|it| it.level == 1).map_or(note.body_start, |it| it.content_start)..].trim()
}

/// The runs of three characters in a text, whatever its letter case and punctuation.
pub struct Trigrams(HashSet<[char; 3]>);

impl Trigrams {
    pub fn of(text: &str) -> Self {
        let characters: Vec<char> = format!("-{}-", sections::words_of(text)).chars().collect();
        Self(characters.array_windows().copied().collect())
    }

    pub fn is_too_short(&self) -> bool {
        self.0.len() < FEWEST_TRIGRAMS
    }

    /// The share of all their trigrams that both have.
    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = self.0.intersection(&other.0).count();
        shared as f32 / (self.0.len() + other.0.len() - shared).max(1) as f32
    }
}

/// A word with the signs inside it, as in `v1.2`, and a sign that changes a number, as in `-5` and `80%`.
pub struct Word {
    /// In lower case, unless it is an identifier.
    pub text: String,
    pub kind: Kind,
}

impl Word {
    /// Its start, which "deploys" and "deployment" share.
    fn root(&self) -> &str {
        let end = self.text.char_indices().nth(5).filter(|_| !self.kind.is_strict());
        end.map_or(&self.text, |(at, _)| &self.text[..at])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Number,
    Date,
    Identifier,
    Negation,
    /// It has a capital, if only for starting a sentence.
    Name,
    Plain,
}

impl Kind {
    pub fn is_strict(self) -> bool {
        !matches!(self, Self::Name | Self::Plain)
    }
}

pub fn words(text: &str) -> impl Iterator<Item = Word> {
    static LISTED: std::sync::LazyLock<HashMap<&str, Kind>> = std::sync::LazyLock::new(|| {
        let lists = [(NEGATIONS, Kind::Negation), (NUMBERS, Kind::Number), (DATES, Kind::Date)];
        lists.into_iter().flat_map(|(list, kind)| list.split_whitespace().map(move |it| (it, kind))).collect()
    });
    let word = |written: &str| {
        let has_digit = written.contains(char::is_numeric);
        let is_edge = |it: char| !(it.is_alphanumeric() || "+#".contains(it) || (has_digit && "-%$€£¥<>".contains(it)));
        let is_operator = ["<", ">", "<=", ">=", "==", "!=", "[x]", "[X]"].contains(&written);
        let core = if is_operator { written } else { written.trim_matches(is_edge).trim_start_matches('#') };
        let mut folded = names::fold(core);
        folded.retain(|it| !matches!(it, '\'' | '’'));
        let is_coded = is_operator
            || written.contains('`')
            || written.starts_with("--")
            || core.contains(['_', '/', '.', ':', '@', '\\', '=', '+', '#'])
            || core.chars().skip(1).any(char::is_uppercase);
        let listed = LISTED
            .get(folded.as_str())
            .or_else(|| LISTED.get(folded.strip_suffix("ays").map(|_| &folded[..folded.len() - 1])?));
        let kind = match listed {
            Some(&kind) => kind,
            None if has_digit && !core.starts_with(char::is_alphabetic) => Kind::Number,
            None if has_digit || is_coded => Kind::Identifier,
            None if core == "May" => Kind::Date,
            None if !core.is_ascii() && core.contains(|it| NEGATING_SIGNS.contains(it)) => Kind::Negation,
            None if core.starts_with(char::is_uppercase) => Kind::Name,
            None => Kind::Plain,
        };
        (!core.is_empty()).then(|| Word { text: if kind == Kind::Identifier { core.to_owned() } else { folded }, kind })
    };
    text.split(|it: char| it.is_whitespace() || matches!(it, '，' | '。' | '、' | '；' | '！' | '？')).filter_map(word)
}

/// The numbers, dates, identifiers and negations in order. A paragraph that repeats another's counts once.
fn marks(text: &str) -> Vec<(Kind, String)> {
    let of_paragraph = |paragraph: &str| {
        let words: Vec<_> = words(paragraph).collect();
        // It matters what is negated.
        let negated =
            |at: usize| words.get(at + 1).filter(|_| words[at].kind == Kind::Negation).map_or("", |it| &it.text);
        let strict = words.iter().enumerate().filter(|it| it.1.kind.is_strict());
        strict.map(|(at, word)| (word.kind, format!("{} {}", word.text, negated(at)))).collect::<Vec<_>>()
    };
    let mut seen = HashSet::default();
    let is_new = |marks: &Vec<(Kind, String)>| seen.insert(marks.iter().map(|it| it.1.as_str()).collect::<String>());
    sections::settled(text).split("\n\n").map(of_paragraph).filter(is_new).flatten().collect()
}

/// What makes two similar notes different facts, such as "a number".
pub fn distinction(a: &Note<'_>, b: &Note<'_>) -> Option<&'static str> {
    let in_subjects = || (has_own_subject(a, b) || has_own_subject(b, a)).then_some("the subject");
    in_texts(body(a), body(b)).or_else(in_subjects).or_else(|| titles_differ(a, b).then_some("the title"))
}

/// Whether a word that matters enough to be in both its title and its text is nowhere in the other note.
fn has_own_subject(note: &Note<'_>, other: &Note<'_>) -> bool {
    let roots = |text: &str| words(text).map(|it| it.root().to_owned()).collect::<HashSet<_>>();
    let (own, others) = (roots(body(note)), roots(&[&other.title, body(other)].join(" ")));
    let mut titled = words(&note.title).filter(|it| !is_among(EMPTY_TITLE_WORDS, &it.text));
    titled.any(|it| own.contains(it.root()) && !others.contains(it.root()))
}

fn in_texts(a: &str, b: &str) -> Option<&'static str> {
    let (ours, theirs) = (marks(a), marks(b));
    let differs = |kind: Kind| ours.iter().filter(|it| it.0 == kind).ne(theirs.iter().filter(|it| it.0 == kind));
    let kinds = [(Kind::Number, "a number"), (Kind::Date, "a date"), (Kind::Negation, "a negation")];
    if ours != theirs {
        return Some(kinds.into_iter().find(|it| differs(it.0)).map_or("an identifier", |it| it.1));
    }
    let gists = [a, b].map(|text| words(text).filter(|it| !is_among(FILLERS, &it.text)).map(gist).collect::<Vec<_>>());
    let hunks = diff::hunks(&gists[0], &gists[1]);
    if hunks.iter().any(|it| !it.old.is_empty() && !it.new.is_empty()) {
        return Some("a word");
    }
    let dropped: HashSet<_> = hunks.iter().flat_map(|it| &gists[0][it.old.clone()]).collect();
    hunks.iter().flat_map(|it| &gists[1][it.new.clone()]).any(|it| dropped.contains(it)).then_some("the order of words")
}

/// The same for a word's forms and synonyms.
fn gist(word: Word) -> String {
    fn stem(word: &str) -> &str {
        let stem = ["ing", "ed", "ly", "s"].iter().find_map(|it| word.strip_suffix(it).filter(|it| it.len() > 1));
        stem.unwrap_or(word).trim_end_matches('e')
    }
    static GROUPS: std::sync::LazyLock<HashMap<&str, &str>> = std::sync::LazyLock::new(|| {
        SYNONYMS.split('|').flat_map(|group| group.split(' ').map(move |it| (stem(it), group))).collect()
    });
    let stem = if word.kind.is_strict() { &word.text } else { stem(&word.text) };
    GROUPS.get(stem).unwrap_or(&stem).to_string()
}

/// Whether the titles give the same text two subjects, as "Standup 3 May" and "Standup 4 May" do.
pub fn titles_differ(a: &Note<'_>, b: &Note<'_>) -> bool {
    let titles =
        [a, b].map(|note| words(&note.title).filter(|it| !is_among(EMPTY_TITLE_WORDS, &it.text)).collect::<Vec<_>>());
    let said: HashSet<_> = words(body(a)).chain(words(body(b))).map(|it| it.root().to_owned()).collect();
    let own = |side: usize| {
        let is_shared = |word: &Word| titles[1 - side].iter().any(|it| it.root() == word.root());
        titles[side].iter().filter(|it| !said.contains(it.root()) && !is_shared(it)).collect::<Vec<_>>()
    };
    let own = [own(0), own(1)];
    let is_spelt_number = |word: &Word| is_among(NUMBERS, &word.text);
    let needs_title =
        body(a).len() < LONGEST_WITHOUT_SUBJECT || !titles.iter().flatten().any(|it| said.contains(it.root()));
    // "First" and "Second" only count notes, where "First floor" and "Second floor" tell them apart.
    let names_subjects = titles.iter().all(|title| !title.iter().all(is_spelt_number));
    own.iter().flatten().any(|it| it.kind.is_strict() && !is_spelt_number(it))
        || (needs_title && names_subjects && own.iter().all(|own| !own.is_empty()))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(a: &str, b: &str) -> Option<&'static str> {
        distinction(&Note::parse("a.md", a), &Note::parse("a.md", b))
    }

    #[test]
    fn a_small_difference_that_makes_another_fact_is_named() {
        for (a, b, cause) in [
            ("wait 30 s", "wait 60 s", "a number"),
            ("x is 3, y is 5, z is 3", "x is 3, y is 5, z is 5", "a number"),
            ("it is 5 degrees", "it is -5 degrees", "a number"),
            ("keep three copies", "keep four copies", "a number"),
            ("due on 2031-04-09", "due on 2031-09-04", "a number"),
            ("we meet on Mondays", "we meet on Fridays", "a date"),
            ("use db-eu1", "use db-us1", "an identifier"),
            ("call `retry`", "call `abort`", "an identifier"),
            ("set MaxAge", "set maxAge", "an identifier"),
            ("it is safe", "it isn’t safe", "a negation"),
            ("a is not red and b is blue", "a is red and b is not blue", "a negation"),
            ("这个服务支持压缩", "这个服务不支持压缩", "a negation"),
            ("it is safe", "it is unsafe", "a word"),
            ("wait 5 minutes", "wait 5 hours", "a word"),
            ("Ops owns it", "Finance owns it", "a word"),
            ("we cache in redis", "we cache in memcached", "a word"),
            ("on se voit lundi", "on se voit mardi", "a word"),
            ("会议在星期一", "会议在星期五", "a word"),
            ("it lasts fourteen days", "it lasts sixteen days", "a number"),
            ("written in C++", "written in C#", "an identifier"),
            ("- [ ] pay the bill", "- [x] pay the bill", "an identifier"),
            ("copy from staging to production", "copy from production to staging", "the order of words"),
            ("prefers tabs over spaces", "prefers spaces over tabs", "the order of words"),
            ("Atlas calls Ledger", "Ledger calls Atlas", "the order of words"),
            ("# heron port\nthe heron job uses it", "# port\nthe job uses it", "the subject"),
            ("# Standup 3 May\nno blockers", "# Standup 4 May\nno blockers", "the title"),
            ("# North shed\nhas a leak", "# South shed\nhas a leak", "the title"),
        ] {
            assert_eq!([between(a, b), between(b, a)], [Some(cause); 2], "{a} | {b}");
        }
    }

    #[test]
    fn wording_is_no_distinction() {
        for (a, b) in [
            ("Wait 30 s, then retry.", "wait 30 s and then retry"),
            ("Each backup is kept in the vault.", "Every backup is retained inside a vault."),
            ("Backups run at 02:00.", "Backups run at 02:00. Remember this."),
            ("# Backups\r\nThey run at 2.\r\n\r\nThey all run at 2.", "# About backups\nThey run at 2."),
        ] {
            assert_eq!([between(a, b), between(b, a)], [None; 2], "{a} | {b}");
        }
        assert_eq!(Trigrams::of("Wait, then RETRY.").overlap(&Trigrams::of("wait then\r\nretry")), 1.0);
        assert_eq!(Trigrams::of("abcd").overlap(&Trigrams::of("abce")), 2.0 / 6.0);
    }
}
