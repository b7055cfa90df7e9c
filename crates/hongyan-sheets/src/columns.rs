//! A table whose columns are known by their usual headers, such as a provider's statement.

use crate::sheet::{Count, Row, Sheet, each_sheet};
use crate::{Error, fold, names};
use hongyan_core::number::Region;
use std::cmp::Reverse;
use std::fs::File;

/// Given as a column, it leaves that column unread.
const NONE: &str = "-";

pub struct Column<'a> {
    /// The option by which it is given.
    pub field: &'static str,
    /// A header, a letter, a number from 1, or `-` for none.
    pub given: Option<&'a str>,
    /// Headers to look for otherwise, in the form of [`fold`], the surest first.
    pub usual: &'a [&'a str],
    /// A sheet is read if it has one of the keys.
    pub is_key: bool,
}

pub struct Line<'a, const N: usize> {
    pub sheet: &'a str,
    pub row: u32,
    /// In the order of the columns. Empty also where the sheet lacks the column.
    pub cells: [&'a str; N],
}

/// Calls `each` for the rows below the header of each sheet that has a key.
pub fn read_columns<const N: usize, E: From<Error>>(
    file: File,
    region: Option<Region>,
    columns: &[Column; N],
    mut each: impl FnMut(Line<N>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut count, mut has_read, mut complaint) = (Count::default(), false, None);
    each_sheet(file, region, |sheet| -> Result<(), E> {
        let header = header(&sheet.head, columns);
        let header_row = header.map(|at| sheet.head[at].clone());
        let found = columns.each_ref().map(|column| column.find(&sheet, header_row.as_ref()));
        if !columns
            .iter()
            .zip(&found)
            .any(|(column, found)| column.is_key && !matches!(found, Ok(None) | Err(Error::NoColumn { .. })))
        {
            // Statements often begin with a sheet of totals.
            let missing = found.into_iter().find_map(Result::err);
            complaint.get_or_insert(missing.unwrap_or_else(|| no_key(&sheet, columns)));
            return Ok(());
        }
        let places = found.into_iter().collect::<Result<Vec<_>, _>>()?;
        let has_digits = |cell: &str| cell.contains(|c: char| c.is_ascii_digit());
        let is_data = |row: &Row| {
            places.iter().flatten().all(|&at| at < row.width())
                && places.iter().flatten().any(|&at| has_digits(row.cell(at)))
        };
        let start = header.map(|at| at + 1).or_else(|| sheet.head.iter().position(is_data)).unwrap_or(0);
        let name = sheet.name;
        has_read = true;
        sheet.rows(start, &mut count, |row| {
            if header_row.as_ref().is_some_and(|header| header.cells().eq(row.cells())) {
                return Ok(());
            }
            let cells = std::array::from_fn(|index| places[index].map_or("", |at| row.cell(at)));
            each(Line { sheet: name, row: row.number, cells })
        })
    })?;
    complaint.filter(|_| !has_read).map_or(Ok(()), |error| Err(error.into()))
}

/// The first of the rows that name the most columns.
fn header(rows: &[Row], columns: &[Column]) -> Option<usize> {
    let named = |at: usize| columns.iter().filter(|column| !column.headed(&rows[at]).is_empty()).count();
    let (count, Reverse(at)) = (0..rows.len()).map(|at| (named(at), Reverse(at))).max()?;
    (count > 0).then_some(at)
}

fn widest<'a>(sheet: &'a Sheet) -> Option<&'a Row> {
    sheet.head.iter().min_by_key(|row| Reverse(row.width()))
}

fn no_key(sheet: &Sheet, columns: &[Column]) -> Error {
    let keys: Vec<_> = columns.iter().filter(|it| it.is_key).map(|it| format!("`{}`", it.field)).collect();
    Error::NoKey(keys.join(" or "), names::list(widest(sheet)))
}

impl Column<'_> {
    fn given(&self) -> Option<&str> {
        self.given.map(str::trim).filter(|name| !name.is_empty())
    }

    fn headed(&self, header: &Row) -> Vec<usize> {
        match self.given() {
            Some(NONE) => Vec::new(),
            Some(name) => names::headed(header, name),
            None => {
                let stems: Vec<_> = header.cells().map(names::stem).collect();
                let with = |name: &&str| (0..stems.len()).filter(|&at| stems[at] == *name).collect::<Vec<_>>();
                self.usual.iter().map(with).find(|found| !found.is_empty()).unwrap_or_default()
            }
        }
    }

    fn find(&self, sheet: &Sheet, header: Option<&Row>) -> Result<Option<usize>, Error> {
        match (&header.map(|header| self.headed(header)).unwrap_or_default()[..], self.given()) {
            ([column], _) => Ok(Some(*column)),
            ([], None | Some(NONE)) => Ok(None),
            ([], Some(name)) => {
                names::position(&fold(name).to_uppercase(), &sheet.head).map(Some).ok_or_else(|| Error::NoColumn {
                    field: self.field,
                    sheet: sheet.name.into(),
                    name: name.into(),
                    found: names::list(header.or(widest(sheet))),
                })
            }
            ([first, second, ..], _) => Err(Error::Ambiguous {
                field: self.field,
                what: self.field,
                sheet: sheet.name.into(),
                first: names::describe(header, *first),
                second: names::describe(header, *second),
            }),
        }
    }
}
