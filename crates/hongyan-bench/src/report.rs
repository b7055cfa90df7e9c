//! A scenario's figures, run by run, and their medians as a table or as JSON.

use crate::stats::median;
use serde_json::{Map, Value, json};

/// Each name ends in its unit.
pub(crate) type Figures = Vec<(&'static str, f64)>;

fn figure(figures: &Figures, name: &str) -> Option<f64> {
    figures.iter().find(|figure| figure.0 == name).map(|figure| figure.1)
}

/// For the figures that both have.
pub(crate) fn ratios(over: &Figures, under: &Figures) -> Figures {
    over.iter().filter_map(|&(name, value)| Some((name, value / figure(under, name)?))).collect()
}

struct Row {
    subject: String,
    runs: Vec<Figures>,
}

impl Row {
    fn medians(&self) -> Figures {
        let values = |name| self.runs.iter().filter_map(|run| figure(run, name)).collect::<Vec<_>>();
        self.runs[0].iter().map(|&(name, _)| (name, median(&values(name)))).collect()
    }
}

pub(crate) struct Report {
    scenario: String,
    /// What the figures depend on, besides the machine.
    conditions: Vec<(&'static str, Value)>,
    rows: Vec<Row>,
}

impl Report {
    pub(crate) fn new(scenario: String, conditions: Vec<(&'static str, Value)>) -> Self {
        Self { scenario, conditions, rows: Vec::new() }
    }

    /// Also tells of the run on stderr, since a scenario can take minutes.
    pub(crate) fn add(&mut self, subject: &str, figures: Figures) {
        let shown: Vec<_> = figures.iter().map(|&(name, value)| format!("{name} {}", show(value))).collect();
        eprintln!("  {}, {subject}: {}", self.scenario, shown.join(", "));
        match self.rows.iter_mut().find(|row| row.subject == subject) {
            Some(row) => row.runs.push(figures),
            None => self.rows.push(Row { subject: subject.into(), runs: vec![figures] }),
        }
    }

    pub(crate) fn table(&self) -> String {
        let names: Vec<_> = self.rows[0].runs[0].iter().map(|figure| figure.0).collect();
        let margin = self.rows.iter().map(|row| row.subject.len()).max().unwrap_or(0);
        let line = |subject: &str, cell: &dyn Fn(&str) -> String| {
            let cells: String = names.iter().map(|name| format!("  {:>1$}", cell(name), name.len().max(7))).collect();
            format!("{subject:margin$}{cells}\n")
        };
        let conditions: Vec<_> = self.conditions.iter().map(|(name, value)| format!("{name} {value}")).collect();
        let mut table = format!("{} (medians; {})\n", self.scenario, conditions.join(", ").replace('"', ""));
        table += &line("", &|name| name.into());
        for row in &self.rows {
            table += &line(&row.subject, &|name| figure(&row.medians(), name).map(show).unwrap_or_default());
        }
        table
    }

    pub(crate) fn json(&self) -> Value {
        let object = |figures: &Figures| figures.iter().copied().collect::<Value>();
        let row = |row: &Row| {
            let runs: Value = row.runs.iter().map(object).collect();
            (row.subject.clone(), json!({"median": object(&row.medians()), "runs": runs}))
        };
        let conditions: Value = self.conditions.iter().cloned().collect();
        let results: Map<_, _> = self.rows.iter().map(row).collect();
        json!({"scenario": self.scenario, "conditions": conditions, "results": results})
    }
}

/// About three digits, which is more than runs agree on.
fn show(value: f64) -> String {
    let decimals = [100.0, 10.0, 0.1].iter().filter(|&&limit| value < limit && value != 0.0).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_each_pair_before_their_median() {
        let mut report = Report::new("cycle".into(), vec![("store", json!("sqlite"))]);
        for (ours, theirs) in [(10.0, 5.0), (20.0, 2.0), (30.0, 10.0)] {
            let ours = vec![("rate", ours), ("ours", 0.5)];
            report.add("a", ours.clone());
            report.add("a/b", ratios(&ours, &vec![("rate", theirs)]));
        }
        assert_eq!(report.json()["results"]["a/b"]["median"], json!({"rate": 3.0}));
        let table = report.table();
        let lines: Vec<_> = table.lines().map(str::trim_end).collect();
        assert_eq!(
            lines,
            ["cycle (medians; store sqlite)", "        rate     ours", "a       20.0     0.50", "a/b     3.00"]
        );
    }
}
