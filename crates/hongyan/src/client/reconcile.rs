//! `hongyan reconcile`.

use super::files::format_of;
use super::{Client, TIMEOUT, agent_config};
use crate::terminal::harmless;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use ureq::unversioned::multipart::Form;

const PATH: &str = "/admin/v1/reconcile";
const MOST_SHOWN: usize = 20;
const COLUMNS: &str = "Columns (a header, a letter, a number from 1, or - for none; usual headers are found unaided)";

#[derive(Args)]
pub(crate) struct Reconcile {
    /// The provider's statement, as CSV or xlsx
    statement: PathBuf,
    /// The channel that it is for
    #[arg(long, value_name = "NAME")]
    channel: String,
    /// The start of its period, such as 2027-01-01T00:00:00+08:00
    #[arg(long, value_name = "TIME")]
    since: String,
    /// The start of the next period
    #[arg(long, value_name = "TIME")]
    until: String,
    /// The statuses that mean delivered, separated by commas
    #[arg(long, value_name = "WORDS")]
    delivered: Option<String>,
    /// Save every difference as this .csv or .xlsx file, and print no totals
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where the gateway's admin listener is
    #[arg(long, env = "HONGYAN_ADMIN_URL", default_value = "http://127.0.0.1:8081")]
    url: String,
    /// Print the API's answer as JSON
    #[arg(long)]
    json: bool,
    /// The carrier's id for the message
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    id: Option<String>,
    /// The recipient
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    number: Option<String>,
    /// The parts that were billed
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    parts: Option<String>,
    /// Whether it was delivered
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    status: Option<String>,
    /// What the row costs
    #[arg(long, value_name = "COLUMN", help_heading = COLUMNS)]
    cost: Option<String>,
}

impl Reconcile {
    pub(crate) fn run(self) -> Result<()> {
        let client = Client::operator(&self.url, self.json)?;
        let mut fields = vec![("channel", &*self.channel), ("since", &self.since), ("until", &self.until)];
        let optional = [
            ("id", &self.id),
            ("number", &self.number),
            ("parts", &self.parts),
            ("status", &self.status),
            ("cost", &self.cost),
            ("delivered", &self.delivered),
        ];
        fields.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))));
        let Some(output) = &self.output else {
            let answer = client.upload(PATH, &fields, &self.statement)?;
            return client.show(&answer.body, client.read::<Summary>(&answer)?);
        };
        client.save_differences(&fields, &self.statement, output)?;
        let saved = format!("The differences are in {}", output.display());
        client.show(&json!({"file": output.to_string_lossy()}).to_string(), harmless(&saved))
    }
}

impl Client {
    fn operator(url: &str, json: bool) -> Result<Self> {
        // Not a flag, since other users can read a process's arguments.
        let token = std::env::var("HONGYAN_ADMIN_TOKEN").unwrap_or_default();
        ensure!(!token.trim().is_empty(), "set HONGYAN_ADMIN_TOKEN to the configuration's admin.token");
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "HONGYAN_ADMIN_URL must begin with http:// or https://"
        );
        let (url, authorization) = (url.trim_end_matches('/').into(), format!("Bearer {}", token.trim()));
        Ok(Self { agent: agent_config(TIMEOUT).build().into(), url, authorization, json })
    }

    fn save_differences(&self, fields: &[(&str, &str)], statement: &Path, output: &Path) -> Result<()> {
        let url = format!("{}{PATH}?format={}", self.url, format_of(output)?);
        let unwritable = || format!("cannot save {}", output.display());
        let mut partial =
            tempfile::NamedTempFile::new_in(output.parent().unwrap_or(output)).with_context(unwritable)?;
        let form = fields.iter().fold(Form::new(), |form, (name, value)| form.text(name, value));
        let form = form.file("file", statement).with_context(|| format!("cannot read {}", statement.display()))?;
        let request =
            self.agent.post(url).header("authorization", &self.authorization).header("expect", "100-continue");
        match request.config().timeout_global(None).timeout_connect(Some(TIMEOUT)).build().send(form) {
            Ok(response) if response.status().is_success() => {
                io::copy(&mut response.into_body().into_reader(), &mut partial).with_context(unwritable)?;
                partial.persist(output).map(drop).with_context(unwritable)
            }
            refusal => self.read::<IgnoredAny>(&self.take(refusal)?).map(drop),
        }
    }
}

#[derive(Deserialize)]
struct Summary {
    totals: BTreeMap<String, Sides>,
    columns: Vec<String>,
    differences: Vec<Difference>,
}

#[derive(Deserialize)]
struct Sides {
    count: u64,
    ours: Tally,
    theirs: Tally,
}

#[derive(Deserialize)]
struct Tally {
    parts: u64,
    cost: Option<String>,
}

#[derive(Deserialize)]
struct Difference {
    kind: String,
    ours: Option<Side>,
    theirs: Option<Side>,
}

#[derive(Deserialize)]
struct Side {
    message: Option<String>,
    sheet: Option<String>,
    row: Option<u32>,
    #[serde(alias = "to")]
    number: Option<String>,
    id: Option<String>,
    parts: Option<u32>,
    status: Option<String>,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let facts = [
            self.message.clone(),
            self.sheet.clone(),
            self.row.map(|row| format!("row {row}")),
            self.number.clone(),
            self.id.as_ref().map(|id| format!("id {id}")),
            self.parts.map(|parts| format!("parts {parts}")),
            self.status.clone(),
        ];
        f.write_str(&harmless(&Vec::from_iter(facts.into_iter().flatten()).join(", ")))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut line = |name: &str, cells: [&str; 5]| {
            writeln!(f, "{:<15}{}", name.replace('_', " "), cells.map(|it| format!("{:>13}", harmless(it))).concat())
        };
        line("", ["texts", "our parts", "their parts", "our cost", "their cost"])?;
        for name in ["agreed", "only_theirs", "only_ours", "parts_differ", "status_differs", "all"] {
            if let Some(Sides { count, ours, theirs }) = self.totals.get(name) {
                let [count, our_parts, their_parts] = [count, &ours.parts, &theirs.parts].map(u64::to_string);
                let [our_cost, their_cost] = [ours, theirs].map(|it| it.cost.as_deref().unwrap_or("-"));
                line(name, [&count, &our_parts, &their_parts, our_cost, their_cost])?;
            }
        }
        write!(f, "\nRead from the statement: {}", harmless(&self.columns.join(", ")))?;
        for Difference { kind, ours, theirs } in self.differences.iter().take(MOST_SHOWN) {
            write!(f, "\n\n{}", harmless(&kind.replace('_', " ")))?;
            ours.iter().try_for_each(|ours| write!(f, "\n  ours    {ours}"))?;
            theirs.iter().try_for_each(|theirs| write!(f, "\n  theirs  {theirs}"))?;
        }
        if self.differences.len() > MOST_SHOWN {
            write!(f, "\n\nThese are the first {MOST_SHOWN} differences. --output FILE saves them all.")?;
        }
        Ok(())
    }
}
