//! What supervisors and load balancers ask.

use super::{Answer, Shared, json};
use crate::Problem;
use axum::extract::State;
use hongyan_engine::Code;
use http::StatusCode;

fn verdict(is_fine: bool, otherwise: &str) -> Answer {
    if !is_fine {
        return Err(Problem::new(Code::Unavailable, otherwise));
    }
    Ok(json(StatusCode::OK, &serde_json::json!({"status": "ok"})))
}

/// Liveness
///
/// Fails only if the process needs a restart, and never because of the store or a channel.
#[utoipa::path(get, path = "/livez", tag = "probes", security(()), responses((status = 200, description = "It is alive.")))]
pub(super) async fn livez(State(context): State<Shared>) -> Answer {
    verdict(context.engine.is_live(), "the engine has broken down; restart the gateway")
}

/// Readiness
///
/// Fails while the store does, and once the gateway is stopping. Channels have no say.
#[utoipa::path(get, path = "/readyz", tag = "probes", security(()), responses((status = 200, description = "It takes messages.")))]
pub(super) async fn readyz(State(context): State<Shared>) -> Answer {
    verdict(context.engine.is_ready(), "the gateway is stopping, or its store is not working")
}
