//! What the keyword index and the model get to read of each passage.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::wording::push_words;
use super::{Note, Passage, names, sections};

/// How much of the front matter the model reads.
const LONGEST_SUMMARY: usize = 400;
const LONGEST_SAMPLE: usize = 600;
/// Neighbouring passages share a reading only up to this many bytes.
const LONGEST_SHARED: usize = 700;
/// A heading under this many different parents is a label in a form, like "Parameters", and not a subject.
const PARENTS_OF_A_LABEL: usize = 3;

/// The text that one vector is made from, and how many passages in a row it stands for.
#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub prose: String,
    pub passages: usize,
}

impl Note<'_> {
    /// What the keyword index holds for a passage: its context, then its text. No phrase spans the two.
    pub fn keywords(&self, passage: &Passage, is_first: bool) -> [String; 2] {
        let context = self.context(passage);
        let has_stem = context.iter().any(|name| name.eq_ignore_ascii_case(&self.stem));
        let mut context = context.join("\n");
        if !has_stem {
            context.extend(["\n", &self.stem]);
        }
        if is_first {
            let is_new = |(key, _): &(String, String)| !key.eq_ignore_ascii_case("title");
            for (_, value) in self.fields.flattened().into_iter().filter(is_new) {
                context.extend(["\n", &value]);
            }
        }
        let mut text = String::with_capacity(passage.range.len());
        self.mask.push_keywords(self.text, self.content(passage), &mut text);
        [context, text]
    }

    /// What the model reads: title, headings and prose, and in the first passage the note's summary.
    ///
    /// A section that is only a part of its parent's subject is read together with the passages before it. That
    /// says more than its few words alone, and spares the model the same title again.
    pub fn readings(&self, passages: &[Passage]) -> Vec<Reading> {
        let labels = self.labels();
        let mut readings: Vec<Reading> = Vec::with_capacity(passages.len());
        // The sections that share the last reading, and their headings.
        let (mut shared, mut headings) = (Vec::<usize>::new(), HashSet::new());
        let mut own = String::new();
        for passage in passages {
            own.clear();
            self.mask.push_prose(self.text, self.content(passage), &mut own);
            let section = &self.sections[passage.section];
            let is_kin =
                |&first: &usize| section.parent == Some(first) || section.parent == self.sections[first].parent;
            let is_continued = shared.last() == Some(&passage.section);
            let is_repeat = !is_continued && headings.contains(&section.heading);
            let is_part =
                labels.contains(section.heading.as_str()) || (own.is_empty() && !section.heading.contains(' '));
            let joins =
                (is_continued && own.is_empty()) || (is_part && !is_repeat && shared.first().is_some_and(is_kin));
            match readings
                .last_mut()
                .filter(|last| joins && (own.is_empty() || last.prose.len() + own.len() <= LONGEST_SHARED))
            {
                Some(last) => {
                    if !is_continued && !labels.contains(section.heading.as_str()) {
                        push_words(&section.heading, &mut last.prose);
                    }
                    last.prose.push_str(&own);
                    last.passages += 1;
                }
                None => {
                    (shared, headings) = Default::default();
                    readings.push(Reading { prose: self.preamble(passage, readings.is_empty()) + &own, passages: 1 });
                }
            }
            shared.push(passage.section);
            headings.insert(&section.heading);
        }
        readings
    }

    /// A few hundred bytes of prose from the start, the middle and the end, to tell the language by.
    pub fn sample(&self, passages: &[Passage]) -> String {
        let picked = passages.iter().step_by(passages.len().div_ceil(3).max(1));
        let (mut sample, share) = (String::new(), LONGEST_SAMPLE / picked.len().max(1));
        for passage in picked {
            let start = sample.len();
            self.mask.push_prose(self.text, passage.range.clone(), &mut sample);
            sample.truncate(sample.floor_char_boundary(start + share));
            sample.push(' ');
        }
        sample
    }

    fn labels(&self) -> HashSet<&str> {
        let mut parents: HashMap<&str, HashSet<Option<usize>>> = HashMap::new();
        for section in self.sections.iter().filter(|it| it.qualifier != sections::Qualifier::Parents(0)) {
            parents.entry(&section.heading).or_default().insert(section.parent);
        }
        parents.into_iter().filter(|it| it.1.len() >= PARENTS_OF_A_LABEL).map(|it| it.0).collect()
    }

    fn preamble(&self, passage: &Passage, is_first: bool) -> String {
        let mut prose = String::with_capacity(passage.range.len() + 100);
        for name in self.context(passage) {
            push_words(name, &mut prose);
            prose.pop();
            prose.push_str(". ");
        }
        if is_first {
            let summary = if self.text[self.body_start..].trim().is_empty() {
                self.fields.flattened().into_iter().map(|(key, value)| format!("{key} {value}")).collect()
            } else {
                [self.fields.aliases(), self.fields.description().into_iter().collect()].concat()
            };
            push_words(&names::shorten(&summary.join(". "), LONGEST_SUMMARY), &mut prose);
        }
        prose
    }

    /// The note's subject, then the headings above the passage.
    fn context(&self, passage: &Passage) -> Vec<&str> {
        // A note whose first heading is "## Ingredients" is not about ingredients, and its file name says what is.
        let first = self.sections.iter().find(|it| it.level > 0);
        let is_misnamed =
            first.is_some_and(|it| it.level > 1 && it.heading == self.title) && self.fields.get("title").is_none();
        let subject = if is_misnamed { &self.stem } else { &self.title };
        let mut context = sections::trail(&self.sections, passage.section);
        if context.first().is_none_or(|first| !first.eq_ignore_ascii_case(subject)) {
            context.insert(0, subject);
        }
        context
    }

    /// The passage without its heading's line, which the context already gives.
    fn content(&self, passage: &Passage) -> Range<usize> {
        let section = &self.sections[passage.section];
        // A shortened heading has more words than the context shows.
        let start = if section.heading.ends_with('…') { section.range.start } else { section.content_start };
        start.clamp(passage.range.start, passage.range.end)..passage.range.end
    }
}
