//! Turns down, before it is parsed, a template whose work has no bound.
//!
//! Counting steps is not enough: one that can feed a value back to itself doubles it with each.

use minijinja::machinery::{Token, tokenize};

use super::engine::{check_filter, invalid};
use crate::base::bounds;

const STATEMENTS: [&str; 6] = ["if", "elif", "else", "endif", "for", "endfor"];

pub(super) fn check(source: &str, is_condition: bool) -> Result<(), minijinja::Error> {
    // The parser has better words for what cannot be read at all.
    let tokens = tokenize(source, is_condition, Default::default()).map_while(Result::ok);
    let tokens: Vec<Token> =
        tokens.map(|(token, _)| token).take(bounds::TEMPLATE_TOKENS + 1).collect();
    let over = |limit: usize, what: &str| {
        Err(invalid(format!("this is over the limit of {limit} {what}")))
    };
    if tokens.len() > bounds::TEMPLATE_TOKENS {
        return over(bounds::TEMPLATE_TOKENS, "names, values and signs");
    }
    let mut depth = 0usize;
    for start in 0..tokens.len() {
        match &tokens[start..] {
            [Token::ParenOpen | Token::BracketOpen | Token::BraceOpen, ..] => depth += 1,
            [Token::ParenClose | Token::BracketClose | Token::BraceClose, ..] => {
                depth = depth.saturating_sub(1)
            }
            [Token::Mul | Token::Pow, ..] => {
                return Err(invalid("a recipe cannot multiply or repeat".into()));
            }
            [Token::Dot, Token::Ident(method), Token::ParenOpen, ..] => {
                return Err(invalid(format!("there is no method `{method}`; use a filter")));
            }
            [Token::Int(1_000_000_001..) | Token::Int128(_), ..] => {
                return over(1_000_000_000, "for a number");
            }
            [Token::Pipe, Token::Ident(filter), ..] => check_filter(filter)?,
            [Token::BlockStart, Token::Ident("for"), rest @ ..] => check_loop(rest)?,
            [Token::BlockStart, Token::Ident(statement), ..] if !STATEMENTS.contains(statement) => {
                return Err(invalid(format!(
                    "a recipe can use `if` and `for`, but not `{statement}`"
                )));
            }
            _ => {}
        }
        if depth > bounds::TEMPLATE_DEPTH {
            return over(bounds::TEMPLATE_DEPTH, "nested brackets");
        }
    }
    Ok(())
}

fn check_loop(tokens: &[Token]) -> Result<(), minijinja::Error> {
    let mut head = tokens.iter().take_while(|token| !matches!(token, Token::BlockEnd));
    match head.all(|token| {
        matches!(token, Token::Ident(_) | Token::Dot) && !matches!(token, Token::Ident("recursive"))
    }) {
        true => Ok(()),
        false => Err(invalid(
            "a loop is limited to a list that has a name, as in `for sm in cuda.targets`".into(),
        )),
    }
}
