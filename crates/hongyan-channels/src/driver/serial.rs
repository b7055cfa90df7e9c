//! A delivery's id is its session's id for it, under the serial number of the connection. The top
//! bit is left to [`Pair`](super::Pair).

use crate::{DeliveryId, LinkEvent};
use hongyan_wire::link::{Delivery, RequestId};

const REQUEST_BITS: u32 = 48;
const SERIALS: u64 = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Serial(u64);

impl Serial {
    /// At random, so that a link does not take an id of the link that it replaces for its own.
    pub(super) fn any() -> Self {
        Self(fastrand::u64(..SERIALS))
    }

    pub(super) fn advance(&mut self) {
        self.0 = (self.0 + 1) % SERIALS;
    }

    pub(super) fn announce(self, id: RequestId, request: Delivery) -> LinkEvent {
        let delivery = DeliveryId(self.0 << REQUEST_BITS | id.0);
        match request {
            Delivery::Receipt(receipt) => LinkEvent::Receipt { delivery, receipt },
            Delivery::Inbound(part) => LinkEvent::Inbound { delivery, part },
        }
    }

    /// `None` if another connection brought it.
    pub(super) fn request(self, delivery: DeliveryId) -> Option<RequestId> {
        (delivery.0 >> REQUEST_BITS == self.0).then_some(RequestId(delivery.0 % (1 << REQUEST_BITS)))
    }
}
