//! Pairs our attempts with the lines of a statement. Each line is used once, so one billed twice shows.
//!
//! Ids decide where both sides have one. The rest wait until the end, and are then paired within
//! each number so that what can agree does.

use super::statement::{Line, Statement, is_id};
use super::{Delivery, Difference, Kind, Ours, Theirs, Totals};
use hongyan_core::progress::comparable_id;
use hongyan_core::{Name, Number};
use std::collections::{BTreeMap, VecDeque};

/// Among more lines with one id than this, only the very same number is looked for.
const MOST_SCANNED: usize = 256;

/// What lines to one number are told apart by: whether they have an id, their parts and their status.
type Shape = (bool, Option<u16>, Option<Delivery>);

pub(super) struct Matcher<'a, F> {
    statement: &'a Statement,
    /// The lines that have an id, by id and then number.
    by_id: Vec<u32>,
    /// The lines that have a valid number, by number.
    by_number: Vec<u32>,
    is_taken: Vec<bool>,
    /// For pairing by number.
    waiting: Vec<(Ours, bool)>,
    /// Long texts with one line that gives no parts. Whether that is too few depends on `lists_parts`.
    doubtful: Vec<(Ours, u32)>,
    /// Some text has had several lines, so the statement has one for each part.
    lists_parts: bool,
    totals: Totals,
    each: F,
}

impl<'a, E, F: FnMut(Difference) -> Result<(), E>> Matcher<'a, F> {
    pub(super) fn new(statement: &'a Statement, each: F) -> Self {
        let line = |index: &u32| &statement.lines[*index as usize];
        let all = 0..statement.lines.len() as u32;
        let id = |index: &u32| comparable_id(statement.id(line(index)));
        let mut by_id: Vec<_> = all.clone().filter(|index| !statement.id(line(index)).is_empty()).collect();
        by_id.sort_unstable_by(|a, b| id(a).cmp(id(b)).then_with(|| (line(a).digits, a).cmp(&(line(b).digits, b))));
        let mut by_number: Vec<_> = all.filter(|index| line(index).digits != 0).collect();
        by_number.sort_unstable_by_key(|index| (line(index).digits, *index));
        Self {
            statement,
            by_id,
            by_number,
            is_taken: vec![false; statement.lines.len()],
            waiting: Vec::new(),
            doubtful: Vec::new(),
            lists_parts: false,
            totals: Totals { skipped_rows: statement.skipped, compared: statement.compared(), ..Totals::default() },
            each,
        }
    }

