//! Blocklists: plain domains, lines of hosts files and Adblock rules, in any mixture.

use std::net::IpAddr;

use super::{Text, delimiter};
use crate::cells::{Cells, Source};
use crate::{LeftOut, ReadError, Tally};

/// The options of an Adblock rule that leave it blocking all of its domain.
const WIDE_OPTIONS: [&str; 2] = ["important", "all"];

/// Gives one row for each domain.
pub(super) struct Domains {
    text: Text,
    parser: Parser,
    /// The current line's other names, last first.
    pending: Vec<String>,
    left_out: Tally,
}

#[derive(Default)]
pub(crate) struct Parser {
    /// The publisher's mark for comments, besides `#`.
    comment: Option<char>,
    /// Adblock syntax has been seen, so that a line which is no domain is a pattern and not a fault.
    is_filter_list: bool,
}

pub(crate) enum Entry<'a> {
    Comment,
    /// One name by itself. The rule for keys will say whether it is a domain.
    Plain(&'a str),
    /// The names of a hosts file's line, or the one of an Adblock rule.
    Names(Vec<&'a str>),
    LeftOut(LeftOut),
}

/// Whether these lines are a blocklist, and not a table whose keys are domains.
pub(super) fn recognises(sample: &[&str], comment: Option<char>) -> bool {
    let mut parser = Parser::new(comment);
    let plain = |entry| match entry {
        Entry::Comment => None,
        Entry::Plain(text) => Some(text),
        Entry::Names(_) | Entry::LeftOut(_) => Some(""),
    };
    let lines: Vec<&str> = sample.iter().filter_map(|line| plain(parser.parse(line))).collect();
    !delimiter::is_common(&lines) && !delimiter::is_common(&lines[..lines.len().min(1)])
}

/// Whether the first line is one name by itself, and so could be a header.
pub(super) fn starts_plainly(sample: &[&str]) -> bool {
    sample.first().is_some_and(|line| matches!(Parser::default().parse(line), Entry::Plain(_)))
}

impl Domains {
    pub(super) fn new(text: Text, comment: Option<char>) -> Self {
        let parser = Parser::new(comment);
        Self { text, parser, pending: Vec::new(), left_out: Tally::default() }
    }
}

impl Source for Domains {
    fn read(&mut self, row: &mut Cells) -> Result<bool, ReadError> {
        loop {
            if let Some(name) = self.pending.pop() {
                row.start(self.text.line.number);
                row.push(&name);
                return Ok(true);
            }
            if !self.text.advance()? {
                return Ok(false);
            }
            match self.parser.parse(&self.text.line.text) {
                Entry::Comment => {}
                Entry::Plain(name) => self.pending.push(name.to_owned()),
                Entry::Names(names) => self.pending.extend(names.into_iter().rev().map(Into::into)),
                Entry::LeftOut(cause) => self.left_out.add(cause, self.text.line.number),
            }
        }
    }

    fn left_out(&self) -> Tally {
        self.left_out.clone()
    }
}

impl Parser {
    pub(crate) fn new(comment: Option<char>) -> Self {
        Self { comment, is_filter_list: false }
    }

    pub(crate) fn parse<'a>(&mut self, line: &'a str) -> Entry<'a> {
        let line = line.trim();
        // A spreadsheet may quote the cells of its only column.
        let quoted = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let line = quoted.filter(|inside| !inside.contains('"')).unwrap_or(line);
        let is_heading = line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("[adblock"));
        if line.starts_with('!') || is_heading {
            self.is_filter_list = true;
            return Entry::Comment;
        }
        if self.is_element_rule(line) {
            return Entry::LeftOut(LeftOut::ElementRule);
        }
        let rule = self.without_comment(line);
        let mut words = rule.split('#').next().unwrap_or_default().split_whitespace();
        let Some(first) = words.next() else { return Entry::Comment };
        self.is_filter_list |= rule.starts_with("||") || rule.starts_with("@@");
        let is_alone = words.clone().next().is_none();
        match address(first) {
            Some(address) if !is_alone || address.is_unspecified() || address.is_loopback() => {
                hosts(words)
            }
            _ if rule.starts_with("@@") => Entry::LeftOut(LeftOut::Exception),
            _ if rule.starts_with("||") => anchored(&rule[2..]),
            _ if self.is_filter_list && is_pattern(rule) => Entry::LeftOut(LeftOut::PathRule),
            _ => Entry::Plain(rule.split('#').next().unwrap_or_default()),
        }
    }

    /// Whether it has a separator such as `##` or `#@#` directly after its domains, if any.
    fn is_element_rule(&self, line: &str) -> bool {
        let Some((domains, rest)) = line.split_once('#') else { return false };
        let selector = rest.trim_start_matches(['@', '?', '$', '%']).strip_prefix('#');
        selector.is_some_and(|selector| match domains {
            // Other lists draw headings with these marks.
            "" => self.is_filter_list && selector.trim_start_matches('#').starts_with(|c| c != ' '),
            _ => !domains.contains(char::is_whitespace),
        })
    }

    /// A comment starts the line, or follows white space.
    fn without_comment<'a>(&self, line: &'a str) -> &'a str {
        let mut marks = line.match_indices(|c| c == '#' || Some(c) == self.comment);
        let start = marks.find(|&(at, _)| at == 0 || line[..at].ends_with(char::is_whitespace));
        start.map_or(line, |(at, _)| line[..at].trim_end())
    }
}

