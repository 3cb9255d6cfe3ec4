//! Works out which plain texts every match of a regular expression must hold.
//!
//! Searching for those is many times cheaper than compiling and running the expression.

use std::cmp::Reverse;
use std::iter::Peekable;
use std::str::Chars;

/// Lower-case texts, of which a match holds at least one.
pub type Choice = Vec<String>;

/// Choices that every match satisfies. The one with the longest texts, and so the rarest
/// in healthy logs, comes first.
pub fn required(pattern: &str) -> Vec<Choice> {
    alternatives(&mut pattern.chars().peekable())
}

/// Reads up to and including the closing bracket.
fn alternatives(pattern: &mut Peekable<Chars>) -> Vec<Choice> {
    let mut branches = vec![sequence(pattern)];
    while pattern.next() == Some('|') {
        branches.push(sequence(pattern));
    }
    if branches.len() == 1 {
        return branches.concat();
    }
    let best_of_each: Option<Vec<_>> =
        branches.iter().map(|branch| branch.first().cloned()).collect();
    best_of_each.map(|choices| choices.concat()).into_iter().collect()
}

fn sequence(pattern: &mut Peekable<Chars>) -> Vec<Choice> {
    let mut choices = Vec::new();
    let mut run = String::new();
    while let Some(found) = pattern.next_if(|found| !matches!(found, '|' | ')')) {
        let mut group = Vec::new();
        let literal = match found {
            '\\' => pattern.next().filter(char::is_ascii_punctuation),
            '(' => {
                if pattern.next_if_eq(&'?').is_some() {
                    // A name or flags; the bracket of a bare `(?s)` is left to close it.
                    while pattern
                        .next_if(|&mark| mark != ')')
                        .is_some_and(|mark| !matches!(mark, ':' | '>'))
                    {}
                }
                group = alternatives(pattern);
                None
            }
            '[' | '{' => {
                while let Some(member) =
                    pattern.next().filter(|member| !matches!(member, ']' | '}'))
                {
                    if member == '\\' {
                        pattern.next();
                    }
                }
                None
            }
            // A log may spell a quote in other ways.
            '.' | '?' | '*' | '+' | '^' | '$' | '"' => None,
            plain => Some(plain),
        };
        let optional = matches!(pattern.peek(), Some('?' | '*' | '{'));
        match literal {
            Some(literal) if !optional => run.push(literal.to_ascii_lowercase()),
            _ => choices.push(vec![std::mem::take(&mut run).trim().to_owned()]),
        }
        if !optional {
            choices.extend(group);
        }
    }
    choices.push(vec![run.trim().to_owned()]);
    choices.retain(|choice: &Choice| choice.iter().all(|text| !text.is_empty()));
    choices.sort_by_key(|choice| Reverse(choice.iter().map(String::len).min()));
    choices
}
