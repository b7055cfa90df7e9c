//! A channel to a carrier that speaks CMPP, SGIP or SMGP.

mod gate;
mod settings;

pub use settings::ChinaSettings;

use crate::codes::{cmpp, sgip, smgp};
use crate::driver::{ClientProtocol, Driver, Pair, Reverse};
use crate::transport::{Transport, transport_of};
use crate::{Channel, CheckLogin, Link, LoginCheck, LoginError, SettingsError};
use gate::Gate;
use hongyan_core::Name;
use hongyan_core::text::{Alphabet, TextFormat};
use hongyan_wire::china::{Client, Kind, Profile};
use std::sync::Arc;

impl ClientProtocol for Client {}

pub struct ChinaChannel {
    transport: Transport,
    profile: Arc<Profile>,
    /// For SGIP's reverse connection.
    gate: Option<Arc<Gate>>,
}

impl ChinaChannel {
    /// Checks the settings and reads the certificates. It connects to nothing, and opens no port.
    pub fn new(settings: ChinaSettings) -> Result<Self, SettingsError> {
        let transport = transport_of!(settings)?;
        settings.check()?;
        let profile = Arc::new(settings.profile());
        let gate = Gate::new(&settings, &transport, profile.clone()).map(Arc::new);
        Ok(Self { transport, profile, gate })
    }

    fn driver(&self) -> Driver<Client> {
        let profile = self.profile.clone();
        Driver::new(&self.transport, move || Client::new(profile.clone()))
    }
}

impl Channel for ChinaChannel {
    /// The mainland bills 70 characters to a part even for ASCII, which is how UCS-2 is cut.
    fn text_format(&self) -> TextFormat {
        TextFormat { alphabet: Alphabet::Ucs2, whole: false }
    }

    fn account(&self) -> Name {
        self.transport.scope.clone()
    }

    fn open(&self) -> Box<dyn Link> {
        match &self.gate {
            None => Box::new(self.driver()),
            Some(gate) => {
                Box::new(Pair::new(self.transport.dialler.address(), self.driver(), Reverse::new(gate.open())))
            }
        }
    }

    fn resend_codes(&self) -> &'static [&'static str] {
        match self.profile.kind {
            Kind::Cmpp2 | Kind::Cmpp3 => cmpp::RESEND_CODES,
            Kind::Sgip => sgip::RESEND_CODES,
            Kind::Smgp => smgp::RESEND_CODES,
        }
    }

    fn recipient_codes(&self) -> &'static [&'static str] {
        match self.profile.kind {
            Kind::Cmpp2 | Kind::Cmpp3 => cmpp::RECIPIENT_CODES,
            Kind::Sgip => sgip::RECIPIENT_CODES,
            Kind::Smgp => smgp::RECIPIENT_CODES,
        }
    }
}

impl CheckLogin for ChinaChannel {
    fn check_login(&self) -> LoginCheck<'_> {
        Box::pin(async {
            self.driver().check_login().await.map_err(|reason| LoginError { reason })?;
            match &self.gate {
                Some(gate) => gate.bind().await.map(drop).map_err(|reason| LoginError { reason }),
                None => Ok(()),
            }
        })
    }
}
