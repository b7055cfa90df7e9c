//! Making a code, wording its message, and checking what the user enters.

use crate::intake::{Intake, invalid, label, limits};
use crate::ledger::Messages;
use crate::{Accepted, Engine, Refusal, Request, Tenant, now};
use aws_lc_rs::rand::{SecureRandom, SystemRandom};
use hongyan_core::guard::{Check, Limit, Quota};
use hongyan_core::template::Params;
use hongyan_core::{Class, Name, Number};
use serde::Deserialize;
use std::net::IpAddr;

/// Used when a request names no template, if the tenant has one of this name.
const USUAL_TEMPLATE: &str = "verification";
const READ_CHINESE: [u64; 4] = [86, 852, 853, 886];

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Zh,
    En,
}

#[derive(Default)]
pub struct Verification {
    pub to: String,
    pub purpose: Option<String>,
    pub template: Option<String>,
    /// For the template's variables other than `code` and `minutes`.
    pub params: Option<Params>,
    /// Of the built-in wording. Absent: by the number's country.
    pub language: Option<Language>,
    pub client_ip: Option<IpAddr>,
    pub idempotency_key: Option<String>,
}

fn new_code() -> String {
    let mut bytes = [0; 16];
    SystemRandom::new().fill(&mut bytes).expect("the system has random numbers");
    format!("{:06}", u128::from_le_bytes(bytes) % 1_000_000)
}

fn wording(language: Option<Language>, to: Number, code: &str, minutes: u64) -> String {
    match language.unwrap_or(if READ_CHINESE.contains(&to.calling_code()) { Language::Zh } else { Language::En }) {
        Language::Zh => format!("您的验证码是{code}，{minutes}分钟内有效。请勿告诉他人。"),
        Language::En => format!("Your verification code is {code}. It expires in {minutes} min. Do not share it."),
    }
}

fn purpose(given: Option<String>) -> Result<Name, Refusal> {
    Ok(label("purpose", given, limits::PURPOSE_BYTES)?.unwrap_or_default().into())
}

/// As a phone's keyboard or a paste may give it: with spaces, a dash or full-width digits.
fn as_typed(code: &str) -> String {
    let plain = |c| if ('０'..='９').contains(&c) { char::from(b'0' + (c as u32 - '０' as u32) as u8) } else { c };
    code.chars().filter(|c| !c.is_whitespace() && *c != '-').map(plain).collect()
}

impl Engine {
    /// The id is that of the code's message, which expires with it.
    pub async fn start_verification(&self, tenant: &Tenant, verification: Verification) -> Result<Accepted, Refusal> {
        let Verification { to, purpose: given, template, mut params, language, client_ip, idempotency_key } =
            verification;
        let (plan, catalog, code) = (self.desk.plan(), self.desk.catalog(), new_code());
        let intake = Intake { plan: &plan, catalog: &catalog, tenant };
        let (number, purpose) = (plan.recipient(&to)?, purpose(given)?);
        let minutes = plan.policy(Class::Otp).ttl.as_secs().div_ceil(60);
        let has_usual = catalog.template(&tenant.name, USUAL_TEMPLATE).is_some_and(|usual| usual.reaches(number));
        let template = template.or_else(|| has_usual.then(|| USUAL_TEMPLATE.into()));
        // A repeat has another code, so it is known by all the rest.
        let digest = idempotency_key.is_some().then(|| {
            let asked = serde_json::to_vec(&(number.digits(), &purpose, &template, &params)).expect("plain data");
            plan.secret.digest(&[Some(&asked)])
        });
        if let Some(name) = &template {
            let (variables, params) =
                (intake.template(name, number)?.variables().unwrap_or_default(), params.get_or_insert_default());
            if !variables.contains(&"code") {
                return Err(invalid("template", "has no variable ${code}"));
            }
            if params.insert("code".into(), code.clone()).is_some() {
                return Err(invalid("params", "code is made by the gateway; leave it out"));
            }
            if variables.contains(&"minutes") {
                params.entry("minutes".into()).or_insert_with(|| minutes.to_string());
            }
        }
        let text = template.is_none().then(|| wording(language, number, &code, minutes));
        let request = Request {
            to,
            text,
            template,
            params,
            class: Some(Class::Otp),
            client_ip,
            idempotency_key,
            ..Request::default()
        };
        let mut entrant = intake.check(request, now())?;
        if let Some(guarded) = &mut entrant.guarded {
            let proof = plan.proof(&tenant.name, number, purpose, &code);
            guarded.count_under(
                Limit::Range,
                Quota { hour: tenant.otp_limits.unentered_per_range, ..Quota::default() },
                || proof.range,
            );
            guarded.proof = Some(proof);
        }
        if let Some((idempotency, digest)) =
            std::sync::Arc::make_mut(&mut entrant.message).idempotency.as_mut().zip(digest)
        {
            idempotency.digest = digest;
        }
        self.desk.accept(Messages::from_buf([entrant])).await?.remove(0)
    }

    /// Returns once the guess is counted on disk.
    pub async fn check_verification(
        &self,
        tenant: &Tenant,
        to: &str,
        given: Option<String>,
        code: &str,
    ) -> Result<Check, Refusal> {
        let plan = self.desk.plan();
        self.desk.check(plan.proof(&tenant.name, plan.recipient(to)?, purpose(given)?, &as_typed(code))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_have_six_digits_of_which_the_first_may_be_any() {
        let codes: Vec<_> = (0..1000).map(|_| new_code()).collect();
        assert!(codes.iter().all(|code| code.len() == 6 && code.bytes().all(|byte| byte.is_ascii_digit())));
        assert!(('0'..='9').all(|first| codes.iter().any(|code| code.starts_with(first))));
    }

    #[test]
    fn a_code_is_read_as_people_type_it() {
        assert_eq!(["049 302\n", "049-302", "０４９３０２"].map(as_typed), ["049302"; 3]);
    }
}
