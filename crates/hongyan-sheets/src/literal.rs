//! What a spreadsheet does to text in a CSV file, and the apostrophe that keeps it from doing so.

/// Excel shows a longer number as `1.38E+11`, and saves it that way.
const MOST_DIGITS_SHOWN: usize = 11;

/// Whether a spreadsheet would run this text or change its digits. Text that only looks marked
/// needs a mark too, so that taking one off always gives back what was written.
pub(crate) fn needs_mark(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let bare = text.trim();
    let is_numeric = || bare.starts_with(|c: char| c.is_ascii_digit()) && bare.parse::<f64>().is_ok();
    let is_padded = bare.starts_with('0') && bare.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
    text.starts_with(['\t', '\r', '\n'])
        || bare.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || (bare.len() > MOST_DIGITS_SHOWN || is_padded || bare.contains(['e', 'E'])) && is_numeric()
}

/// Takes off our mark, or the `="…"` that other programs use for the same purpose.
pub(crate) fn unmarked(cell: &str) -> &str {
    let marked = cell.strip_prefix('\'').filter(|text| needs_mark(text));
    marked.or_else(|| cell.strip_prefix("=\"")?.strip_suffix('"')).unwrap_or(cell)
}

/// Such as `1.38E+10`, or `1,38E+10` where the comma is the decimal mark.
pub fn is_scientific(cell: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    cell.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| match mantissa.split_once(['.', ',']) {
        Some((whole, rest)) => is_digits(whole) && is_digits(rest) && is_digits(exponent.trim_start_matches('+')),
        // Without either sign it may be a hexadecimal id.
        None => is_digits(mantissa) && exponent.strip_prefix('+').is_some_and(is_digits),
    })
}
