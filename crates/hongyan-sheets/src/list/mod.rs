//! A list of phone numbers, with the values of a text's variables beside each.

mod layout;
mod number;

pub use number::read_number;

use crate::sheet::{Count, Row, each_sheet};
use crate::{Error, Place};
use hongyan_core::number::{Number, Region};
use layout::Layout;
use std::fs::File;

/// What a formula that failed leaves in its cell.
const FORMULA_ERRORS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"];

pub struct Wanted<'a> {
    pub region: Option<Region>,
    /// Of the numbers: a header, a letter, or a number from 1.
    pub column: Option<&'a str>,
    /// Each is the header of a column, or else its capital letter or its number.
    pub variables: &'a [&'a str],
}

pub struct Entry<'a> {
    /// Empty for a text file.
    pub sheet: &'a str,
    /// From 1, as a spreadsheet shows it: blank rows count, and a line break within a cell does not.
    pub row: u32,
    /// The number's cell.
    pub written: &'a str,
    /// Or why the row is rejected.
    pub number: Result<Number, String>,
    /// In the order of the variables, trimmed.
    pub values: &'a [String],
}

/// Calls `each` for every row but titles, headers and blank ones. An error may come after some entries.
pub fn read_list<E: From<Error>>(
    file: File,
    wanted: &Wanted,
    mut each: impl FnMut(Entry) -> Result<(), E>,
) -> Result<(), E> {
    let mut values = vec![String::new(); wanted.variables.len()];
    let mut enter = |sheet: &str, layout: &Layout, row: &Row| {
        if layout.repeats_header(row) {
            return Ok(());
        }
        for (value, &column) in values.iter_mut().zip(&layout.variables) {
            row.cell(column).clone_into(value);
        }
        let written = row.cell(layout.column);
        let number = read_number(written, wanted.region)
            .and_then(|number| flaw(row, layout, sheet.is_empty(), wanted).map_or(Ok(number), Err));
        each(Entry { sheet, row: row.number, written, number, values: &values })
    };
    let (mut count, mut has_read, mut doubtful) = (Count::default(), false, None);
    each_sheet(file, wanted.region, |sheet| -> Result<(), E> {
        let name = sheet.name;
        let has_numbers = sheet.head.iter().flat_map(Row::cells).any(|cell| number::is_meant(cell, wanted.region));
        let has_bad_numbers =
            |layout: &Layout| sheet.head.iter().any(|row| number::is_near_miss(row.cell(layout.column)));
        match Layout::find(name, &sheet.head, wanted) {
            Ok(layout) if has_numbers || layout.is_named && (!sheet.is_short || has_bad_numbers(&layout)) => {
                has_read = true;
                sheet.rows(layout.start, &mut count, |row| enter(name, &layout, row))
            }
            Err(error) if has_numbers => Err(error.into()),
            found if sheet.is_short => {
                if !matches!(doubtful, Some((_, _, Ok(_)))) && !sheet.head.is_empty() {
                    doubtful = Some((name.to_owned(), sheet.head, found));
                }
                Ok(())
            }
            // It is passed over only if that leaves nobody out.
            _ => sheet.rows(0, &mut count, |row| match row.cells().any(|it| read_number(it, wanted.region).is_ok()) {
                true => Err(Error::LateNumbers(Place::new(name, row.number)).into()),
                false => Ok(()),
            }),
        }
    })?;
    if has_read {
        return Ok(());
    }
    if count.is_started() {
        return Err(Error::NoNumbers.into());
    }
    // With no good number anywhere, the reason for each row helps more than one for the file.
    let (name, rows, layout) = doubtful.ok_or(Error::Empty)?;
    let layout = layout?;
    rows[layout.start..].iter().try_for_each(|row| enter(&name, &layout, row))
}

/// Why a row with a good number must not be sent all the same.
fn flaw(row: &Row, layout: &Layout, is_text: bool, wanted: &Wanted) -> Option<String> {
    if is_text && row.width() > layout.width {
        if row.cells().skip(layout.width).any(|cell| read_number(cell, wanted.region).is_ok()) {
            return Some("the row has a further number after its last column; put each on a row of its own".into());
        }
        if layout.header.is_some() && !layout.variables.is_empty() {
            return Some(
                "the row has more cells than the header; put quotation marks round a value that holds the separator"
                    .into(),
            );
        }
    }
    wanted.variables.iter().zip(&layout.variables).find_map(|(name, &column)| match row.cell(column) {
        cell if cell.contains('\u{fffd}') => Some(format!("{name} has unreadable characters; save the file in UTF-8")),
        cell if FORMULA_ERRORS.contains(&cell) => Some(format!("{name} is {cell}; mend the formula in that cell")),
        _ => None,
    })
}
