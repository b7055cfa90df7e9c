//! How columns are named: by header, by letter or by number.

use crate::sheet::Row;

const MOST_LISTED: usize = 30;
const LONGEST_SHOWN: usize = 40;

/// The form in which names are compared: without case, width, spaces, and the marks that forms add.
pub fn fold(name: &str) -> String {
    let narrow = |c: char| match c {
        '！'..='～' => char::from((c as u32 - '！' as u32) as u8 + b'!'),
        _ => c,
    };
    let counts = |c: &char| !c.is_whitespace() && !matches!(c, '_' | '-' | '*' | ':' | '.');
    name.chars().map(narrow).filter(counts).flat_map(char::to_lowercase).collect()
}

/// Folded, and without a remark in brackets: `手机号（必填）` is `手机号`.
pub(crate) fn stem(header: &str) -> String {
    let mut folded = fold(header);
    folded.truncate(folded.find('(').unwrap_or(folded.len()));
    folded
}

/// The columns with this header. One that is spelled exactly so is preferred.
pub(crate) fn headed(header: &Row, name: &str) -> Vec<usize> {
    let folded = fold(name);
    let tests: [&dyn Fn(&str) -> bool; 3] =
        [&|cell| cell == name, &|cell| fold(cell) == folded, &|cell| stem(cell) == folded];
    let passing = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
        header.cells().enumerate().filter(|(_, cell)| !cell.is_empty() && test(cell)).map(|(at, _)| at).collect()
    };
    tests.into_iter().map(passing).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The column, from 0, that `2` or `B` stands for, if the rows reach so far.
pub(crate) fn position(name: &str, rows: &[Row]) -> Option<usize> {
    let is_letters = name.len() <= 2 && name.bytes().all(|byte| byte.is_ascii_uppercase());
    let lettered = || name.bytes().fold(0, |sum, byte| sum * 26 + usize::from(byte - b'A') + 1);
    let column = if is_letters { lettered() } else { name.parse().ok()? }.checked_sub(1)?;
    rows.iter().any(|row| column < row.width()).then_some(column)
}

fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    format!("{}{last}", (column / 26).checked_sub(1).map(letters).unwrap_or_default())
}

fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(LONGEST_SHOWN).collect::<String>())
}

/// Such as `column B ("mobile")`.
pub(crate) fn describe(header: Option<&Row>, column: usize) -> String {
    let name = header.map(|row| row.cell(column)).filter(|name| !name.is_empty());
    format!("column {}{}", letters(column), name.map(|name| format!(" ({})", shown(name))).unwrap_or_default())
}

pub(crate) fn list(header: Option<&Row>) -> String {
    let Some(header) = header else { return "there is no header row, so columns go by letter or number".into() };
    let names: Vec<_> = header.cells().filter(|cell| !cell.is_empty()).take(MOST_LISTED).map(shown).collect();
    format!("the headers are {}", names.join(", "))
}
