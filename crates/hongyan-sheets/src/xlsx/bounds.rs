//! Refuses a workbook that would take unbounded memory or time.
//!
//! calamine holds whole cells, the shared strings and the styles, and has no limit for any of them.
//! So each large part is first read once, in constant memory, to see what it would hold.

use super::broken;
use crate::Error;
use crate::sheet::LARGEST_ROW;
use quick_xml::events::Event;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use zip::ZipArchive;

const LARGEST_DIRECTORY: u64 = 2 << 20;
const MOST_INFLATED: u64 = 2 << 30;
/// Real sheets deflate to between a fifth and a fortieth, and the format's limit is a thousandth.
const HIGHEST_RATIO: u64 = 200;
/// A part up to this size cannot do much harm, and need not be XML: it may be a picture.
const SMALL_PART: u64 = 8 << 20;
const MOST_HELD: u64 = 144 << 20;
const DEEPEST: usize = 64;

/// How many more bytes of the file may be read.
pub(super) type Allowance = Cell<u64>;

pub(super) struct Metered<'a> {
    file: &'a File,
    left: &'a Allowance,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        let left = self.left.get().checked_sub(read as u64);
        self.left.set(left.ok_or_else(|| io::Error::other("it has too many parts, or uses one many times"))?);
        Ok(read)
    }
}

impl Seek for Metered<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// The file, to be read about once more.
pub(super) fn checked<'a>(file: &'a File, left: &'a Allowance) -> Result<Metered<'a>, Error> {
    let length = file.metadata()?.len();
    left.set(LARGEST_DIRECTORY);
    let mut archive = ZipArchive::new(Metered { file, left }).map_err(broken)?;
    left.set(2 * length + 4 * LARGEST_DIRECTORY);
    let mut inflated = 0u64;
    for index in 0..archive.len() {
        inflated = inflated.saturating_add(archive.by_index_raw(index).map_err(broken)?.size());
    }
    if inflated > MOST_INFLATED.min(SMALL_PART + HIGHEST_RATIO * length) {
        return Err(Error::WorkbookTooLarge("inflates to more than 2 GiB, or to more than 200 times its size"));
    }
    let mut held = 0;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(broken)?;
        // Styles copy their fonts and formats, so even a small part can come to a great deal.
        let is_styles = String::from_utf8_lossy(part.name_raw()).to_lowercase().ends_with("styles.xml");
        let size = part.size();
        let mut part = BufReader::with_capacity(64 << 10, part.take(size + 1));
        if size > SMALL_PART || is_styles {
            survey(&mut part, &mut held)?;
        }
        io::copy(&mut part, &mut io::sink()).map_err(broken)?;
        if part.get_ref().limit() == 0 {
            return Err(Error::WorkbookTooLarge("inflates to more than it declares"));
        }
    }
    left.set(2 * length + 4 * LARGEST_DIRECTORY);
    let mut file = archive.into_inner();
    file.rewind()?;
    Ok(file)
}

/// An element that is read whole.
#[derive(Clone, Copy)]
enum Piece {
    Cell,
    SharedString,
    Style,
    Definition,
}

impl Piece {
    fn named(name: &str) -> Option<Self> {
        match name {
            "c" => Some(Self::Cell),
            "si" => Some(Self::SharedString),
            "xf" => Some(Self::Style),
            "font" | "fill" | "border" | "numFmt" | "sheet" | "definedName" | "Relationship" => Some(Self::Definition),
            _ => None,
        }
    }
}

/// Adds to `held` an estimate of the memory that the part will take.
fn survey(part: impl BufRead, held: &mut u64) -> Result<(), Error> {
    const ROOM: u64 = LARGEST_ROW as u64;
    let mut xml = quick_xml::Reader::from_reader(part.take(ROOM));
    xml.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth, mut open) = (Vec::new(), 0, None);
    let (mut text, mut longest_definition) = (0, 0);
    loop {
        buffer.clear();
        let event = xml.read_event_into(&mut buffer);
        let used = ROOM - xml.get_ref().limit();
        if used == ROOM || depth > DEEPEST {
            return Err(Error::WorkbookTooLarge("has a cell of more than 1 MiB"));
        }
        match event.map_err(broken)? {
            Event::Eof => return Ok(()),
            Event::Start(element) => {
                depth += 1;
                match (open, Piece::named(element.local_name().as_ref())) {
                    (None, piece) => (open, text) = (piece.map(|piece| (piece, depth)), 0),
                    (Some(_), Some(_)) => return Err(broken("a cell or a style lies inside another")),
                    (Some(_), None) => {}
                }
            }
            Event::End(_) => {
                *held += match open.take_if(|(_, at)| *at == depth) {
                    None | Some((Piece::Cell, _)) => 0,
                    Some((Piece::SharedString, _)) => 32 + text,
                    Some((Piece::Style, _)) => 512 + 2 * longest_definition,
                    Some((Piece::Definition, _)) => {
                        longest_definition = used.max(longest_definition);
                        256 + used
                    }
                };
                depth -= 1;
            }
            other => text += other.len() as u64,
        }
        if *held > MOST_HELD {
            return Err(Error::WorkbookTooLarge("has more distinct texts or styles than fit in memory"));
        }
        if open.is_none() {
            xml.get_mut().set_limit(ROOM);
        }
    }
}
