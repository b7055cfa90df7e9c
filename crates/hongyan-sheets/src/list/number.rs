//! Phone numbers in cells.

use crate::is_scientific;
use hongyan_core::number::{Number, Region};

const SHORTEST: usize = 7;

/// Reads a cell, after what spreadsheets and scripts do to numbers. Fails with the reason, for people.
pub fn read_number(cell: &str, region: Option<Region>) -> Result<Number, String> {
    let cell = cell.trim_start_matches(['\'', '`']);
    if cell.is_empty() {
        return Err("the row has no number".into());
    }
    match whole_number(cell) {
        None if is_scientific(cell) => {
            Err("a spreadsheet has rounded this number; format the column as text and enter it again".into())
        }
        whole => Number::parse(whole.as_deref().unwrap_or(cell), region).map_err(|error| error.to_string()),
    }
}

/// The digits of `13800000001.0`, `13,800,000,001` or `1.3800000001E+10`: a quantity with none of them lost.
fn whole_number(cell: &str) -> Option<String> {
    let (first, rest) = cell.split_once(['.', ','])?;
    let whole = if is_scientific(cell) {
        let (fraction, exponent) = rest.split_once(['e', 'E'])?;
        (exponent.parse() == Ok(fraction.len())).then(|| format!("{first}{fraction}"))?
    } else if matches!(rest, "0" | "00") {
        first.into()
    } else {
        (first.len() <= 3 && rest.split(',').all(|group| group.len() == 3)).then(|| cell.replace(',', ""))?
    };
    (whole.len() >= SHORTEST && whole.bytes().all(|byte| byte.is_ascii_digit())).then_some(whole)
}

fn digits(cell: &str) -> usize {
    cell.chars().filter(|c| matches!(c, '0'..='9' | '０'..='９')).count()
}

/// Whether the cell holds a phone number, or did until it was rounded, or would with a region.
pub(super) fn is_meant(cell: &str, region: Option<Region>) -> bool {
    is_scientific(cell)
        || digits(cell) >= SHORTEST
            && !is_date(cell)
            && (read_number(cell, region).is_ok() || region.is_none() && digits(cell) >= 10 && is_attempt(cell))
}

/// Whether the cell is more like a mistyped number than like a title.
pub(super) fn is_attempt(cell: &str) -> bool {
    let letters = cell.chars().filter(|c| c.is_alphabetic()).count();
    digits(cell) > 3 * letters && !is_date(cell) && !cell.contains(['年', '月'])
}

fn is_date(cell: &str) -> bool {
    let day = cell.split([' ', 'T']).next().unwrap_or(cell);
    let lengths: Vec<_> = day.split(['-', '/', '.']).map(str::len).take(4).collect();
    matches!(lengths[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 4]) && day.len() == digits(day) + 2
}

/// Whether the cell is about as long as a number, and much like one.
pub(super) fn is_near_miss(cell: &str) -> bool {
    digits(cell) >= SHORTEST && is_attempt(cell)
}
