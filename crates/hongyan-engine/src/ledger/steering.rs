//! What imports and tenants do to campaigns.

use super::batch::Batch;
use super::feeder::store;
use crate::{Code, Refusal};
use hongyan_core::campaign::{Campaign, Steering};
use hongyan_core::{CampaignId, Name};
use hongyan_store::{Piece, Result};

#[derive(Clone)]
pub(crate) enum Order {
    /// By its import, which alone knows of it yet. A new one is given its id.
    Store(Box<Campaign>, Vec<Piece>),
    Steer {
        id: CampaignId,
        tenant: Name,
        steering: Steering,
        rate: Option<f64>,
    },
}

pub(super) fn obey(batch: &mut Batch, order: Order) -> Result<std::result::Result<Campaign, Refusal>> {
    let campaign = match order {
        Order::Store(mut campaign, pieces) => {
            if campaign.id == CampaignId(0) {
                campaign.id = CampaignId(batch.ids.make(batch.now));
            }
            batch.changes.pieces.extend(pieces);
            *campaign
        }
        Order::Steer { id, tenant, steering, rate } => {
            let found = match batch.changes.campaigns.iter().rfind(|change| change.campaign.id == id) {
                Some(change) => Some(change.campaign.clone()),
                None => batch.writer.campaign(id, true)?,
            };
            // Retention may have begun on its rows.
            let is_kept = |campaign: &Campaign| {
                campaign.kept_until(batch.plan.settings.retention).is_none_or(|until| batch.now <= until)
            };
            let Some(mut campaign) = found.filter(|campaign| campaign.tenant == tenant && is_kept(campaign)) else {
                return Ok(Err(Refusal::no_such_campaign()));
            };
            if let Err(status) = campaign.steer(steering, batch.now) {
                return Ok(Err(Refusal::new(Code::CampaignConflict, format!("the campaign is {status}"))));
            }
            if let Some(rate) = rate {
                campaign.set_rate(rate, batch.now);
            }
            campaign
        }
    };
    store(batch, campaign.clone());
    Ok(Ok(campaign))
}
