//! The sheets of a workbook, cell by cell.

mod bounds;

use crate::sheet::{LARGEST_ROW, MOST_COLUMNS, Row, Sheet, Source};
use crate::{Error, Place};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx, XlsxError};
use std::borrow::Cow;
use std::fmt::Display;

/// A spreadsheet keeps 15 digits of a number.
const FIRST_INEXACT: f64 = 1e15;

pub(crate) fn each_sheet<E: From<Error>>(
    file: &std::fs::File,
    mut each: impl FnMut(Sheet) -> Result<(), E>,
) -> Result<(), E> {
    let allowance = bounds::Allowance::default();
    let mut workbook = Xlsx::new(bounds::checked(file, &allowance)?).map_err(broken)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    for name in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut reader = workbook.worksheet_cells_reader(&name).map_err(broken)?;
        let cells = std::iter::from_fn(|| reader.next_cell().transpose());
        each(Sheet::open(&name, &mut Cells { sheet: &name, cells: cells.fuse().peekable() })?)?;
    }
    Ok(())
}

fn broken(cause: impl Display) -> Error {
    Error::BrokenWorkbook(cause.to_string().chars().take(200).collect())
}

struct Cells<'a, I: Iterator> {
    sheet: &'a str,
    cells: std::iter::Peekable<I>,
}

impl<'a, I: Iterator<Item = Result<calamine::Cell<DataRef<'a>>, XlsxError>>> Source for Cells<'_, I> {
    fn next(&mut self, row: &mut Row) -> Result<bool, Error> {
        row.start(0);
        let number = |cell: &calamine::Cell<_>| cell.get_position().0.saturating_add(1);
        while let Some(cell) =
            self.cells.next_if(|next| row.width() == 0 || next.as_ref().map_or(true, |it| number(it) == row.number))
        {
            let cell = cell.map_err(broken)?;
            let column = cell.get_position().1 as usize;
            if column < row.width() || column >= MOST_COLUMNS {
                return Err(broken(format_args!("the cells of row {} are out of order", number(&cell))));
            }
            row.number = number(&cell);
            row.set(column, &shown(cell.get_value()));
            if row.size() > LARGEST_ROW {
                return Err(Error::RowTooLarge(Place::new(self.sheet, row.number)));
            }
        }
        Ok(row.width() > 0)
    }
}

fn shown<'a>(value: &'a DataRef) -> Cow<'a, str> {
    match value {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTimeIso(text) => text.strip_suffix("T00:00:00").unwrap_or(text).replace('T', " ").into(),
        DataRef::Int(number) => number.to_string().into(),
        DataRef::Float(number) => decimal(*number).into(),
        DataRef::Bool(true) => "TRUE".into(),
        DataRef::Bool(false) => "FALSE".into(),
        DataRef::DateTime(moment) => date(moment).into(),
        DataRef::Error(error) => error.to_string().into(),
    }
}

fn decimal(number: f64) -> String {
    if number.abs() >= FIRST_INEXACT || !number.is_finite() {
        // Written in full, it would pass for the id that was typed.
        format!("{number:.14E}")
    } else if number.fract() == 0.0 {
        (number as i64).to_string()
    } else {
        // 0.1 + 0.2 is stored with its error, and shown without.
        format!("{number:.14e}").parse().unwrap_or(number).to_string()
    }
}

fn date(moment: &ExcelDateTime) -> String {
    const YEAR_10000: f64 = 2_958_466.0;
    const DAY: f64 = 86_400.0;
    let days = moment.as_f64();
    // A phone number in a column that was once formatted for dates is still a phone number.
    if !(0.0..YEAR_10000).contains(&days) {
        return decimal(days);
    }
    let clock = |hours: u64, minutes: u64, seconds: u64| match seconds {
        0 => format!("{hours:02}:{minutes:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if moment.is_duration() || days < 1.0 {
        let seconds = (days * DAY).round() as u64;
        return clock(seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hours, minutes, seconds, _) => {
            format!("{year:04}-{month:02}-{day:02} {}", clock(hours.into(), minutes.into(), seconds.into()))
        }
    }
}
