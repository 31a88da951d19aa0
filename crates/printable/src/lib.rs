//! Makes text from a file, a log or a server safe to show on a terminal or in a log line.

/// How much of a stranger's text an error message quotes.
const EXCERPT_CHARACTERS: usize = 1000;

/// Escapes the characters that steer a terminal, break a line, or reorder the text around them.
///
/// The escapes are JSON's, so a JSON document on one line keeps its meaning.
pub fn escape(text: &str) -> String {
    escape_where(text, misleads)
}

/// Escapes all but printable ASCII, for auditors. No character can then hide in a log's entry, or
/// pass for another that looks like it.
pub fn ascii(text: &str) -> String {
    escape_where(text, |character| !matches!(character, ' '..='~'))
}

/// Escapes the start of a text, for a message that quotes it. An ellipsis marks a cut.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARACTERS) {
        Some((end, _)) => escape(&text[..end]) + "…",
        None => escape(text),
    }
}

fn escape_where(text: &str, is_unsafe: fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => shown += "\\n",
            '\r' => shown += "\\r",
            '\t' => shown += "\\t",
            _ if is_unsafe(character) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    shown += &format!("\\u{unit:04x}");
                }
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Control characters, the line and paragraph separators, and Unicode's `Bidi_Control` property.
fn misleads(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_and_bidirectional_overrides_are_escaped() {
        assert_eq!(escape("a\x1b[2J\u{9b}\r\n"), r"a\u001b[2J\u009b\r\n");
        assert_eq!(escape("\u{202e}gnp.exe\u{2066}\u{200f}"), r"\u202egnp.exe\u2066\u200f");
    }

    #[test]
    fn other_text_is_left_as_it_is() {
        let text = "Zoë, 東京, שלום, 👩‍🔬 and C:\\data";
        assert_eq!(escape(text), text);
        assert_eq!(excerpt(text), text);
    }

    #[test]
    fn auditors_see_look_alike_and_invisible_characters() {
        assert_eq!(ascii("r\u{43e}ot\u{200b} 🔑\n~"), r"r\u043eot\u200b \ud83d\udd11\n~");
    }

    #[test]
    fn an_excerpt_is_cut_between_characters() {
        let fits = "é".repeat(EXCERPT_CHARACTERS);
        assert_eq!(excerpt(&fits), fits);
        assert_eq!(excerpt(&format!("{fits}é")), format!("{fits}…"));
    }
}
