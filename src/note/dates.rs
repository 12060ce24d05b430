//! Dates as people spell them. One that can be read in two ways is never guessed at.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

pub const AMBIGUOUS: &str = "whose day and month can be read in two ways; write it as 2031-04-09";

const LONGEST_DAY: usize = 40;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Which number comes first in a date that ends with its year.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// The day that `text` names, whatever time follows it.
pub fn parse(text: &str) -> Option<Date> {
    let day = split(text).0;
    match [Order::DayFirst, Order::MonthFirst].map(|order| parse_day(day, order)) {
        [Some(one), Some(other)] => (one == other).then_some(one),
        [one, other] => one.or(other),
    }
}

/// Tells whether `text` is a date such as 04/09/2031.
pub fn is_ambiguous(text: &str) -> bool {
    let day = split(text).0;
    let has_short_year = day.split('/').map(|it| (1..=2).contains(&it.len()) && number(it).is_some()).eq([true; 3]);
    (has_short_year && day.len() == 8) || (parse_day(day, Order::DayFirst).is_some() && parse(text).is_none())
}

/// The time after the day, as `HH:MM` and whatever follows, so that its order is that of text.
pub fn time(text: &str) -> Option<String> {
    let time = split(text).1.to_ascii_lowercase();
    let (hour, rest) = time.split_once(':').unwrap_or((&time, ""));
    let hour = number(hour)?;
    let (hour, rest) = match rest.strip_suffix("am").map(|it| (0, it)).or(rest.strip_suffix("pm").map(|it| (12, it))) {
        Some((noon, rest)) => (hour % 12 + noon, rest.trim_end()),
        None => (hour, rest),
    };
    Some(format!("{hour:02}:{rest}"))
}

/// Reads a day with nothing after it.
pub fn parse_day(text: &str, order: Order) -> Option<Date> {
    if text.len() > LONGEST_DAY || !text.contains(|it: char| it.is_ascii_digit()) {
        return None;
    }
    let text = text.to_ascii_lowercase();
    let among = |names: &[&str], word: &str| names.iter().position(|it| word.len() >= 3 && it.starts_with(word));
    let is_filler = |word: &&str| ["", "of", "at"].contains(word) || among(&WEEKDAYS, word).is_some();
    let words: Vec<_> = text.split([' ', '-', '/', '.', ',', '年', '月', '日']).filter(|it| !is_filler(it)).collect();
    let named = |word: &str| among(&MONTHS, word).map(|at| at as i16 + 1);
    let (year, month, day) = match words[..] {
        [all] if all.len() == 8 && all.is_ascii() => (&all[..4], number(&all[4..6])?, &all[6..]),
        [year, month, day] if year.len() == 4 && number(year).is_some() => (year, named(month).or(number(month))?, day),
        [month, day, year] | [day, month, year] if let Some(month) = named(month) => (year, month, day),
        [day, month, year] if order == Order::DayFirst => (year, number(month)?, day),
        [month, day, year] => (year, number(month)?, day),
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|it| day.strip_suffix(it)).unwrap_or(day);
    Date::new(number(year).filter(|_| year.len() == 4)?, month.try_into().ok()?, number(day)?.try_into().ok()?).ok()
}

/// Into the day and what follows it. A link to a daily note stands for its day.
fn split(text: &str) -> (&str, &str) {
    let text = text.trim();
    let text = text.strip_prefix("[[").and_then(|it| it.strip_suffix("]]")).unwrap_or(text);
    let is_numeric = |day: &str| day.len() >= 8 && day.bytes().all(|it| it.is_ascii_digit() || b"-/.".contains(&it));
    if let Some(split) = text.split_once(['T', 't', ' ']).filter(|it| is_numeric(it.0)) {
        return split;
    }
    let before_colon = text.split_once(':').map(|it| it.0.trim_end_matches(|it: char| it.is_ascii_digit()));
    text.split_at(before_colon.map_or(text.len(), str::len))
}

fn number(digits: &str) -> Option<i16> {
    digits.parse().ok().filter(|_| digits.bytes().all(|it| it.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clear_spelling_gives_the_same_day() {
        let spellings = "2031-04-19 | 2031/4/19 | 2031.04.19 | 20310419 | 2031-04-19T08:15 | 2031-04-19 08:15:00 | \
            19 April 2031 | Apr 19th, 2031 | 19-Apr-2031 | Sat, 19 Apr 2031 08:15:00 +0000 | 19.04.2031 | 4/19/2031 | \
            April 19, 2031 at 8:15 PM | 2031年4月19日 | [[2031-04-19]] | 2031-04-19 Saturday | 19th of april 2031";
        for text in spellings.split(" | ") {
            assert_eq!((parse(text), is_ambiguous(text)), (Some(jiff::civil::date(2031, 4, 19)), false), "{text}");
        }
        assert_eq!([time("4/19/2031 8:15 PM"), time("2031-04-19")], [Some("20:15".into()), None]);
    }

    #[test]
    fn what_can_be_read_in_two_ways_or_none_is_not_read() {
        for (text, is_date) in [
            ("04/09/2031", true),
            ("4.9.2031 10:00", true),
            ("04/09/31", true),
            ("2031-02-30", false),
            ("1.2.3", false),
        ] {
            assert_eq!((parse(text), is_ambiguous(text)), (None, is_date), "{text}");
        }
    }
}
