//! A link of two connections, for carriers that want one for each direction.

use crate::{DeliveryId, Link, LinkEvent};
use hongyan_core::Name;
use hongyan_core::traffic::Submit;
use std::task::{Context, Poll, ready};

/// Marks the id of a delivery that came by the receiving connection.
const BY_RECEIVER: u64 = 1 << 63;

/// It is up when the sender is. While only the receiver is down, sending goes on and the carrier
/// holds the receipts.
pub(crate) struct Pair<S, R> {
    address: Name,
    sender: S,
    receiver: R,
    /// How many of the two have not closed.
    open: u8,
    /// Why the receiver is down, as last logged.
    trouble: Option<String>,
}

impl<S: Link, R: Link> Pair<S, R> {
    pub(crate) fn new(address: &str, sender: S, receiver: R) -> Self {
        Self { address: address.into(), sender, receiver, open: 2, trouble: None }
    }

    /// The caller is not told of the receiver's ups and downs, so they are logged here.
    fn poll_receiver(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent> {
        let address = self.address.as_str();
        loop {
            let mut event = ready!(self.receiver.poll_event(context));
            match event {
                LinkEvent::Receipt { ref mut delivery, .. } | LinkEvent::Inbound { ref mut delivery, .. } => {
                    delivery.0 |= BY_RECEIVER;
                    return Poll::Ready(event);
                }
                LinkEvent::Up if self.trouble.take().is_some() => {
                    tracing::info!(address, "the receiving connection is up again");
                }
                LinkEvent::Down { reason } if self.trouble.as_ref() != Some(&reason) => {
                    tracing::warn!(
                        address,
                        reason,
                        "the receiving connection is down, so receipts wait at the carrier"
                    );
                    self.trouble = Some(reason);
                }
                LinkEvent::Trace(line) => return Poll::Ready(LinkEvent::Trace(format!("receiver: {line}").into())),
                LinkEvent::Closed => return Poll::Ready(event),
                _ => {}
            }
        }
    }
}

impl<S: Link, R: Link> Link for Pair<S, R> {
    fn submit(&mut self, ticket: u64, part: &Submit) {
        self.sender.submit(ticket, part);
    }

    fn acknowledge(&mut self, delivery: DeliveryId, stored: bool) {
        let link: &mut dyn Link = if delivery.0 & BY_RECEIVER == 0 { &mut self.sender } else { &mut self.receiver };
        link.acknowledge(DeliveryId(delivery.0 & !BY_RECEIVER), stored);
    }

    fn close(&mut self) {
        self.sender.close();
        self.receiver.close();
    }

    fn trace(&mut self, on: bool) {
        self.sender.trace(on);
        self.receiver.trace(on);
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<LinkEvent> {
        loop {
            match self.sender.poll_event(context) {
                Poll::Ready(LinkEvent::Closed) => self.open -= 1,
                Poll::Ready(event) => return Poll::Ready(event),
                Poll::Pending => match ready!(self.poll_receiver(context)) {
                    LinkEvent::Closed => self.open -= 1,
                    event => return Poll::Ready(event),
                },
            }
            if self.open == 0 {
                return Poll::Ready(LinkEvent::Closed);
            }
        }
    }
}
