//! Printing what others wrote, without letting it steer the terminal.

use std::io::{self, Write};

fn is_steering(c: char) -> bool {
    // The two ranges reverse the direction of what follows.
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// On one line, with control characters written out.
pub(crate) fn harmless(text: &str) -> String {
    let shown = |c: char| if is_steering(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(shown).collect()
}

/// The same JSON value, on one line.
pub(crate) fn harmless_json(json: &str) -> String {
    let shown = |c: char| match c {
        // In valid JSON these are raw only between values, and the others only inside strings.
        '\n' | '\r' | '\t' => " ".into(),
        _ if is_steering(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    json.chars().map(shown).collect()
}

/// Prints a line. That nobody reads it, as behind `| head`, is no fault.
pub(crate) fn say(line: impl std::fmt::Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    const TEXT: &str = "鸿\u{1b}[2J\n\u{9b}\u{202e}雁";

    #[test]
    fn control_characters_are_written_out() {
        assert_eq!(harmless(TEXT), r"鸿\u{1b}[2J\n\u{9b}\u{202e}雁");
    }

    #[test]
    fn json_loses_its_control_characters_and_keeps_its_meaning() {
        let value = json!({"text": TEXT});
        let shown = harmless_json(&format!("{value:#}"));
        assert!(!shown.contains(is_steering));
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
    }
}