    fn line(&self, index: u32) -> &'a Line {
        &self.statement.lines[index as usize]
    }

    fn parts(&self, lines: &[u32]) -> u32 {
        lines.iter().map(|&index| u32::from(self.line(index).parts.unwrap_or(1))).sum()
    }

    fn lines_to(&self, to: Number) -> &[u32] {
        equal_range(&self.by_number, |index| self.line(index).digits.cmp(&to.digits()))
    }

    /// `ids` are the carrier's, for the attempt's parts.
    pub(super) fn offer(&mut self, ours: Ours, ids: &[&Name]) -> Result<(), E> {
        let mut ids: Vec<_> = ids.iter().filter(|id| is_id(id)).collect();
        ids.dedup();
        let mut lines: Vec<_> = ids.iter().filter_map(|id| self.take(id, ours.to, u16::MAX)).collect();
        // Lines for each part may all bear the id of the whole text. A repeat of a whole text's line is no part.
        while !lines.is_empty()
            && ids.len() == 1
            && self.parts(&lines) < ours.bill.parts
            && let Some(line) = self.take(ids[0], ours.to, 1)
        {
            lines.push(line);
        }
        if lines.is_empty() && !self.lines_to(ours.to).is_empty() {
            self.waiting.push((ours, !ids.is_empty()));
            return Ok(());
        }
        self.settle(ours, &lines)
    }

    fn take(&mut self, id: &str, to: Number, most_parts: u16) -> Option<u32> {
        let order = |index| comparable_id(self.statement.id(self.line(index))).cmp(comparable_id(id));
        let mut lines = equal_range(&self.by_id, order);
        if lines.len() > MOST_SCANNED {
            lines = equal_range(lines, |index| self.line(index).digits.cmp(&to.digits()));
            lines = &lines[lines.partition_point(|&index| self.is_taken[index as usize])..];
        }
        let fits = |index: &u32| {
            let line = self.line(*index);
            let agrees = || to.agrees_with(self.statement.number(line)).unwrap_or(line.digits == 0);
            !self.is_taken[*index as usize]
                && line.parts.unwrap_or(1) <= most_parts
                && (line.digits == to.digits() || agrees())
        };
        let found = lines.iter().take(MOST_SCANNED).copied().find(fits)?;
        self.is_taken[found as usize] = true;
        Some(found)
    }

    pub(super) fn finish(mut self) -> Result<Totals, E> {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable_by_key(|(ours, _)| (ours.to.digits(), ours.at, ours.message.0));
        for group in waiting.chunk_by(|a, b| a.0.to == b.0.to) {
            for ((ours, _), lines) in group.iter().zip(self.pair(group)) {
                lines.iter().for_each(|&index| self.is_taken[index as usize] = true);
                self.settle(ours.clone(), &lines)?;
            }
        }
        let statement = self.statement;
        for (ours, line) in std::mem::take(&mut self.doubtful) {
            self.judge(&ours, Theirs { parts: self.lists_parts.then_some(1), ..statement.sum(&[line]) })?;
        }
        for index in 0..statement.lines.len() {
            if !self.is_taken[index] {
                let theirs = statement.sum(&[index as u32]);
                self.totals.all.add(None, Some(&theirs));
                self.report(Kind::OnlyTheirs, None, Some(theirs))?;
            }
        }
        Ok(self.totals)
    }

    /// The lines for each of the attempts to one number, which come with whether they have an id.
    fn pair(&self, group: &[(Ours, bool)]) -> Vec<Vec<u32>> {
        let mut free = BTreeMap::<Shape, VecDeque<u32>>::new();
        for &index in self.lines_to(group[0].0.to).iter().filter(|&&index| !self.is_taken[index as usize]) {
            let line = self.line(index);
            free.entry((!self.statement.id(line).is_empty(), line.parts, line.delivery)).or_default().push_back(index);
        }
        let mut take = |(ours, has_id): &(Ours, bool), same_status: bool, suits: &dyn Fn(Option<u32>) -> bool| {
            let fits = |&(their_id, parts, delivery): &Shape| {
                !(their_id && *has_id)
                    && suits(parts.map(u32::from))
                    && !(same_status && status_differs(ours, delivery))
            };
            free.iter_mut().filter(|(shape, _)| fits(shape)).find_map(|(_, lines)| lines.pop_front())
        };
        let mut found = vec![Vec::new(); group.len()];
        // An attempt in doubt gets only what those that were surely accepted leave over.
        for in_doubt in [false, true] {
            for (same_status, same_parts) in [(true, true), (true, false), (false, true), (false, false)] {
                for (attempt, lines) in
                    group.iter().zip(&mut found).filter(|(it, _)| (it.0.bill.parts == 0) == in_doubt)
                {
                    let parts = attempt.0.bill.parts;
                    if lines.is_empty() {
                        lines.extend(take(attempt, same_status, &|it| !same_parts || it.is_none_or(|it| it == parts)));
                    }
                }
            }
            for same_status in [true, false] {
                for (attempt, lines) in group.iter().zip(&mut found).filter(|(_, lines)| !lines.is_empty()) {
                    while self.parts(lines) < attempt.0.bill.parts
                        && let Some(line) = take(attempt, same_status, &|parts| parts.is_none_or(|it| it == 1))
                    {
                        lines.push(line);
                    }
                }
            }
        }
        found
    }

    fn settle(&mut self, ours: Ours, lines: &[u32]) -> Result<(), E> {
        self.lists_parts |= lines.len() > 1;
        match *lines {
            // It was in doubt, and neither side counts it.
            [] if ours.bill.parts == 0 => Ok(()),
            [] => {
                self.totals.all.add(Some(&ours), None);
                self.report(Kind::OnlyOurs, Some(&ours), None)
            }
            [line] if ours.bill.parts > 1 && self.line(line).parts.is_none() => {
                self.doubtful.push((ours, line));
                Ok(())
            }
            _ => self.judge(&ours, self.statement.sum(lines)),
        }
    }

    fn judge(&mut self, ours: &Ours, theirs: Theirs) -> Result<(), E> {
        // Where only deliveries are paid for, a statement may give a failed text no parts.
        let is_free = ours.bill.cost.0 == 0 && ours.delivery() != Delivery::Delivered;
        let parts_differ = match theirs.parts {
            Some(0) if is_free => false,
            Some(parts) => parts != ours.bill.parts,
            None => ours.bill.parts == 0,
        };
        let status_differs = status_differs(ours, theirs.delivery);
        self.totals.all.add(Some(ours), Some(&theirs));
        if parts_differ {
            self.report(Kind::PartsDiffer, Some(ours), Some(theirs))?;
        }
        if status_differs {
            self.report(Kind::StatusDiffers, Some(ours), Some(theirs))?;
        }
        if !parts_differ && !status_differs {
            self.totals.agreed.add(Some(ours), Some(&theirs));
        }
        Ok(())
    }

    fn report(&mut self, kind: Kind, ours: Option<&Ours>, theirs: Option<Theirs>) -> Result<(), E> {
        self.totals.differences[kind as usize].add(ours, theirs.as_ref());
        (self.each)(Difference { kind, ours, theirs })
    }
}

/// Only a delivery changes a bill, so failed and unknown are not told apart.
fn status_differs(ours: &Ours, theirs: Option<Delivery>) -> bool {
    theirs.is_some_and(|theirs| (theirs == Delivery::Delivered) != (ours.delivery() == Delivery::Delivered))
}

fn equal_range(sorted: &[u32], order: impl Fn(u32) -> std::cmp::Ordering) -> &[u32] {
    let rest = &sorted[sorted.partition_point(|&index| order(index).is_lt())..];
    // Nearly every range is one line long, which a second search of the whole would be slow to find.
    let reach = if rest.get(1).is_some_and(|&index| order(index).is_eq()) { rest.len() } else { rest.len().min(1) };
    &rest[..rest[..reach].partition_point(|&index| order(index).is_eq())]
}
