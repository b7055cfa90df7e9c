//! `hongyan campaign`. The gateway does the checking.

mod view;

use super::files::{format_of, progress_bar};
use super::{Answer, Client, Common};
use crate::terminal::harmless;
use anyhow::{Result, ensure};
use clap::{Args, Subcommand, value_parser};
use hongyan_core::CampaignId;
use hongyan_core::campaign::CampaignStatus;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use view::View;

const PATH: &str = "/v1/campaigns";
const POLL: Duration = Duration::from_millis(500);
/// The campaign outlives a restart of the gateway, so a watch does too.
const LONGEST_OUTAGE: Duration = Duration::from_secs(5 * 60);

#[derive(Args)]
pub(crate) struct Campaign {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Action {
    /// Upload a list and show the draft. Nothing is sent
    Create(Create),
    /// List the campaigns, newest first
    List {
        #[arg(long, default_value_t = 20, value_parser = value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
    /// Show a campaign with its counts
    Show { id: CampaignId },
    /// Send the first row's text to a number of your own
    Test { id: CampaignId, number: String },
    /// Start a campaign, or change its rate
    Start {
        id: CampaignId,
        /// When, in RFC 3339; by default now
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        /// Messages a second
        #[arg(long, value_parser = rate)]
        rate: Option<f64>,
        /// Then watch it
        #[arg(long)]
        wait: bool,
    },
    /// Show its progress until it ends, and fail if it is cancelled
    Watch { id: CampaignId },
    /// Stop sending for now
    Pause { id: CampaignId },
    /// Go on from where it was paused
    Resume { id: CampaignId },
    /// Stop sending for good
    Cancel { id: CampaignId },
    /// Save the rows that are not valid, each with its row number and the reason
    Rejected(Download),
    /// Save what became of each valid row
    Results(Download),
}

#[derive(Args)]
struct Create {
    /// CSV, TSV, plain text or xlsx
    file: PathBuf,
    /// The text, in which ${name} is filled from the column of that name
    #[arg(long, required_unless_present = "template", conflicts_with = "template")]
    text: Option<String>,
    /// A template, in place of the text
    #[arg(long)]
    template: Option<String>,
    /// The column of the numbers: its header, letter or number
    #[arg(long)]
    column: Option<String>,
    /// Your own name for the campaign
    #[arg(long)]
    name: Option<String>,
    /// marketing, which is the default, or transactional
    #[arg(long)]
    class: Option<String>,
    /// The sender, if not the channel's own
    #[arg(long)]
    from: Option<String>,
    /// A free word, such as vip
    #[arg(long)]
    tag: Option<String>,
    /// Messages a second
    #[arg(long)]
    rate: Option<String>,
    /// How long each message is worth sending, such as 2h
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
}

#[derive(Args)]
struct Download {
    id: CampaignId,
    /// A name that ends in .csv or .xlsx
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

/// JSON has no infinity, and would send null in its place.
fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite()).ok_or("expected a number")
}

impl Campaign {
    pub(crate) fn run(self) -> Result<()> {
        let client = &Client::new(self.common)?;
        let order = |id, order| show(client, &client.post(&format!("{PATH}/{id}/{order}"), String::new())?);
        match self.action {
            Action::Create(create) => show(client, &create.upload(client)?),
            Action::List { limit } => list(client, limit.into()),
            Action::Show { id } => show(client, &client.get(&format!("{PATH}/{id}"), &[])?),
            Action::Test { id, number } => test(client, id, &number),
            Action::Start { id, at, rate, wait } => {
                let body = json!({"start_at": at, "rate": rate}).to_string();
                let answer = client.post(&format!("{PATH}/{id}/start"), body)?;
                if wait { watch(client, id, answer) } else { show(client, &answer) }
            }
            Action::Watch { id } => watch(client, id, client.get(&format!("{PATH}/{id}"), &[])?),
            Action::Pause { id } => order(id, "pause"),
            Action::Resume { id } => order(id, "resume"),
            Action::Cancel { id } => order(id, "cancel"),
            Action::Rejected(download) => download.save(client, "rejected"),
            Action::Results(download) => download.save(client, "results"),
        }
    }
}

impl Create {
    fn upload(&self, client: &Client) -> Result<Answer> {
        let fields = [
            ("text", &self.text),
            ("template", &self.template),
            ("column", &self.column),
            ("name", &self.name),
            ("class", &self.class),
            ("from", &self.from),
            ("tag", &self.tag),
            ("rate", &self.rate),
            ("ttl", &self.ttl),
        ];
        let given = fields.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?)));
        client.upload(PATH, &Vec::from_iter(given), &self.file)
    }
}

impl Download {
    fn save(&self, client: &Client, rows: &str) -> Result<()> {
        let query = [("format", format_of(&self.output)?)];
        let bytes = client.download(&format!("{PATH}/{}/{rows}", self.id), &query, &self.output)?;
        let file = self.output.to_string_lossy();
        client.show(&json!({"file": file, "bytes": bytes}).to_string(), harmless(&format!("saved {file}")))
    }
}

fn show(client: &Client, answer: &Answer) -> Result<()> {
    client.show(&answer.body, client.read::<View>(answer)?)
}

fn test(client: &Client, id: CampaignId, number: &str) -> Result<()> {
    let answer = client.post(&format!("{PATH}/{id}/test"), json!({"to": number}).to_string())?;
    client.show(&answer.body, client.read::<super::send::Accepted>(&answer)?)
}

fn list(client: &Client, limit: usize) -> Result<()> {
    #[derive(Default, Deserialize, Serialize)]
    struct List {
        data: Vec<Box<RawValue>>,
        next: Option<String>,
    }

    let mut list = List::default();
    // A page can be short although there are more.
    loop {
        let (cursor, wanted) = (list.next.unwrap_or_default(), (limit - list.data.len()).to_string());
        let page: List = client.read(&client.get(PATH, &[("limit", &wanted), ("cursor", &cursor)])?)?;
        list.data.extend(page.data);
        list.next = page.next;
        if list.next.is_none() || list.data.len() >= limit {
            break;
        }
    }
    let lines = list.data.iter().map(|json| Ok(harmless(&serde_json::from_str::<View>(json.get())?.headline())));
    let lines = lines.collect::<Result<Vec<_>>>()?.join("\n");
    client.show(&serde_json::to_string(&list)?, if lines.is_empty() { "no campaigns" } else { &lines })
}

fn watch(client: &Client, id: CampaignId, mut answer: Answer) -> Result<()> {
    let mut view: View = client.read(&answer)?;
    ensure!(view.status != CampaignStatus::Draft, "{id} is a draft; start it first");
    let bar = progress_bar("{wide_bar} {human_pos}/{human_len}  {msg}", view.rows.valid.into());
    let mut heard = Instant::now();
    while !matches!(view.status, CampaignStatus::Finished | CampaignStatus::Cancelled) {
        bar.set_position(view.handled());
        bar.set_message(harmless(&view.outlook()));
        std::thread::sleep(POLL);
        let next = client.get(&format!("{PATH}/{id}"), &[]);
        if next.as_ref().is_ok_and(|next| next.status < 500) || heard.elapsed() >= LONGEST_OUTAGE {
            (answer, heard) = (next?, Instant::now());
            view = client.read(&answer)?;
        }
    }
    bar.finish_and_clear();
    client.show(&answer.body, &view)?;
    ensure!(view.status == CampaignStatus::Finished, "{id} was cancelled");
    Ok(())
}
