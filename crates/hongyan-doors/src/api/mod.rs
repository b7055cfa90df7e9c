//! The routes of the two listeners. What tenants and the operator can both do has one handler.

mod admin;
mod blocklist;
mod callbacks;
mod caller;
mod campaigns;
mod channels;
mod events;
mod files;
mod input;
mod messages;
mod openapi;
mod page;
mod payload;
mod preview;
mod probes;
mod reconcile;
mod send;
mod templates;
#[cfg(test)]
mod tests;
mod usage;
mod verifications;
mod view;

pub use admin::{Reloaded, reload_route};
pub use payload::Payload;

use crate::problem::{HttpCode, Problem};
use crate::server::{Handler, Limits, Listener, Serving};
use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use caller::Access;
use hongyan_engine::{Code, Engine};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use payload::Bodies;
use secrecy::SecretString;
use serde::Serialize;
use std::sync::Arc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

const JSON: &str = "application/json";

/// What the handlers of one listener share.
pub struct Context {
    engine: Arc<Engine>,
    access: Access,
    bodies: Bodies,
    uploads: files::Uploads,
}

type Shared = Arc<Context>;
type Answer = Result<Response, Problem>;

/// One listener's routes.
pub struct Door {
    context: Shared,
    router: TowerToHyperService<Router>,
    limits: Limits,
}

fn shared_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::default()
        .routes(routes!(messages::search))
        .routes(routes!(messages::get_message))
        .routes(routes!(messages::cancel))
        .routes(routes!(messages::retry))
        .routes(routes!(events::dead_events))
        .routes(routes!(events::retry_event))
        .routes(routes!(events::retry_events))
        .routes(routes!(blocklist::list_blocked))
        .routes(routes!(blocklist::block, blocklist::blocked, blocklist::unblock))
        .routes(routes!(blocklist::import_blocklist))
        .routes(routes!(blocklist::export_blocklist))
        .routes(routes!(usage::usage))
}

fn public_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::default()
        .nest("/v1", shared_routes())
        .routes(routes!(send::send))
        .routes(routes!(send::send_batch))
        .routes(routes!(preview::preview))
        .routes(routes!(events::events))
        .routes(routes!(templates::list_templates))
        .routes(routes!(templates::put_template, templates::get_template, templates::delete_template))
        .routes(routes!(verifications::start_verification))
        .routes(routes!(verifications::check_verification))
        .routes(routes!(verifications::number_history))
        .routes(routes!(campaigns::create_campaign, campaigns::list_campaigns))
        .routes(routes!(campaigns::get_campaign))
        .routes(routes!(campaigns::start_campaign))
        .routes(routes!(campaigns::pause_campaign))
        .routes(routes!(campaigns::resume_campaign))
        .routes(routes!(campaigns::cancel_campaign))
        .routes(routes!(campaigns::test_campaign))
        .routes(routes!(campaigns::rejected_rows))
        .routes(routes!(campaigns::campaign_results))
        .merge(probe_routes())
}

fn probe_routes() -> OpenApiRouter<Shared> {
    OpenApiRouter::default().routes(routes!(probes::livez)).routes(routes!(probes::readyz))
}

impl Door {
    /// For tenants. `public_url` is where the API's description says that it is.
    pub fn public(engine: Arc<Engine>, limits: Limits, public_url: Option<&str>) -> Self {
        let (router, routes) = public_routes().split_for_parts();
        let description = bytes::Bytes::from(openapi::describe(routes, public_url));
        let router = router.route("/openapi.json", get(([(CONTENT_TYPE, JSON)], description)));
        Self::new(router.merge(callbacks::routes()), engine, Access::Tenants, limits)
    }

    /// For a node that takes no requests, and must still answer its supervisor.
    pub fn probes(engine: Arc<Engine>, limits: Limits) -> Self {
        Self::new(probe_routes().into(), engine, Access::Operator(None), limits)
    }

    /// For the operator. The token does not guard the `extra` routes.
    pub fn admin(
        engine: Arc<Engine>,
        limits: Limits,
        token: Option<SecretString>,
        extra: Router<Arc<Context>>,
    ) -> Self {
        let router = admin::routes()
            .merge(reconcile::routes())
            .nest("/admin/v1", channels::routes().merge(shared_routes()))
            .merge(extra);
        Self::new(router, engine, Access::Operator(token), limits)
    }

    fn new(router: Router<Shared>, engine: Arc<Engine>, access: Access, limits: Limits) -> Self {
        let (bodies, uploads) = (Bodies::new(limits.body_timeout), files::Uploads::new(limits.body_timeout));
        let context = Arc::new(Context { engine, access, bodies, uploads });
        let router = router
            .fallback(async || Problem::new(Code::NotFound, "this listener has no such path"))
            .method_not_allowed_fallback(async |method: Method| {
                Problem::new(HttpCode::MethodNotAllowed, format!("this path does not take {method}"))
            })
            .with_state(context.clone());
        Self { context, router: TowerToHyperService::new(router), limits }
    }

    pub fn open(self, listener: Listener) -> Serving {
        let limits = self.limits;
        listener.serve(self, limits)
    }
}

impl Handler for Door {
    async fn answer(&self, request: Request) -> Response {
        // Nearly every request is this one, and the router's boxes would be a good part of its cost.
        if request.method() == Method::POST
            && request.uri().path() == send::PATH
            && matches!(self.context.access, Access::Tenants)
        {
            return send::send(State(self.context.clone()), request).await.into_response();
        }
        let Ok(response) = Box::pin(self.router.call(request)).await;
        response
    }
}

fn json(status: StatusCode, value: &impl Serialize) -> Response {
    let mut response = Response::new(serde_json::to_vec(value).expect("views always serialise").into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static(JSON) });
    response
}
