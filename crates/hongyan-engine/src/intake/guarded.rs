//! What a code is counted under. The counts themselves are the ledger's, so that they are atomic.

use super::Intake;
use crate::plan::Plan;
use crate::{Code, Refusal};
use hongyan_core::guard::{Limit, OtpLimits};
use hongyan_core::{Message, Name, Number};
use std::net::IpAddr;
use std::sync::Arc;

/// The numbers in a range.
const RANGE: u64 = 10_000;

/// A checked message on its way to the ledger.
pub(crate) struct Entrant {
    pub message: Arc<Message>,
    /// Present for the class `otp`.
    pub guarded: Option<Box<Guarded>>,
}

/// Numbers are the keys of guards.
pub(crate) struct Guarded {
    pub limits: OtpLimits,
    pub is_country_allowed: bool,
    pub number: i64,
    pub client: Option<i64>,
    /// Present if the message is a verification's.
    pub proof: Option<Proof>,
}

/// A code, as it is issued and as it is checked.
#[derive(Clone)]
pub(crate) struct Proof {
    pub number: i64,
    pub range: i64,
    pub purpose: Name,
    pub digest: [u8; 16],
}

impl Plan {
    /// Keyed, so that nobody can choose values that share a guard, or read a stored address.
    pub(crate) fn guard_key(&self, kind: &str, owner: &str, value: &[u8]) -> i64 {
        u128::from_le_bytes(self.secret.digest(&[kind.as_bytes(), owner.as_bytes(), value].map(Some))) as i64
    }

    pub(crate) fn number_key(&self, tenant: &str, number: Number) -> i64 {
        self.guard_key("number", tenant, &number.digits().to_le_bytes())
    }

    pub(crate) fn proof(&self, tenant: &str, to: Number, purpose: Name, code: &str) -> Proof {
        let bound = [&b"code"[..], tenant.as_bytes(), &to.digits().to_le_bytes(), purpose.as_bytes(), code.as_bytes()];
        let range = self.guard_key("range", tenant, &(to.digits() / RANGE).to_le_bytes());
        Proof { digest: self.secret.digest(&bound.map(Some)), number: self.number_key(tenant, to), range, purpose }
    }
}

impl Intake<'_> {
    pub(super) fn guarded(&self, to: Number, client_ip: Option<IpAddr>) -> Guarded {
        let (plan, tenant) = (self.plan, self.tenant);
        let countries = tenant.otp_countries.as_deref().unwrap_or(plan.settings.default_region.as_slice());
        // One subscriber has a whole /64.
        let client = client_ip.map(|address| match address.to_canonical() {
            IpAddr::V4(address) => plan.guard_key("client", &tenant.name, &address.octets()),
            IpAddr::V6(address) => plan.guard_key("client", &tenant.name, &address.octets()[..8]),
        });
        Guarded {
            limits: tenant.otp_limits,
            is_country_allowed: countries.is_empty() || countries.iter().any(|&country| to.is_in(country)),
            number: plan.number_key(&tenant.name, to),
            client,
            proof: None,
        }
    }
}

impl Guarded {
    pub(crate) fn check_country(&self) -> Result<(), Refusal> {
        let cause = "is in a country to which this tenant sends no codes; the operator can add it to otp_countries";
        let refusal =
            || Refusal { limit: Some(Limit::Country), ..Refusal::of_field(Code::CountryNotAllowed, "to", cause) };
        self.is_country_allowed.then_some(()).ok_or_else(refusal)
    }
}