/// The names after an address. Those without a dot are the machine's own, such as `ip6-loopback`.
fn hosts<'a>(names: impl Iterator<Item = &'a str>) -> Entry<'a> {
    let is_listed = |name: &&str| {
        let name = name.trim_end_matches('.');
        name.contains('.')
            && !name.to_ascii_lowercase().ends_with(".localdomain")
            && address(name).is_none()
    };
    let names: Vec<&str> = names.filter(is_listed).collect();
    if names.is_empty() { Entry::LeftOut(LeftOut::LocalHost) } else { Entry::Names(names) }
}

/// What follows the `||` of an Adblock rule.
fn anchored(rule: &str) -> Entry<'_> {
    let (pattern, options) = rule.split_once('$').unwrap_or((rule, ""));
    let ended = pattern.strip_suffix('^').or(pattern.strip_suffix("^|"));
    // With no `^`, a single label is only the start of a name.
    let name = ended.or(pattern.contains('.').then_some(pattern));
    // The anchor marks where a label starts, so `_dmarc` and `-x` are labels here.
    let name = name.filter(|name| is_name(name.trim_start_matches(['_', '-'])));
    let options = || options.split_terminator(',').map(str::trim);
    match name {
        _ if options().any(|option| option == "badfilter") => Entry::LeftOut(LeftOut::Exception),
        None => Entry::LeftOut(LeftOut::PathRule),
        Some(name) if options().all(|it| WIDE_OPTIONS.contains(&it)) => Entry::Names(vec![name]),
        Some(_) => Entry::LeftOut(LeftOut::NarrowedRule),
    }
}

/// Whether a filter list's line is a pattern for URLs. Several words are a fault even there, unless
/// they start as a path or a regular expression does, or have options.
fn is_pattern(rule: &str) -> bool {
    // A domain may end in the root's dot.
    let name = rule.strip_suffix('.').filter(|name| name.contains('.')).unwrap_or(rule);
    !is_name(name)
        && (rule.starts_with('/') || rule.contains('$') || !rule.contains(char::is_whitespace))
}

/// Whether it is shaped like a host's name, and not like a piece of a URL such as `-ad-banner.`.
fn is_name(text: &str) -> bool {
    let is_inner = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "-._".contains(c);
    let is_outer = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric();
    text.chars().all(is_inner) && text.starts_with(is_outer) && text.ends_with(is_outer)
}

fn address(word: &str) -> Option<IpAddr> {
    // Hosts files write 0.0.0.0 as `0` too, and an IPv6 address may name its interface after a `%`.
    if word == "0" { Some([0; 4].into()) } else { word.split('%').next()?.parse().ok() }
}
